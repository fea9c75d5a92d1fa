"""A coding assistant that you can interrupt, kill, inspect and rewind without losing anything."""

from collections.abc import Sequence

__all__ = ["main"]


def main(argv: Sequence[str] | None = None) -> int:
    """Run the `wakeline` command with `argv` (by default this process's arguments) and return its exit code."""
    from wakeline.cli.main import run

    return run(argv)
