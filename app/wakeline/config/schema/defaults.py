"""Defaults and patterns that the schema shares with modules that must load without pydantic."""

DEFAULT_PORT = 4477
DEFAULT_THEME = "tokyo"
HEX_COLOUR = "#?[0-9a-fA-F]{6}"
