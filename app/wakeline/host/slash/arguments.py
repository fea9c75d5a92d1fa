"""Parsing the text that follows a slash command's name."""

import re
import shlex

from wakeline.config.session_settings import SWITCH_WORDS
from wakeline.core.errors import UsageError

ON_OFF = {"on": "", "off": ""}

_MOST_DIGITS = 9
_QUOTES = ('"', "'")


def parse_switch(text: str, current: bool) -> bool:
    """Read on or off. No text, or `toggle`, gives the opposite of the current value."""
    if text.lower() in ("", "toggle"):
        return not current
    if text.lower() not in SWITCH_WORDS:
        raise UsageError(f"Give on or off, not {text!r}.")
    return SWITCH_WORDS[text.lower()]


def parse_number(text: str, default: int = 0) -> int:
    """Read a number of 1 or more. No text gives the default."""
    if not text:
        return default
    if not (text.isascii() and text.isdigit() and len(text) <= _MOST_DIGITS and int(text) > 0):
        raise UsageError(f"Give a number, 1 or more, not {text!r}.")
    return int(text)


def split_words(text: str) -> list[str]:
    """Split the text as a shell would."""
    try:
        return shlex.split(text)
    except ValueError as error:
        raise UsageError(f"{error}. Put a path with spaces in quotes.") from None


def split_first_word(text: str) -> tuple[str, str]:
    """Return the first word and the rest. Either may be empty."""
    match text.split(maxsplit=1):
        case [first, rest]:
            return first, rest
        case [first]:
            return first, ""
    return "", ""


def unquote(text: str) -> str:
    if text.startswith(_QUOTES) and text[-1] == text[0]:
        return text[1:-1]
    return text


def flow_paths_in(arguments: str) -> list[str]:
    """Return whatever in a command's arguments could be the path of a flow, a bundle or an input file."""
    words = [arguments.strip("'\""), *split_words(arguments)]
    values = [word.partition("=")[2] if word.startswith("--") else word for word in words]
    return [re.sub(r"(?<=\.flow):.*", "", value) for value in values if value]


class Options(dict[str, list[str]]):
    """The values of each option that was given, by its name without the dashes."""

    def last(self, name: str) -> str:
        """Return the value that counts for an option that takes one, or "" if it was not given."""
        return self[name][-1] if name in self else ""


def parse_options(
    text: str, usage: str, *, valued: tuple[str, ...] = (), bare: tuple[str, ...] = ()
) -> tuple[str, Options]:
    """Return the text without its --options, and the options. Only values take quotes, so apostrophes do no harm."""
    options = Options()

    def take(match: re.Match[str]) -> str:
        name, value = match.groups()
        if not value or value.startswith("--"):
            raise UsageError(f"--{name} needs a value. {usage}")
        options.setdefault(name, []).append(unquote(value))
        return ""

    for name in bare:
        text, times_given = re.subn(rf"(?:^|\s)--{name}(?!\S)", "", text)
        if times_given:
            options[name] = []
    if valued:
        names = "|".join(valued)
        text = re.sub(rf"""(?:^|\s)--({names})(?:(?:=|\s+)("[^"]*"|'[^']*'|\S+)|$)""", take, text)
    return text.strip(), options
