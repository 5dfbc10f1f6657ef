"""Image files: finding them, decoding them as upright RGB, and knowing them by their content."""
