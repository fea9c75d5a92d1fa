"""Open sessions and slash commands: all that the front ends share."""
