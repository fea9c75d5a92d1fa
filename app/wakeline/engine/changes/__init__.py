"""Reviewing the agent's changes: what still stands of them, taking some back, committing them, and blame."""
