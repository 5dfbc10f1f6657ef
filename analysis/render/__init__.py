"""A table as text, Markdown, LaTeX or CSV."""
