"""The study files that ship with the package; `--space NAME` finds them here."""
