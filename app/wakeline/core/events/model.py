"""Events about requests to a model, and what came of them."""

from dataclasses import dataclass, field
from typing import Literal

from wakeline.core.events.base import Event
from wakeline.core.values import Body, Json, ModelChoice, Profile, ToolCall, Usage

ENDLESS = "repetition"  # This is the finish reason of a reply that was stopped because it only repeated itself
_TOKENS_OF_AN_EMPTY_REPLY = 8  # Its end and any empty tags are counted too.

Need = Literal["information", "edit", "new test", "execution"]
ReplayForm = Literal["as it was", "edited", "rebuilt", "rebuilt after a refusal"]


@dataclass(frozen=True, slots=True)
class ModelPrepared(Event):
    """The system prompt and the tools were fixed for all later requests. No other event replaces them."""

    profile: Profile
    system: str  # The system prompt.
    tools: tuple[str, ...]  # The names of the tools that are offered.
    surroundings: str = ""  # The date and the git branch that the system prompt gives.
    instructions: str = ""  # A hash of the AGENTS.md text in the system prompt.
    skills: str = ""  # A hash of the list of skills in the system prompt.
    voice: str = ""  # A hash of the agent's name, the user's own system prompt, where the tools work, and `foreign`.
    foreign: tuple[Json, ...] = ()  # The schemas of the offered tools that come from MCP servers.


@dataclass(frozen=True, slots=True)
class Envelope:
    """This has the few things in a request's query and headers that are known to be no secret."""

    query: str = ""
    headers: Json = field(default_factory=dict)
    key_header: str = ""  # The name of the header that held a key, if one did.


@dataclass(frozen=True, slots=True)
class ModelRequested(Event):
    """A request was sent to the model's provider."""

    model: str
    url: str
    body: Body
    envelope: Envelope | None = None


@dataclass(frozen=True, slots=True)
class RequestReplayed(Event):
    """The user had an earlier request tried again, outside the conversation. The request itself follows."""

    request: int  # The seq of the earlier one.
    form: ReplayForm


@dataclass(frozen=True, slots=True)
class ModelReplied(Event):
    """The model finished a reply, or was stopped in an endless one, which is stored without its repeats."""

    model: str
    text: str
    calls: tuple[ToolCall, ...] = ()
    reasoning: str = ""
    reasoning_returns: bool = False  # The reasoning came as a field of its own, and is sent back as one.
    # Data that the provider signed, which goes back to the same model untouched.
    signed: Json = field(default_factory=dict)
    finish_reason: str = "stop"
    usage: Usage = field(default_factory=Usage)
    duration_s: float = 0.0
    final: bool = False  # `text` is the answer, although there are calls.
    announces: str = ""  # The file that a small model will write out in its next reply.
    need: Need | None = None  # What a small model, in its first reply, took the user to need.
    # These are the items of a reply from the Responses API in their order, with their ids and any commentary.
    outline: tuple[Json, ...] = ()
    first_token_s: float | None = None  # How long after the request was sent the reply began.

    @property
    def is_answer(self) -> bool:
        return self.final or not (self.calls or self.announces or self.need)

    @property
    def is_commentary(self) -> bool:
        """Tell whether the model marked all of its text as a remark on the way, and none as its answer."""
        return {item.get("phase") for item in self.outline if item["type"] == "message"} == {"commentary"}

    @property
    def was_swallowed(self) -> bool:
        """Tell whether the server counted a reply that it did not pass on, as Ollama does with a broken call."""
        has_content = self.text.strip() or self.calls or self.reasoning.strip() or self.signed
        return not has_content and self.usage.output_tokens > _TOKENS_OF_AN_EMPTY_REPLY

    @property
    def was_cut_off(self) -> bool:
        return self.finish_reason in ("length", "content_filter", ENDLESS)


@dataclass(frozen=True, slots=True)
class ModelFailed(Event):
    """A request to the model failed."""

    error: str
    attempt: int
    retry_in_s: float | None = None  # This is None if it will not be tried again.
    partial: str = ""  # The text that had arrived by then.
    usage: Usage = field(default_factory=Usage)  # What the reply had cost by then.


@dataclass(frozen=True, slots=True)
class ModelFellBack(Event):
    """A model could not answer, so this thread carries on with one of `roles.fallback` until the next message."""

    failed: ModelChoice
    error: str
    fallback: ModelChoice
    repeats: bool = False  # Another thread has already left that model, and the user has been told.


@dataclass(frozen=True, slots=True)
class FallbackEnded(Event):
    """The user chose a model, or started other work, so every thread goes back to its own model."""


@dataclass(frozen=True, slots=True)
class ContentWithheld(Event):
    """The provider refused earlier content of this kind, so none from before this record is sent again."""

    kind: Literal["reasoning", "images"]


@dataclass(frozen=True, slots=True)
class ReplyCut(Event):
    """The model's reply was interrupted while it streamed. This holds as much as had arrived."""

    text: str
    reasoning: str = ""
    usage: Usage = field(default_factory=Usage)  # What the reply had cost by then.


ModelOutcome = ModelReplied | ModelFailed | ReplyCut  # Each of these ends a request, and has what it cost.
