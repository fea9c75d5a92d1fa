"""Committing the changes of a session, and nothing else."""
