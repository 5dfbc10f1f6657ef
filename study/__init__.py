"""What to run, where to run it, and the record of it."""
