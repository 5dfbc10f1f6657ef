"""A table as text, Markdown or LaTeX."""
