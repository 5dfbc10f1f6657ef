"""How a pool is split, what a seed draws from it, and how a trial is scored."""
