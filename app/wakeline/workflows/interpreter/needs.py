"""What a node can ask for. It yields one of these and is sent the result, live or from the ledger."""

from collections.abc import Awaitable, Callable, Generator
from dataclasses import dataclass, field
from typing import Any, Literal, TypeVar

from wakeline.core.values import Json
from wakeline.engine.runtime import Runtime

T = TypeVar("T")


@dataclass(frozen=True, slots=True)
class Fact:
    """Something for the ledger, and so for the chat, that needs no work."""

    kind: Literal["message", "subflow"]
    result: Json


@dataclass(frozen=True, slots=True)
class Work:
    """A look outside, or a change of what wakeline keeps. It must be harmless to repeat after a crash."""

    kind: Literal["clock", "models", "memory"]
    do: Callable[[Runtime], Awaitable[Json]]
    call: "Call | None" = None  # what it is put to the gate as, unless it only looks at the clock or the settings


@dataclass(frozen=True, slots=True)
class Timer:
    seconds: float = 0
    at: str = ""  # an ISO time, in place of that
    kind: str = "timer"


@dataclass(frozen=True, slots=True)
class Listen:
    key: str
    idle: bool = False
    kind: str = "event"


@dataclass(frozen=True, slots=True)
class Emit:
    name: str
    scope: str
    scope_id: str
    session: str
    payload: Any
    kind: str = "emit"


@dataclass(frozen=True, slots=True)
class Call:
    """It passes the gate like an agent's."""

    tool: str
    arguments: Json
    own: bool = False  # it is the node's own work, so if it fails the run does
    kind: str = "call"


@dataclass(frozen=True, slots=True)
class Consult:
    """One model call, or an agent's whole turn."""

    kind: Literal["model", "agent"]
    prompt: str
    system: str = ""
    history: list[Json] = field(default_factory=list)
    attachments: list[Any] = field(default_factory=list)
    provider: str = ""
    model: str = ""
    tools: tuple[str, ...] = ()
    schema: Json | None = None
    lenient: bool = False  # a reply that breaks the schema is passed on as text
    temperature: float | None = None
    seed: int = -1
    max_iterations: int = 0  # here and below, 0 leaves it to the session
    max_in_tokens: int = 0
    max_out_tokens: int = 0


@dataclass(frozen=True, slots=True)
class Enter:
    """A subflow. The result is its output."""

    flow: str
    run: str
    variables: Json
    session: str


@dataclass(frozen=True, slots=True)
class Follow:
    """A control node has one of its chains run to the end."""

    handle: str
    outputs: Json = field(default_factory=dict)  # of this pass


@dataclass(frozen=True, slots=True)
class Breath:
    """A long computation lets an interrupt in."""


Step = Fact | Work | Timer | Listen | Emit | Call | Consult  # those whose results are recorded
Needs = Generator[Step | Enter | Follow | Breath, Any, T]


def event_key(scope: str, scope_id: str, name: str) -> str:
    return f"evt:{scope}:{scope_id}:{name}"
