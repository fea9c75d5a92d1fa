"""What a flow's events say to the user."""

from datetime import datetime
from typing import Any, Literal, NamedTuple

from wakeline.core import events as e
from wakeline.core.text import one_line, to_json
from wakeline.core.values import Json, Visit

Level = Literal["info", "warning", "error"]

_LEVELS: dict[str, Level] = {"warning": "warning", "warn": "warning", "error": "error"}
_LONGEST_STATUS_S = 86_400


class FlowStatus(NamedTuple):
    text: str
    duration_s: float  # It is negative for a status that stays until the next.


class FlowMessage(NamedTuple):
    text: str
    level: Level


class FlowCard(NamedTuple):
    """A call that a flow says it makes, or has made. We know of it only by the flow's word."""

    tool: str
    text: str  # the arguments, or the output once it has ended
    succeeded: bool | None  # It is None until the call has ended.


def flow_status(emitted: e.EventEmitted) -> FlowStatus | None:
    payload = _payload(emitted, "status")
    if payload is None:
        return None
    fields = _as_fields(payload)
    text = one_line(_text(fields.get("text", fields.get("value"))))
    duration_s = fields.get("duration")
    if isinstance(duration_s, int | float):
        return FlowStatus(text, min(duration_s, _LONGEST_STATUS_S))
    return FlowStatus(text, -1)


def flow_message(event: e.Event) -> FlowMessage | None:
    if isinstance(event, e.NodeFinished) and event.place.kind == "message":
        return FlowMessage(event.result["message"], _LEVELS.get(event.result["level"], "info"))
    if not isinstance(event, e.EventEmitted):
        return None
    payload = _payload(event, "message")
    if not payload:
        return None
    fields = _as_fields(payload)
    title = _text(fields.get("title"))
    body = _text(fields.get("text", fields.get("message", fields)))
    level = _LEVELS.get(_text(fields.get("level")).lower(), "info")
    return FlowMessage(": ".join(filter(None, [title, body])), level)


def flow_cards(emitted: e.EventEmitted) -> list[FlowCard]:
    cards = []
    for entry in _entries(emitted, "tool_execution"):
        cards.append(FlowCard(_tool_name(entry), _text(_call_in(entry).get("arguments")), succeeded=None))
    for entry in _entries(emitted, "tool_result"):
        error = entry.get("error")
        output = error or entry.get("output", entry.get("result"))
        cards.append(FlowCard(_tool_name(entry), _text(output), succeeded=bool(entry.get("success", not error))))
    return cards


def wait_line(wait: e.NodeWaited) -> str:
    label = wait.place.label
    if wait.until:
        return f"{label} waits until {datetime.fromisoformat(wait.until).astimezone():%Y-%m-%d %H:%M:%S}."
    # The key of a named event is evt:SCOPE:ID:NAME.
    name = wait.key.split(":", 3)[-1] if wait.key.startswith("evt:") else wait.key
    return f"{label} waits for any event." if name == "*" else f"{label} waits for the event {name}."


def visit_label(visit: Visit) -> str:
    return f"{visit.label} ×{visit.times:,}" if visit.times > 1 else visit.label


def _payload(emitted: e.EventEmitted, name: str) -> Any:
    """Return the payload if a node emitted the event of that name for its host to show, and None otherwise."""
    if not emitted.place or emitted.event.get("name") not in (f"abstract.{name}", f"abstractcode.{name}"):
        return None
    payload = emitted.event.get("payload")
    if isinstance(payload, dict) and payload.keys() == {"value"}:
        return payload["value"]
    return payload


def _as_fields(payload: Any) -> Json:
    return payload if isinstance(payload, dict) else {"text": payload}


def _entries(emitted: e.EventEmitted, name: str) -> list[Json]:
    """Return the objects in a payload that is one object, or a list of them."""
    payload = _payload(emitted, name)
    entries = payload if isinstance(payload, list) else [payload]
    return [entry for entry in entries if isinstance(entry, dict) and entry]


def _call_in(entry: Json) -> Json:
    """Return the call's own fields, which OpenAI's format puts under "function"."""
    function = entry.get("function")
    return function if isinstance(function, dict) else entry


def _tool_name(entry: Json) -> str:
    call = _call_in(entry)
    return _text(call.get("name") or call.get("tool"))


def _text(value: Any) -> str:
    if value is None:
        return ""
    return value if isinstance(value, str) else to_json(value)
