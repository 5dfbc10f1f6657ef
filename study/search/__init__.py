"""A search's next trial, and its winner."""
