"""Cells joined to their trials and laid out along axes, with the intervals and tests they use."""
