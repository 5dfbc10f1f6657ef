"""Speed measurements. Each module is a command."""
