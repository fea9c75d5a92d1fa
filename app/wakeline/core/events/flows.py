"""Events of a flow's run."""

from dataclasses import dataclass

from wakeline.core.events.base import Event
from wakeline.core.values import Attachment, Image, Json, Place, ToolCall, Visit


@dataclass(frozen=True, slots=True)
class NodesPassed(Event):
    """A flow ran these nodes. This is only for showing progress, since running the flow again gives the same."""

    visits: tuple[Visit, ...]  # The latest is last.
    total: int  # How many nodes have run in this thread.


@dataclass(frozen=True, slots=True)
class NodeStarted(Event):
    """A flow began a step that calls a model or a tool. Until it ends, its thread is a separate conversation."""

    place: Place
    task: str = ""
    images: tuple[Image, ...] = ()
    files: tuple[Attachment, ...] = ()


@dataclass(frozen=True, slots=True)
class NodeCalled(Event):
    """A flow's node called a tool."""

    call: ToolCall
    own: bool = False  # The call is the node's own work, such as its code, and not a call of an agent's tool.


@dataclass(frozen=True, slots=True)
class NodeWaited(Event):
    """A flow's node began to wait for an event or for a time."""

    place: Place
    key: str = ""  # The key of the event that it waits for, if any.
    until: str = ""  # The time that it waits for, if any.
    idle: bool = False  # It is a listener, which does not keep the run from ending.


@dataclass(frozen=True, slots=True)
class NodeFinished(Event):
    """A flow's step gave its result. A resumed run is given this result again, and does not repeat the step."""

    place: Place
    result: Json


@dataclass(frozen=True, slots=True)
class EventEmitted(Event):
    """A flow event was emitted.

    This one record is the result of the step that emitted it and of every wait that it ends, so a crash cannot separate
    them.
    """

    place: Place | None  # This is None if the event came from outside the run.
    event: Json
    # For each wait that it ended, the thread and the id of the run that waited in it.
    woke: tuple[tuple[str, str], ...] = ()
    elsewhere: tuple[str, ...] = ()  # The other sessions that it was sent to.


@dataclass(frozen=True, slots=True)
class FlowFinished(Event):
    """A flow's run came to its end."""

    output: Json
    answer: str  # The text that stands in the conversation as the turn's reply.
    success: bool = True
