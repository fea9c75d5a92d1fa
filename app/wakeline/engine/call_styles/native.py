"""Talking to a model whose provider carries tool calls and their results."""

from collections.abc import Collection, Sequence
from functools import cache
from typing import Any

from wakeline.core.events import ModelPrepared
from wakeline.core.text import to_json
from wakeline.core.values import Json
from wakeline.engine.agents import Agent
from wakeline.engine.call_styles.style import CallStyle, ParsedReply, StreamFilter, ToolSchemas
from wakeline.engine.call_styles.text_parser import read_reply
from wakeline.engine.call_styles.wording import Wording
from wakeline.engine.runtime import Runtime
from wakeline.providers.protocol import Completion
from wakeline.tools.registry import TOOLS
from wakeline.tools.tool import Tool


class NativeCalls(CallStyle):
    has_tool_messages = True

    def __init__(self, wording: Wording) -> None:
        self.wording = wording

    def describe_place(self, place: str) -> str:
        return place

    def describe_tools(self, tools: Sequence[Tool[Any]], agent: Agent) -> str:
        return ""

    def tool_schemas(self, prepared: ModelPrepared) -> ToolSchemas:
        foreign_names = {schema["function"]["name"] for schema in prepared.foreign}
        our_names = tuple(name for name in prepared.tools if name not in foreign_names)
        ours = _built_in_schemas(our_names, brief=self.wording.brief)
        foreign_bytes = sum(len(to_json(schema)) for schema in prepared.foreign)
        return ToolSchemas([*ours.schemas, *prepared.foreign], ours.size_bytes + foreign_bytes)

    async def prepare_request(self, runtime: Runtime) -> None:
        pass

    def request_options(self, runtime: Runtime) -> Json:
        return {}

    def stream_filter(self) -> StreamFilter:
        return lambda piece: piece

    def parse_reply(self, runtime: Runtime, completion: Completion) -> ParsedReply:
        if completion.calls:
            return ParsedReply(completion.text, completion.calls)
        # A model may forget that it has native calls, and write one as text.
        text, calls = read_reply(completion.text, runtime.tools)
        return ParsedReply(text, calls)

    def advice_on_stray_call(self, answer: str, tools: Collection[str]) -> str:
        return ""


@cache
def _built_in_schemas(names: tuple[str, ...], *, brief: bool) -> ToolSchemas:
    schemas = [TOOLS[name].schema(brief=brief) for name in names if name in TOOLS]
    return ToolSchemas(schemas, len(to_json(schemas)) if schemas else 0)
