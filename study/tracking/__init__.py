"""The copy of a study in MLflow, and publishing its results when a run ends."""
