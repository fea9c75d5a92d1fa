"""The turn loop: what the model is sent, and what becomes of its reply."""
