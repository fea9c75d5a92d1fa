"""What a front end hears of a session that it has subscribed to."""

from dataclasses import dataclass
from enum import Flag, auto

from wakeline.config.config import Config
from wakeline.core.answers import Asked
from wakeline.core.events import Record
from wakeline.core.live import Live
from wakeline.core.server_state import ServerState
from wakeline.core.state import State
from wakeline.host.announcements import Announcement
from wakeline.host.display.chat import Chat
from wakeline.host.display.items import Stage


class OptionalUpdates(Flag):
    """The updates that take work to make, and so are made only for a subscriber that asks for them."""

    NONE = 0
    CALLS = auto()  # CallChanged
    CONVERSATION = auto()  # ConversationReplaced
    SURROUNDINGS = auto()  # Surroundings


@dataclass(frozen=True, slots=True)
class Recorded:
    """An event is in the ledger, and has led to this state."""

    record: Record
    state: State


@dataclass(frozen=True, slots=True)
class Progressed:
    """Something is under way that is never stored, such as a reply that streams."""

    progress: Live
    state: State


@dataclass(frozen=True, slots=True)
class WaitingChanged:
    """This approval or question now waits for the user, or nothing does."""

    asked: Asked | None


@dataclass(frozen=True, slots=True)
class CallChanged:
    """A tool call has appeared, or has a new title or stage."""

    call_id: str
    tool: str
    title: str
    stage: Stage


@dataclass(frozen=True, slots=True)
class ConversationReplaced:
    """A rewind has taken the conversation back. The chat is the subscriber's own."""

    chat: Chat


@dataclass(frozen=True, slots=True, kw_only=True)
class Surroundings:
    """What can change without an event. It comes soon after subscribing, and whenever it may have changed."""

    config: Config
    branch: str | None
    all_approved: bool
    sandbox_works: bool
    server_states: tuple[ServerState, ...]  # of those that are switched on


# `SessionUpdate`, beside the handle, adds the move to another session.
Change = Recorded | Progressed | Announcement | WaitingChanged | CallChanged | ConversationReplaced | Surroundings
