"""A session's events as the items, lines and pages that people read."""
