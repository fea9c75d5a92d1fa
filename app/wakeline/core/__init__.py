"""Events, commands, the fold and errors. No I/O."""

__version__ = "0.1.0"
