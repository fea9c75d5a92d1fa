"""Nodes that speak to the user, wait, or wake others."""

import re
from contextlib import suppress
from datetime import UTC, datetime

from wakeline.core.values import Json
from wakeline.workflows.definition.pin_values import NodeError, as_list, as_text, parsed_if_json
from wakeline.workflows.interpreter.needs import Call, Emit, Fact, Follow, Listen, Needs, Timer, event_key
from wakeline.workflows.nodes.node import Done, Use, step

_LEVELS = {"warning": "warning", "warn": "warning", "error": "error"}
_SECONDS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86400, "minutes": 60, "hours": 3600}
_INTERVAL = re.compile(r"(\d+(?:\.\d+)?)\s*(ms|s|m|h|d)", re.IGNORECASE)


@step("answer_user")
def answer_user(use: Use) -> Needs[Json]:
    level = _LEVELS.get(as_text(use.setting("level")).strip().lower(), "message")
    yield Fact("message", {"message": (text := use.text("message")), "level": level})
    return {"message": text}


@step("ask_user")
def ask_user(use: Use) -> Needs[Json]:
    free_text = use.setting("allow_free_text", True, saved_as="allowFreeText")
    if not (prompt := use.text("prompt").strip()):
        raise NodeError("It has no prompt to ask.")
    choices = [as_text(each) for each in as_list(parsed_if_json(use.get("choices") or None))]
    result = yield Call("ask_user", {"question": prompt, "choices": choices, "free_text": bool(free_text)}, own=True)
    return {"response": result["output"]}


@step("wait_event")
def wait_event(use: Use) -> Needs[Json]:
    has_own = "prompt" in use.node.sources or use.node.defaults.get("prompt")  # and not the run's, from the carry
    if has_own and use.text("prompt").strip():
        return {"event_data": (yield from ask_user(use))}
    key = as_text(use.setting("event_key")).strip() or "default"
    event = yield Listen(key)
    return {"event_data": event if key.startswith("evt:") and event["name"] else event["payload"]}


def _moment(text: str) -> str:
    try:
        moment = datetime.fromisoformat(text.strip())
    except ValueError:
        raise NodeError(
            f"{text!r} is not an ISO time, such as 2030-01-31T09:00Z, or an interval such as 15s."
        ) from None
    return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).isoformat()


@step("wait_until")
def wait_until(use: Use) -> Needs[Json]:
    unit, seconds = as_text(use.node.config.get("durationType")), 0.0
    with suppress(NodeError):
        seconds = use.number("duration") * _SECONDS.get(unit, 1)
    return dict((yield Timer(at=_moment(use.text("duration"))) if unit == "timestamp" else Timer(seconds)))


@step("on_schedule")
def on_schedule(use: Use) -> Needs[Done]:
    schedule = as_text(use.setting("schedule", "15s")).strip()
    interval = _INTERVAL.fullmatch(schedule)
    timer = Timer(float(interval[1]) * _SECONDS[interval[2].lower()]) if interval else Timer(at=_moment(schedule))
    if interval and not timer.seconds:
        raise NodeError("Its interval must be more than 0.")
    while interval and use.setting("recurrent", True):
        yield Follow("exec-out", (yield timer))
    return Done(fired := (yield timer), carry=fired)


def _scope(use: Use, session: str) -> tuple[str, str]:
    run, scope = use.run, as_text(use.setting("scope", "session")).strip().lower()
    ids = {"session": session, "workflow": run.flow.id, "run": run.owner, "global": "global"}
    if scope not in ids:
        raise NodeError(f"{scope!r} is no scope. Use one of {', '.join(ids)}.")
    return scope, ids[scope]


@step("emit_event")
def emit_event(use: Use) -> Needs[Json]:
    if not (name := as_text(use.setting("name")).strip()):
        raise NodeError("The event has no name.")
    session = as_text(use.setting("session_id", use.run.session, saved_as="sessionId")).strip()
    scope = _scope(use, session)
    runs = (yield Emit(name, *scope, session, use.get("payload")))["delivered_to"]
    return {"delivered": len(runs), "delivered_to": runs, "wait_key": event_key(*scope, name)}


@step("on_event")
def on_event(use: Use) -> Needs[None]:
    config = Use(use.node, use.listed if use.node.sources else use.node.defaults, use.run)  # without the run's input
    key = event_key(*_scope(config, use.run.session), as_text(config.setting("name")).strip() or "*")
    while True:
        event = yield Listen(key, idle=use.run.strand.is_listener)
        yield Follow("exec-out", {"event": event, **{pin: event[pin] for pin in ("payload", "event_id", "name")}})
