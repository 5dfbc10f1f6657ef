"""The study file: its YAML, overrides, validation and search spaces."""
