"""Slash commands. Each is declared once, and so works in every front end."""
