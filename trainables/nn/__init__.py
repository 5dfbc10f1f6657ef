"""The networks that methods are built from, and their fast paths."""
