"""Turning what a program wrote for a terminal into plain text."""

import re

_TO_FIRST_COLUMN = re.compile(r"\x1b\[[01]?G")
_ESCAPES = re.compile(
    r"\x1b(?:\[[0-?]*[ -/]*[@-~]|[\]P_][^\x07\x1b\n]{0,2000}(?:\x07|\x1b\\)|[()#][0-9A-Z]|[=>78DEHMc])|\x07"
)


def without_escapes(text: str) -> str:
    return _ESCAPES.sub("", _TO_FIRST_COLUMN.sub("\r", text))


def without_terminal_codes(text: str) -> str:
    """Return text as a terminal would leave it: without colours, and with a progress bar only in its last state."""
    text = without_escapes(text)
    if "\r" not in text and "\b" not in text:
        return text
    lines = (line.rstrip("\r").rpartition("\r")[2] for line in text.split("\n"))
    return "\n".join(_after_backspaces(line) if "\b" in line else line for line in lines)


def _after_backspaces(line: str) -> str:
    first, *after_each_backspace = line.split("\b")
    characters = list(first)
    for piece in after_each_backspace:
        del characters[-1:]
        characters += piece
    return "".join(characters)
