"""Asking the model: one request with its retries and its budget, and the event that records the reply."""
