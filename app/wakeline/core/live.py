"""Progress that front ends show while it happens. It is never stored: the event that follows has all of it."""

from collections.abc import Callable
from dataclasses import dataclass

from wakeline.core.events import Record
from wakeline.core.state import State


@dataclass(frozen=True, slots=True)
class ReplyGrew:
    """More of the model's reply arrived."""

    text: str = ""
    reasoning: str = ""
    replaces: bool = False  # What came before was reasoning after all, and this is the whole reply so far.


@dataclass(frozen=True, slots=True)
class OutputGrew:
    """A running call printed more."""

    call_id: str
    text: str


@dataclass(frozen=True, slots=True)
class Progress:
    """Something slow is under way, such as a download or a summary."""

    label: str
    done_bytes: int = 0
    total_bytes: int = 0


@dataclass(frozen=True, slots=True)
class WorkChanged:
    """The agent began or stopped working."""

    working: bool
    error: str | None = None  # A failure that could not be written to the ledger, such as a full disk.


@dataclass(frozen=True, slots=True)
class ServersChanged:
    """An MCP server has started or stopped, or has other tools."""


Live = ServersChanged | ReplyGrew | OutputGrew | Progress | WorkChanged
Update = Record | Live
Listener = Callable[[Update, State], object]
