"""What a slash command is."""

import asyncio
import re
import shlex
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from contextlib import asynccontextmanager
from dataclasses import KW_ONLY, dataclass, field
from pathlib import Path

from wakeline.config.session_settings import SWITCH_WORDS
from wakeline.core.errors import UsageError
from wakeline.host.front_end import FrontEnd
from wakeline.host.screens import Screen
from wakeline.host.session.pool import SessionPool
from wakeline.host.session.session import Session
from wakeline.host.slash.callers import Callers
from wakeline.host.web_sharing import WebSharing


@dataclass(frozen=True, slots=True)
class Context:
    """The session that a command acts on, and the front end that it came from."""

    session: Session
    front_end: FrontEnd
    pool: SessionPool
    web: WebSharing

    async def find_stored(self, reference: str) -> str:
        """Return the id of the session with that id or name, or for `last` that of this folder's newest."""
        session = self.session
        summary = await asyncio.to_thread(session.shared.store.find, reference, session.checkout.root)
        return summary.id

    async def open_stored(self, session_id: str) -> Session:
        """Open another session. The command must give it as its result's `switch_to`."""
        return await self.pool.open(self.session.options.for_stored(session_id), self.front_end)

    async def open_new(self, folder: Path) -> Session:
        """Start another session. The command must give it as its result's `switch_to`."""
        return await self.pool.open(self.session.options.for_new(folder), self.front_end)

    @asynccontextmanager
    async def released_on_failure(self, opened: Session) -> AsyncIterator[None]:
        """Let go of a session that the command has opened, if the command fails before it can switch to it."""
        try:
            yield
        except BaseException:
            await self.pool.release(opened, self.front_end)
            raise


@dataclass(frozen=True, slots=True)
class Result:
    text: str = ""
    _: KW_ONLY
    screen: Screen | None = None  # A front end that has this screen shows it in place of the text.
    draft: str = ""  # Text for the prompt.
    started_turn: bool = False  # A turn is now under way, or waiting.
    started_side_job: bool = False  # What is under way is no turn, and leaves its report with the session.
    switch_to: Session | None = None  # The front end holds this one from now on.
    carry_on: bool = False  # Its unfinished turn is then resumed.
    quit: bool = False


@dataclass(frozen=True, slots=True, kw_only=True)
class CommandHelp:
    """A command as a front end lists it."""

    name: str
    usage: str
    help: str
    choices: Mapping[str, str]


@dataclass(frozen=True, slots=True)
class Command:
    name: str
    run: Callable[[Context, str], Awaitable[Result | str]]
    usage: str
    help: str
    _: KW_ONLY
    callers: Callers  # It has no default, so that no command is open to browsers by oversight.
    aliases: tuple[str, ...] = ()
    choices: Mapping[str, str] = field(default_factory=dict)  # arguments to offer, each with what it means
    suggest: Callable[[Session], Awaitable[Mapping[str, str]]] | None = None  # those that depend on the moment

    @property
    def described(self) -> CommandHelp:
        return CommandHelp(name=self.name, usage=self.usage, help=self.help, choices=self.choices)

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


def flow_paths_in(arguments: str) -> list[str]:
    """Return whatever in a command's arguments could be the path of a flow, a bundle or an input file."""
    words = [arguments.strip("'\""), *words_of(arguments)]
    values = [word.partition("=")[2] if word.startswith("--") else word for word in words]
    return [re.sub(r"(?<=\.flow):.*", "", value) for value in values if value]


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
