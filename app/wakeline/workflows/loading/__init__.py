"""Turning the JSON of a flow and its subflows into a checked program."""
