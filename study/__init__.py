"""What to run, where to run it, and the record of it."""

__version__ = "0.2.0"
