"""The folder that a session works in: its checkout, its project, and keeping remote front ends inside it."""
