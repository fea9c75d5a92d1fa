"""The front end for scripts: one turn, with no interface."""
