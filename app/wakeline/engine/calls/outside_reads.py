"""Whether a read outside the workspace goes on to approval. With nobody to ask it is refused, and the turn goes on."""

from itertools import takewhile
from pathlib import Path

from wakeline.core import events as e
from wakeline.core.state import OpenCall
from wakeline.engine.runtime import Runtime


def may_read_outside(runtime: Runtime, open_call: OpenCall, path: Path) -> bool:
    if open_call.asked or open_call.edits:  # A question that was put keeps waiting, whoever resumes the session.
        return True
    return _can_ask(runtime) or runtime.approver.grant_to_read(path) is not None


def _can_ask(runtime: Runtime) -> bool:
    """Tell whether a person follows this turn. Flows and the gateway protocol's runs are made to go on without one."""
    turn = runtime.journal.state.turn
    if not turn or turn.flow or not runtime.controls.someone_to_ask:
        return False
    records = takewhile(lambda record: record.seq > turn.began, reversed(runtime.journal.records))
    return not any(isinstance(record.event, e.CommandReceived) and record.event.kind == "start" for record in records)
