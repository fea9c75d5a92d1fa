"""Stepping aside from the terminal: for a command that needs it, or for the user's shell after Ctrl+Z."""
