"""Readers that turn a data set on disk, or a seed, into splits of classes."""
