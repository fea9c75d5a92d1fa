"""What a slash command is."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from contextlib import asynccontextmanager
from dataclasses import KW_ONLY, dataclass, field
from pathlib import Path

from wakeline.host.front_end import FrontEnd
from wakeline.host.network.web_sharing import WebSharing
from wakeline.host.screens import Screen
from wakeline.host.session.pool import SessionPool
from wakeline.host.session.session import Session
from wakeline.host.slash.callers import Callers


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
    choices: Mapping[str, str] = field(default_factory=dict)  # The arguments to offer, each with what it means.
    suggest: Callable[[Session], Awaitable[Mapping[str, str]]] | None = None  # It gives those that can change.

    @property
    def described(self) -> CommandHelp:
        return CommandHelp(name=self.name, usage=self.usage, help=self.help, choices=self.choices)

    async def arguments(self, session: Session) -> dict[str, str]:
        """Return the arguments to offer now, each with what it means."""
        suggested = await self.suggest(session) if self.suggest else {}
        return {**self.choices, **suggested}
