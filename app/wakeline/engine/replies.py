"""From what the provider finished to the event that records it."""

import json
from collections.abc import Collection
from typing import NoReturn

from wakeline.core.events import ModelReplied
from wakeline.core.text import one_line
from wakeline.core.values import Json, ToolCall
from wakeline.engine.text_calls import read_reply
from wakeline.providers.protocol import Completion, RawCall

_DEEPEST = 50


def reply_event(
    completion: Completion, model: str, seq: int, tools: Collection[str], duration_s: float
) -> ModelReplied:
    text, raw_calls = (completion.text, completion.calls) if completion.calls else read_reply(completion.text, tools)
    cut_off = completion.finish_reason == "length"
    # Nine letters and digits, which is all that the strictest provider takes as an id.
    calls = tuple(_call(f"c{seq:05x}{index:03x}", raw, cut_off) for index, raw in enumerate(raw_calls))
    return ModelReplied(
        model,
        text,
        calls,
        completion.reasoning,
        completion.reasoning_returns,
        completion.signed,
        completion.finish_reason,
        completion.usage,
        round(duration_s, 3),
    )


def _call(call_id: str, raw: RawCall, cut_off: bool) -> ToolCall:
    try:
        if raw.fault:
            raise ValueError(raw.fault)
        return ToolCall(call_id, raw.name, _arguments(raw.arguments), raw.id, None, raw.signed)
    except (ValueError, RecursionError) as error:
        fault = (
            "The reply reached its length limit in the middle of this call. Do the work in smaller pieces."
            if cut_off
            else f"The arguments are not a valid JSON object ({error}): {one_line(raw.arguments, 200)}\n"
            "Make the call again with valid JSON."
        )
        return ToolCall(call_id, raw.name, {}, raw.id, fault, raw.signed)


def _refuse(constant: str) -> NoReturn:
    raise ValueError(f"{constant} is not JSON")


def _depth(value: object) -> int:
    items = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    return 1 + max(map(_depth, items), default=0)


def _arguments(text: str) -> Json:
    value = json.loads(text.strip() or "{}", strict=False, parse_constant=_refuse)
    if isinstance(value, str) and value.lstrip().startswith("{"):  # encoded twice
        return _arguments(value)
    if not isinstance(value, dict | None) or _depth(value) > _DEEPEST:
        raise ValueError("expected {…}")
    return value or {}
