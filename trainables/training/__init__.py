"""One trial: the training loop, its checkpoints and its evaluations."""
