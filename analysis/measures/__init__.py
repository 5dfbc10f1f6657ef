"""What is worked out from results: differences, ranks, sources of variance and mistakes."""
