"""Changing the user's settings: preferences, MCP servers, and importing them from other tools."""
