"""Reviewing what the agent changed: the diffs, comments on them, commits and blame."""
