"""What a flow's events say to the user."""

from datetime import datetime
from typing import Any, Literal

from wakeline.core import events as e
from wakeline.core.text import one_line, to_json
from wakeline.core.values import Json

Level = Literal["info", "warning", "error"]
_LEVELS: dict[str, Level] = {"warning": "warning", "warn": "warning", "error": "error"}


def _payload(emitted: e.EventEmitted, name: str) -> Any:
    """None unless it is that event of those that hosts show."""
    if not emitted.place or emitted.event.get("name") not in (f"abstract.{name}", f"abstractcode.{name}"):
        return None
    payload = emitted.event.get("payload")
    return payload["value"] if isinstance(payload, dict) and payload.keys() == {"value"} else payload


def _text(value: Any) -> str:
    return value if isinstance(value, str) else "" if value is None else to_json(value)


def flow_status(emitted: e.EventEmitted) -> tuple[str, float] | None:
    """With the seconds for which it stays, which are negative if it does for good."""
    if (payload := _payload(emitted, "status")) is None:
        return None
    given = payload if isinstance(payload, dict) else {"text": payload}
    seconds = given.get("duration")
    text = one_line(_text(given.get("text", given.get("value"))))
    return text, min(seconds, 86_400) if isinstance(seconds, int | float) else -1


def flow_message(event: e.Event) -> tuple[str, Level] | None:
    if isinstance(event, e.NodeFinished) and event.place.kind == "message":
        return event.result["message"], _LEVELS.get(event.result["level"], "info")
    if not isinstance(event, e.EventEmitted) or not (payload := _payload(event, "message")):
        return None
    given = payload if isinstance(payload, dict) else {"text": payload}
    parts = _text(given.get("title")), _text(given.get("text", given.get("message", given)))
    return ": ".join(filter(None, parts)), _LEVELS.get(_text(given.get("level")).lower(), "info")


def flow_cards(emitted: e.EventEmitted) -> list[tuple[str, str, bool | None]]:
    """The calls that a flow says it makes, or has made: each a tool, its arguments or output, and its success."""
    cards: list[tuple[str, str, bool | None]] = []
    for name in ("tool_execution", "tool_result"):
        payload = _payload(emitted, name)
        for each in (x for x in (payload if isinstance(payload, list) else [payload]) if isinstance(x, dict) and x):
            call: Json = each["function"] if isinstance(each.get("function"), dict) else each
            tool = _text(call.get("name") or call.get("tool"))
            if name == "tool_execution":
                cards.append((tool, _text(call.get("arguments")), None))
            else:
                output = each.get("error") or each.get("output", each.get("result"))
                cards.append((tool, _text(output), bool(each.get("success", not each.get("error")))))
    return cards


def wait_line(wait: e.NodeWaited) -> str:
    if wait.until:
        return f"{wait.place.label} waits until {datetime.fromisoformat(wait.until).astimezone():%Y-%m-%d %H:%M:%S}."
    name = wait.key.split(":", 3)[-1] if wait.key.startswith("evt:") else wait.key
    return f"{wait.place.label} waits for {'any event' if name == '*' else f'the event {name}'}."
