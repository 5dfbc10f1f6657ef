"""Finished trials become intervals, tables, figures and a report."""
