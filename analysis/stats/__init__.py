"""Cells joined to their trials, and the intervals and tests over them."""
