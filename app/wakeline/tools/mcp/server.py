"""What is known of one MCP server: its state, its tools and its log."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Protocol

from wakeline.config.schema.servers import ServerSpec
from wakeline.core.events import JobStarted
from wakeline.core.server_state import ServerState
from wakeline.core.values import Json
from wakeline.tools.tool import Tool

_LONGEST_LOG_CHARACTERS = 20_000
_TAIL_LINES = 3
_TAIL_LINE_CHARACTERS = 300


class ConnectionEndedError(Exception):
    """The server cannot be used. The message says why."""


class SignInNeededError(ConnectionEndedError):
    """The server cannot be used until the user signs in."""


class NotSentError(Exception):
    """The connection had ended, so the call is known not to have run."""


@dataclass(frozen=True, slots=True)
class ServerCall:
    tool: str  # the server's own name for it
    arguments: Json
    timeout_s: float
    meta: Json | None = None  # sent as the request's `_meta`


class ToolCaller(Protocol):
    async def call(self, request: ServerCall, on_progress: Callable[[str], None]) -> Json:
        """Return the result as it was on the wire. Raise ToolError if the call fails, or NotSentError."""


@dataclass(eq=False)
class Server:
    spec: ServerSpec
    state: ServerState = ServerState.OFF
    problem: str = ""
    log: str = ""  # the end of its standard error, and its log messages
    title: str = ""  # what it calls itself
    instructions: str = ""
    listing: list[Json] = field(default_factory=list)  # its tools, as it gave them
    tools: dict[str, Tool[Any]] = field(default_factory=dict)  # by its own names for them
    replacement_tools: dict[str, Tool[Any]] = field(
        default_factory=dict
    )  # These replace ours while it is the executor.
    left_out: dict[str, str] = field(default_factory=dict)  # the reason for each tool that cannot be offered
    jobs: dict[int, JobStarted] = field(default_factory=dict)  # those begun on it whose end no model has heard of
    has_worked: bool = False  # If it fails after that, another start is worth trying.
    settled: asyncio.Event = field(default_factory=asyncio.Event)  # set while it is not starting or listing its tools
    reconnect: Callable[[], None] = lambda: None
    connection: ToolCaller | None = None
    task: asyncio.Task[None] | None = None  # It opens the connection, keeps it and closes it.

    @property
    def name(self) -> str:
        return self.spec.name

    def append_log(self, text: str) -> None:
        self.log = (self.log + text)[-_LONGEST_LOG_CHARACTERS:]

    def log_tail(self) -> str:
        """Return the last few lines of the log, which usually say why a server failed."""
        lines = [line for line in self.log.splitlines() if line.strip()]
        return "\n".join(line[-_TAIL_LINE_CHARACTERS:] for line in lines[-_TAIL_LINES:])
