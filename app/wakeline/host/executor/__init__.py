"""Carrying out the tool calls of another machine, outside any session."""
