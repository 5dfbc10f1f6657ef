"""Trials on Ray Tune: sending them out, and coping with hangs, dead workers and kills."""
