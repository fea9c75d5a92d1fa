"""What a node can ask for. It yields one of these and is sent the result, live or from the ledger."""

from collections.abc import Awaitable, Callable, Generator
from dataclasses import dataclass, field
from typing import Any, ClassVar, Literal, TypeVar

from wakeline.core.values import Json
from wakeline.engine.runtime import Runtime

T = TypeVar("T")

ModelUse = Literal["model", "agent"]  # one call, or an agent's whole turn


@dataclass(frozen=True, slots=True)
class Fact:
    """Something for the ledger, and so for the chat, that needs no work."""

    kind: Literal["message", "subflow"]
    result: Json


@dataclass(frozen=True, slots=True)
class CallTool:
    """A tool call, which passes the gate like an agent's."""

    kind: ClassVar[str] = "call"
    tool: str
    arguments: Json
    own: bool = False  # It is the node's own work, so if it fails the run does.


@dataclass(frozen=True, slots=True)
class Work:
    """A look outside, or a change of what wakeline keeps. It must be harmless to repeat after a crash."""

    kind: Literal["clock", "models", "memory"]
    do: Callable[[Runtime], Awaitable[Json]]
    judged_as: CallTool | None = None  # by the gate; None if it only looks at the clock or the settings


@dataclass(frozen=True, slots=True)
class Timer:
    kind: ClassVar[str] = "timer"
    seconds: float = 0
    until: str = ""  # an ISO time, in place of `seconds`


@dataclass(frozen=True, slots=True)
class Listen:
    kind: ClassVar[str] = "event"
    key: str
    idle: bool = False  # The run may end while this still waits.


@dataclass(frozen=True, slots=True, kw_only=True)
class Emit:
    kind: ClassVar[str] = "emit"
    name: str
    scope: str
    scope_id: str
    session: str
    payload: Any


@dataclass(frozen=True, slots=True)
class AskModel:
    kind: ModelUse
    prompt: str
    system: str = ""
    history: list[Json] = field(default_factory=list)
    attachments: list[Any] = field(default_factory=list)
    provider: str = ""
    model: str = ""
    tools: tuple[str, ...] = ()
    schema: Json | None = None
    lenient: bool = False  # A reply that breaks the schema is passed on as text.
    temperature: float | None = None
    seed: int = -1  # A negative one is not sent.
    max_iterations: int = 0  # Here and below, 0 leaves it to the session.
    max_in_tokens: int = 0
    max_out_tokens: int = 0


@dataclass(frozen=True, slots=True, kw_only=True)
class EnterSubflow:
    """The result is the subflow's output."""

    flow_id: str
    run_id: str
    variables: Json
    session: str


@dataclass(frozen=True, slots=True)
class RunChain:
    """A control node has the chain at one of its handles run to the end."""

    handle: str
    outputs: Json = field(default_factory=dict)  # of this pass


@dataclass(frozen=True, slots=True)
class YieldControl:
    """A long computation lets other tasks run, so that it can be interrupted."""


# The needs whose results are recorded. Each has a `kind`, which the ledger stores.
Step = Fact | Work | Timer | Listen | Emit | CallTool | AskModel
Need = Step | EnterSubflow | RunChain | YieldControl
Needs = Generator[Need, Any, T]


def event_key(scope: str, scope_id: str, name: str) -> str:
    return f"evt:{scope}:{scope_id}:{name}"
