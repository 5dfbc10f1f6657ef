"""What one trial does: data, episodes, language, encoders, methods and the training loop."""
