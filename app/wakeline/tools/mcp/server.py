"""One MCP server: where it stands, and what it has said."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal

from wakeline.config.servers import ServerSpec
from wakeline.core.values import Json

if TYPE_CHECKING:
    from wakeline.tools.mcp.connection import Connection
    from wakeline.tools.tool import Tool

State = Literal["off", "starting", "ready", "failed", "needs sign-in"]
_LONGEST_LOG = 20_000


class NotSentError(Exception):
    """The connection had ended, so the call is known not to have run."""


@dataclass(eq=False)
class Server:
    spec: ServerSpec
    state: State = "off"
    problem: str = ""
    log: str = ""  # the end of its standard error, and its log messages
    title: str = ""  # what it calls itself
    instructions: str = ""
    listing: list[Json] = field(default_factory=list)  # its tools, as it gave them
    tools: dict[str, "Tool[Any]"] = field(default_factory=dict)  # by its own names for them
    standing_in: dict[str, "Tool[Any]"] = field(default_factory=dict)  # for ours, when it is the executor
    left_out: dict[str, str] = field(default_factory=dict)  # with why
    has_worked: bool = False  # so if it fails, another start is worth trying
    settled: asyncio.Event = field(default_factory=asyncio.Event)  # it is neither starting nor listing its tools
    reconnect: Callable[[], None] = lambda: None
    connection: "Connection | None" = None
    task: "asyncio.Task[None] | None" = None

    @property
    def name(self) -> str:
        return self.spec.name

    def note(self, text: str) -> None:
        self.log = (self.log + text)[-_LONGEST_LOG:]

    def last_words(self, lines: int = 3) -> str:
        return "\n".join(line[-300:] for line in [line for line in self.log.splitlines() if line.strip()][-lines:])
