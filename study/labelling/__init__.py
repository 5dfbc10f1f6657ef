"""What `study.predict` does: from a few examples of new classes to labels, and their worth."""
