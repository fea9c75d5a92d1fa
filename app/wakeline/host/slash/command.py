"""What a slash command is."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from wakeline.core.errors import UsageError
from wakeline.host.session import Session


@dataclass(frozen=True, slots=True)
class Result:
    text: str = ""
    started: bool = False  # a turn is now under way, or waiting
    switch_to: Session | None = None  # the front end shows this one from now on, and resumes it if it can be
    quit: bool = False


@dataclass(frozen=True, slots=True)
class Command:
    name: str
    run: Callable[[Session, str], Awaitable[Result | str]]
    usage: str
    help: str
    aliases: tuple[str, ...] = ()


def switch(text: str, current: bool) -> bool:
    if text.lower() in ("", "toggle"):
        return not current
    if text.lower() not in ("on", "true", "yes", "1", "off", "false", "no", "0"):
        raise UsageError(f"Give on or off, not {text!r}.")
    return text.lower() in ("on", "true", "yes", "1")


def number(text: str, default: int) -> int:
    if text and not (text.isascii() and text.isdigit() and len(text) < 10 and int(text) > 0):
        raise UsageError(f"Give a number, 1 or more, not {text!r}.")
    return int(text or default)
