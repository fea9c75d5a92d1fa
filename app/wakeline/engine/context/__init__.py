"""What the model is sent, keeping that within its window, and finding again what has left it."""
