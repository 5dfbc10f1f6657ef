"""The words around the numbers, shared by tables, figures and the report."""
