"""What wakeline and its model worker say to each other."""

import asyncio
import pickle
from dataclasses import dataclass, field
from typing import Any, Literal

from wakeline.core.values import Effort, Json, PromptCache, Usage
from wakeline.providers.endpoint import Endpoint
from wakeline.providers.quotes import Quote
from wakeline.providers.sendable import sendable, sendable_messages


def _make_sendable(job: object, *fields: str) -> None:
    """All text reaches a provider in a job, so this is where it is cleaned, whatever its source."""
    for name in fields:
        object.__setattr__(job, name, sendable(getattr(job, name)))


@dataclass(frozen=True, slots=True)
class Describe:
    """Answered by `Facts`. For the embedded model this is also when it is downloaded and loaded."""

    endpoint: Endpoint


@dataclass(frozen=True, slots=True)
class Complete:
    """Answered by `Sent`, any number of `ReplyGrew`, and `Completion`."""

    endpoint: Endpoint
    messages: list[Json]
    tools: list[Json]
    window: int
    session_id: str
    effort: Effort | None = None
    prompt_cache: PromptCache = "auto"
    task_budget_tokens: int = 0
    short_reply_tokens: int = 0  # for a local model, which may never stop by itself
    sampling: Json = field(default_factory=dict)  # a flow node's temperature, seed, schema and the like

    def __post_init__(self) -> None:
        object.__setattr__(self, "messages", sendable_messages(self.messages))
        _make_sendable(self, "tools", "sampling")


@dataclass(frozen=True, slots=True)
class Embed:
    """Answered by `Sent` and `Vectors`."""

    endpoint: Endpoint
    texts: list[str]

    def __post_init__(self) -> None:
        _make_sendable(self, "texts")


@dataclass(frozen=True, slots=True)
class Transcribe:
    """Answered by the text."""

    endpoint: Endpoint
    sound: bytes
    media_type: str
    language: str = ""


@dataclass(frozen=True, slots=True)
class Speak:
    """Answered by the sound's bytes."""

    endpoint: Endpoint
    text: str
    voice: str
    format: str

    def __post_init__(self) -> None:
        _make_sendable(self, "text")


@dataclass(frozen=True, slots=True)
class SignIn:
    """Answered by `DeviceCode` and, once the user has entered that, `SignedIn`."""

    endpoint: Endpoint


Job = Describe | Complete | Embed | Transcribe | Speak | SignIn | Quote


@dataclass(frozen=True, slots=True)
class DeviceCode:
    address: str
    code: str


@dataclass(frozen=True, slots=True)
class SignedIn:
    pass


@dataclass(frozen=True, slots=True)
class Vectors:
    vectors: list[list[float]]
    usage: Usage


@dataclass(frozen=True, slots=True)
class Cancel:
    pass


@dataclass(frozen=True, slots=True)
class Facts:
    """What one source says about a model; None where it does not say."""

    window: int | None = None
    native_tools: bool | None = None
    vision: bool | None = None
    reasoning: bool | None = None
    is_ollama: bool = False  # under another provider's name


@dataclass(frozen=True, slots=True)
class Sent:
    url: str
    body: bytes


@dataclass(frozen=True, slots=True)
class CallGrew:
    """More of a call's arguments came. They cost money even if the stream then breaks."""

    characters: int


@dataclass(slots=True)
class RawCall:
    id: str | None = None
    name: str = ""
    arguments: str = ""
    signed: Json = field(default_factory=dict)
    fault: str | None = None  # why a call written as text could not be read


@dataclass(frozen=True, slots=True)
class Completion:
    text: str
    calls: list[RawCall]
    reasoning: str
    reasoning_returns: bool
    signed: Json
    finish_reason: str
    usage: Usage


FailureKind = Literal[
    "passing", "unreachable", "too_long", "no_tools", "no_vision", "no_reasoning", "no_provider",
    "bad_signature", "bad_image", "final",
]  # fmt: skip


@dataclass
class ModelError(Exception):
    """`passing` is worth another try as it is; the `no_` and `bad_` kinds are worth one without what they name."""

    kind: FailureKind
    message: str
    retry_after_s: float | None = None
    window: int | None = None  # the one that the server named in refusing a request as too long

    @classmethod
    def for_lack_of_key(cls, endpoint: Endpoint) -> "ModelError":
        needed = "sign-in" if endpoint.provider.signs_in else "key"
        return cls("final", f"{endpoint.title} needs a {needed}. {endpoint.how_to_get_in}")

    def __str__(self) -> str:
        return self.message

    def __reduce__(self) -> tuple[Any, ...]:
        return ModelError, (self.kind, self.message, self.retry_after_s, self.window)


def frame(job: int, message: object) -> bytes:
    """Pickle is safe here: both ends of the socket are ours, and nothing else can reach it."""
    data = pickle.dumps((job, message), pickle.HIGHEST_PROTOCOL)
    return len(data).to_bytes(4) + data


async def receive(reader: asyncio.StreamReader) -> tuple[int, Any]:
    length = int.from_bytes(await reader.readexactly(4))
    job, message = pickle.loads(await reader.readexactly(length))
    return job, message
