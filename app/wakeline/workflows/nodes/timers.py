"""Nodes that read the clock or wait for it."""

import re
from datetime import UTC, datetime

from wakeline.core.json_values import as_text
from wakeline.core.values import Json
from wakeline.workflows.definition.graph import EXEC_OUT
from wakeline.workflows.errors import NodeError
from wakeline.workflows.interpreter.needs import Needs, RunChain, Timer, Work
from wakeline.workflows.interpreter.node_type import Done, NodeContext
from wakeline.workflows.nodes.registry import exec_node, pure_node
from wakeline.workflows.work import clock

_SECONDS_PER_UNIT = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86400, "minutes": 60, "hours": 3600}
_INTERVAL = re.compile(r"(\d+(?:\.\d+)?)\s*(ms|s|m|h|d)", re.IGNORECASE)


@pure_node("system_datetime", output=None)
def system_datetime(_: NodeContext) -> Needs[Json]:
    now = yield Work("clock", clock.read_local_time)
    return dict(now)


def _timer_until(text: str) -> Timer:
    try:
        time = datetime.fromisoformat(text.strip())
    except ValueError:
        raise NodeError(
            f"{text!r} is not an ISO time, such as 2030-01-31T09:00Z, or an interval such as 15s."
        ) from None
    if not time.tzinfo:
        time = time.replace(tzinfo=UTC)
    return Timer(until=time.isoformat())


@exec_node("wait_until")
def wait_until(ctx: NodeContext) -> Needs[Json]:
    unit = as_text(ctx.node.config.get("durationType"))
    if unit == "timestamp":
        timer = _timer_until(ctx.text("duration"))
    else:
        try:
            timer = Timer(ctx.number("duration") * _SECONDS_PER_UNIT.get(unit, 1))
        except NodeError:  # A duration that is not a number is no wait at all.
            timer = Timer(0.0)
    fired = yield timer
    return dict(fired)


@exec_node("on_schedule")
def on_schedule(ctx: NodeContext) -> Needs[Done]:
    schedule = ctx.text_setting("schedule", "15s").strip()
    if interval := _INTERVAL.fullmatch(schedule):
        timer = Timer(float(interval[1]) * _SECONDS_PER_UNIT[interval[2].lower()])
        if not timer.seconds:
            raise NodeError("Its interval must be more than 0.")
        while ctx.setting("recurrent", True):
            fired = yield timer
            yield RunChain(EXEC_OUT, fired)
    else:
        timer = _timer_until(schedule)
    fired = yield timer
    return Done(fired, carry=fired)
