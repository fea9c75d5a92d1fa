"""Carrying out a tool call: the gate, the user's rules and hooks, and what a tool is given to work with."""
