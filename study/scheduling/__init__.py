"""What is finished, what can start, and when to stop. It knows nothing of Ray."""
