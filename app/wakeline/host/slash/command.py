"""What a slash command is."""

import re
import shlex
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from typing import Literal

from wakeline.config.settings import SWITCH_WORDS
from wakeline.core.errors import UsageError
from wakeline.host.session.session import Session

View = Literal[
    "choices", "copy", "diff", "help", "inspector", "jobs", "ledger", "load", "mode", "models", "mouse", "redo",
    "rewind", "rewound", "servers", "sessions",
    "settings", "setup", "snapshots", "theme", "themes", "web", "workspaces",
]  # fmt: skip


@dataclass(frozen=True, slots=True)
class Result:
    text: str = ""
    started: bool = False  # a turn is now under way, or waiting
    aside: bool = False  # what is under way is no turn, and leaves its outcome with the session
    switch_to: Session | None = None  # the front end shows this one from now on
    carry_on: bool = False  # and resumes its unfinished turn
    quit: bool = False
    # A front end that has this view shows it, given `subject`, in place of `text`.
    view: View | None = None
    subject: str = ""
    draft: str = ""  # for the prompt


@dataclass(frozen=True, slots=True)
class Command:
    name: str
    run: Callable[[Session, str], Awaitable[Result | str]]
    usage: str
    help: str
    aliases: tuple[str, ...] = ()
    choices: Mapping[str, str] = field(default_factory=dict)  # arguments to offer, each with what it means
    suggest: Callable[[Session], Awaitable[Mapping[str, str]]] | None = None  # those that depend on the moment

    async def arguments(self, session: Session) -> dict[str, str]:
        return {**self.choices, **(await self.suggest(session) if self.suggest else {})}


ON_OFF = {"on": "", "off": ""}


def switch(text: str, current: bool) -> bool:
    if text.lower() in ("", "toggle"):
        return not current
    if text.lower() not in SWITCH_WORDS:
        raise UsageError(f"Give on or off, not {text!r}.")
    return SWITCH_WORDS[text.lower()]


def words_of(text: str) -> list[str]:
    try:
        return shlex.split(text)
    except ValueError as error:
        raise UsageError(f"{error}. Put a path with spaces in quotes.") from None


def number(text: str, default: int) -> int:
    if text and not (text.isascii() and text.isdigit() and len(text) < 10 and int(text) > 0):
        raise UsageError(f"Give a number, 1 or more, not {text!r}.")
    return int(text or default)


class Options(dict[str, list[str]]):
    def last(self, name: str) -> str:
        """The value that counts, for an option that takes one. Empty if it was not given."""
        return self.get(name, [""])[-1]


def options(text: str, usage: str, *, valued: tuple[str, ...] = (), bare: tuple[str, ...] = ()) -> tuple[str, Options]:
    """The text without its --options, and the values of each. Only values take quotes, so apostrophes do no harm."""
    found = Options()

    def take(match: re.Match[str]) -> str:
        name, value = match[1], match[2] or ""
        if not value or value.startswith("--"):
            raise UsageError(f"--{name} needs a value. {usage}")
        found.setdefault(name, []).append(value[1:-1] if value[0] in "\"'" and value[-1] == value[0] else value)
        return ""

    for name in bare:
        text, times = re.subn(rf"(?:^|\s)--{name}(?!\S)", "", text)
        found |= {name: []} if times else {}
    names = "|".join(valued) or "(?!)"
    return re.sub(rf"""(?:^|\s)--({names})(?:(?:=|\s+)("[^"]*"|'[^']*'|\S+)|$)""", take, text).strip(), found
