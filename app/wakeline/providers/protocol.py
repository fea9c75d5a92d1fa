"""What wakeline and its model worker say to each other.

All text reaches a provider in a job, so each job cleans its text when it is made, whatever the source.
"""

import asyncio
import pickle
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Literal

from wakeline.core.events import Envelope, NoticeShown
from wakeline.core.live import Progress, ReplyGrew
from wakeline.core.values import Effort, Json, PromptCache, Usage
from wakeline.providers.endpoint import Endpoint
from wakeline.providers.quotes import Quote
from wakeline.providers.sendable import sendable, sendable_messages
from wakeline.providers.verbatim import Verbatim

_LENGTH_BYTES = 4  # Each message begins with its length.


@dataclass(frozen=True, slots=True)
class Describe:
    """Asks what a model can do, and is answered by `Facts`. The embedded model is downloaded and loaded for this."""

    endpoint: Endpoint


@dataclass(frozen=True, slots=True)
class Complete:
    """Asks a model for a reply. `Sent` and any number of `ReplyGrew` and `CallGrew` come before the `Completion`."""

    endpoint: Endpoint
    messages: list[Json]
    tools: list[Json]
    window: int
    session_id: str
    effort: Effort | None = None
    prompt_cache: PromptCache = "auto"
    is_small_model: bool = False
    task_budget_tokens: int = 0
    short_reply_tokens: int = 0  # This limits a local model, which may never stop by itself.
    sampling: Json = field(default_factory=dict)  # This holds a flow node's temperature, seed, schema and the like.
    verbatim: Verbatim | None = None  # This goes out in place of the body that litellm makes of the other fields.

    def __post_init__(self) -> None:
        object.__setattr__(self, "messages", sendable_messages(self.messages))
        object.__setattr__(self, "tools", sendable(self.tools))
        object.__setattr__(self, "sampling", sendable(self.sampling))


@dataclass(frozen=True, slots=True)
class Embed:
    """Asks for the embeddings of texts, and is answered by `Sent` and then `Vectors`."""

    endpoint: Endpoint
    texts: list[str]

    def __post_init__(self) -> None:
        object.__setattr__(self, "texts", sendable(self.texts))


@dataclass(frozen=True, slots=True)
class Transcribe:
    """Asks what a recording says, and is answered by the text."""

    endpoint: Endpoint
    sound: bytes
    media_type: str
    language: str = ""


@dataclass(frozen=True, slots=True)
class Speak:
    """Asks for a text to be read aloud, and is answered by the sound's bytes."""

    endpoint: Endpoint
    text: str
    voice: str
    format: str

    def __post_init__(self) -> None:
        object.__setattr__(self, "text", sendable(self.text))


Job = Describe | Complete | Embed | Transcribe | Speak | Quote


@dataclass(frozen=True, slots=True)
class Vectors:
    vectors: list[list[float]]
    usage: Usage


@dataclass(frozen=True, slots=True)
class Cancel:
    """Stops the job whose number it is sent with."""


@dataclass(frozen=True, slots=True)
class Facts:
    """What one source says about a model. A field is None where it does not say."""

    window: int | None = None
    native_tools: bool | None = None
    vision: bool | None = None
    reasoning: bool | None = None
    is_ollama: bool = False  # The server is Ollama, though it was given another provider's name.
    is_guess: bool = False  # The source knows only the family that the model's name suggests.
    parameters: int | None = None  # The size of the model, which a server of the user's own may give.
    most_output_tokens: int | None = None
    price: dict[str, float] = field(default_factory=dict)  # This has the form of config's.


@dataclass(frozen=True, slots=True)
class Sent:
    """The request has gone to the provider, with exactly this body."""

    url: str
    body: bytes
    envelope: Envelope | None = None


@dataclass(frozen=True, slots=True)
class CallGrew:
    """More of a call's arguments came. They cost money even if the stream then breaks."""

    characters: int


@dataclass(frozen=True, slots=True)
class Corrected:
    """The server refused the request, and the worker is about to send it in a form that the server takes."""

    refusal: str
    notice: str


# What the worker may send about a job before its answer.
News = Sent | ReplyGrew | CallGrew | Corrected | Progress | NoticeShown
OnNews = Callable[[News], None]


@dataclass(slots=True)
class RawCall:
    """A tool call as the model wrote it. Its arguments may not be valid JSON."""

    id: str | None = None
    name: str = ""
    arguments: str = ""
    signed: Json = field(default_factory=dict)
    fault: str | None = None  # This says why a call written as text could not be read.


@dataclass(frozen=True, slots=True)
class Completion:
    text: str
    calls: list[RawCall]
    reasoning: str
    reasoning_returns: bool  # The server gave the reasoning in a field of its own, and so is sent it back.
    signed: Json  # These fields carry signatures, and must go back to the provider unaltered.
    finish_reason: str
    usage: Usage
    outline: tuple[Json, ...] = ()  # These are a Responses reply's items in their order. See `responses/items.py`.
    unknown_ending: str = ""  # This is the server's finish reason, if we cannot tell from it that the reply is whole.


FailureKind = Literal[
    "transient",  # An overload, a rate limit or a broken reply. The same request is worth another try.
    "unreachable",
    "no_quota",  # The credit, or the allowance for the day or the month, is used up. A short wait would not help.
    "too_long",
    "no_tools",  # With this and the next two, the request is worth a try without what the model lacks.
    "no_vision",
    "no_reasoning",
    "no_provider",
    "bad_signature",  # With this and the next, the request is worth a try without what was refused.
    "bad_image",
    "malformed_call",  # The provider could not read the model's call. The model is told so, and asked again.
    "declined",  # A refusal, a filter or the like ended the reply, and no part of it may be used.
    "sign_in_rejected",  # The token is renewed, and the request tried once more, before the engine hears of it.
    "final",
]


@dataclass
class ModelError(Exception):
    """A job failed. The message gives the cause and the next step, for the user."""

    kind: FailureKind
    message: str
    retry_after_s: float | None = None
    window: int | None = None  # The server named this in refusing a request as too long.
    is_unexplained: bool = False  # The server named no cause that we know, so anything in the request may be it.
    usage: Usage | None = None  # This is what a reply cost that was finished, but cannot be used.

    @classmethod
    def for_lack_of_key(cls, endpoint: Endpoint) -> "ModelError":
        needed = "sign-in" if endpoint.provider.signs_in else "key"
        return cls("final", f"{endpoint.title} needs a {needed}. {endpoint.how_to_authenticate}")

    @property
    def is_outage(self) -> bool:
        """Tell whether the provider cannot serve for now, as opposed to finding fault with the key or the request."""
        return self.kind in ("transient", "unreachable", "no_quota")

    def __str__(self) -> str:
        return self.message

    def __reduce__(self) -> tuple[Any, ...]:
        return ModelError, (self.kind, self.message), vars(self)


def frame(job: int, message: object) -> bytes:
    """Encode a message about a job. Pickle is safe here, as nothing but our two processes can reach the socket."""
    data = pickle.dumps((job, message), pickle.HIGHEST_PROTOCOL)
    return len(data).to_bytes(_LENGTH_BYTES) + data


async def receive(reader: asyncio.StreamReader) -> tuple[int, Any]:
    """Read one frame, and return its job's number and its message."""
    length = int.from_bytes(await reader.readexactly(_LENGTH_BYTES))
    job, message = pickle.loads(await reader.readexactly(length))
    return job, message
