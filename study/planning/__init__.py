"""What a study file asks for: its data, axes, cells and groups, and what decides each result."""
