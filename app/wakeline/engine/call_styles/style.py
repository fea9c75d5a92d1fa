"""What the engine needs from a way of talking to a model."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from wakeline.core.events import ModelPrepared, Need
from wakeline.core.live import ReplyGrew
from wakeline.core.values import Json
from wakeline.engine.agents import Agent
from wakeline.engine.call_styles.text_parser import read_reply
from wakeline.engine.call_styles.wording import Wording
from wakeline.engine.runtime import Runtime
from wakeline.providers.protocol import Completion, RawCall
from wakeline.tools.tool import Tool

# This is given each piece of one reply in turn. It returns what the user should see of that piece, or None for nothing.
StreamFilter = Callable[[ReplyGrew], ReplyGrew | None]


class ToolSchemas(NamedTuple):
    """What goes in a request's `tools` field."""

    schemas: list[Json]
    size_bytes: int


@dataclass(frozen=True, slots=True)
class ParsedReply:
    text: str
    calls: Sequence[RawCall]
    announces: str = ""  # The file that the model will write out in its next reply.
    need: Need | None = None


class CallStyle(ABC):
    """One way of talking to a model. The methods that are not abstract do what most models need."""

    has_tool_messages: bool  # Calls and results go back to the model as such, and not as text in other messages.

    def __init__(self, wording: Wording) -> None:
        self.wording = wording

    def describe_place(self, place: str) -> str:
        """Return what the system prompt should say of where the model works, given all that is known of that."""
        return place

    @abstractmethod
    def describe_tools(self, tools: Sequence[Tool[Any]], agent: Agent) -> str:
        """Return what the system prompt should say of the tools that are offered."""

    @abstractmethod
    def tool_schemas(self, prepared: ModelPrepared) -> ToolSchemas: ...

    async def prepare_request(self, runtime: Runtime) -> None:  # noqa: B027
        """Append whatever the model must be shown before the next request."""

    def shortfall(self, runtime: Runtime) -> str:
        """Say what is known to be undone, for a model whose own account of its work cannot be trusted."""
        return ""

    def is_out_of_tries(self, runtime: Runtime) -> bool:
        """Tell whether the model has tried so often to make up a shortfall that the turn should stop."""
        return False

    def request_options(self, runtime: Runtime) -> Json:
        """Return further arguments for litellm, for the next request."""
        return {}

    def stream_filter(self) -> StreamFilter:
        """Return a new filter, for one reply."""
        return lambda piece: piece

    def parse_reply(self, runtime: Runtime, completion: Completion) -> ParsedReply:
        if completion.calls:
            return ParsedReply(completion.text, completion.calls)
        # Even a model with native calls may forget them, and write one as text.
        text, calls = read_reply(completion.text, runtime.tools)
        return ParsedReply(text, calls)

    @abstractmethod
    def advice_on_stray_call(self, answer: str, tools: Collection[str]) -> str:
        """Return what to tell a model whose answer holds a call that it may have meant to make, or else nothing."""
