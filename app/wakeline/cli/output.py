"""What the subcommands print goes through here, so that stored text stays text."""

import sys

from wakeline.core.text import for_terminal, to_json


def say(text: str) -> None:
    print(for_terminal(text))


def say_json(value: object) -> None:
    print(to_json(value, indent=2))


def warn(*texts: str | None) -> None:
    for text in filter(None, texts):
        print(for_terminal(text), file=sys.stderr)
