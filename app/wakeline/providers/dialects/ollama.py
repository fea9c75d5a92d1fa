"""Ollama's native API."""

import json
import os

from wakeline.core.values import Json
from wakeline.providers.dialects.base import DEFAULT_WINDOW, first_count
from wakeline.providers.dialects.local import Local
from wakeline.providers.protocol import Complete, Facts

_WINDOW_VARIABLE = "OLLAMA_CONTEXT_LENGTH"
_TAKES_LEVELS = "gpt-oss"  # Other models only switch their thinking on or off.


class Ollama(Local):
    async def facts(self) -> Facts:
        model = await self.ask(f"{self.endpoint.address}/api/show", {"model": self.endpoint.model}) or {}
        info = model.get("model_info") or {}
        window = first_count(*(value for key, value in info.items() if key.endswith(".context_length")))
        parameters = first_count(info.get("general.parameter_count"))
        capabilities = model.get("capabilities")
        if not capabilities:
            return Facts(window, parameters=parameters)
        return Facts(
            window,
            parameters=parameters,
            native_tools="tools" in capabilities,
            vision="vision" in capabilities,
            reasoning="thinking" in capabilities,
        )

    def usual_window(self, largest: int | None) -> int:
        """Ask for no more than Ollama's own variable or our default, since it reserves memory for the whole window."""
        if self.endpoint.is_in_ollamas_cloud:
            return super().usual_window(largest)
        chosen = os.environ.get(_WINDOW_VARIABLE, "").strip(" \"'")
        window = (int(chosen) if chosen.isdecimal() else 0) or DEFAULT_WINDOW
        return min(window, largest or window)

    def reasoning_options(self, request: Complete, effort: str | None) -> Json:
        if effort is None:
            return {}
        return {"think": effort if _TAKES_LEVELS in self.endpoint.model else effort != "none"}

    def options(self, request: Complete) -> Json:
        options = super().options(request) | {"num_ctx": request.window}
        if request.is_small_model and not request.tools:
            # With Ollama's defaults a small model garbles calls, and code that it has to copy.
            options |= {"temperature": 0.1, "repeat_penalty": 1.0}
        # litellm's own messages do not say which tool a result is from, and many models' templates show only that.
        return options | {"extra_body": {"messages": _native_messages(request.messages)}}


def _native_messages(messages: list[Json]) -> list[Json]:
    tool_names = {call["id"]: call["function"]["name"] for each in messages for call in each.get("tool_calls", [])}
    return [_native_message(message, tool_names) for message in messages]


def _native_message(message: Json, tool_names: dict[str, str]) -> Json:
    content = message["content"]
    native: Json = {"role": message["role"], "content": content}
    if isinstance(content, list):
        native["content"] = "".join(part.get("text", "") for part in content)
        addresses = [part["image_url"]["url"] for part in content if "image_url" in part]
        native["images"] = [address.partition("base64,")[2] for address in addresses]
    if reasoning := message.get("reasoning_content"):
        native["thinking"] = reasoning
    if calls := message.get("tool_calls"):
        native["tool_calls"] = [_native_call(call) for call in calls]
    if call_id := message.get("tool_call_id"):
        native |= {"tool_name": tool_names[call_id], "tool_call_id": call_id}
    return native


def _native_call(call: Json) -> Json:
    function = call["function"]
    return {"id": call["id"], "function": {"name": function["name"], "arguments": json.loads(function["arguments"])}}
