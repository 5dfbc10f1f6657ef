"""The stored format of a study. Accuracies are fractions here, and percent in tables.

Every later release must open what this one writes: add only optional fields, or raise `FORMAT`
and bring the older shape up to date in `migration.py`.
"""
