"""Noticing a model that goes round in circles."""

import json
from itertools import chain

from wakeline.core import events as e
from wakeline.core.state import State

NUDGE_AT = 3
STOP_AT = 8
_LONGEST_CYCLE = 4


def repeats(state: State) -> tuple[int, str]:
    """How many times running the latest steps had the same calls and results, and the tools that they called."""
    steps: list[list[tuple[str, str, str]]] = []
    outputs: dict[str, str] = {}
    for record in chain(reversed(state.history), reversed(state.archived)):
        event = record.event
        if isinstance(event, e.MessageSent | e.TurnEnded) or len(steps) == STOP_AT * _LONGEST_CYCLE:
            break
        if isinstance(event, e.CallFinished):
            outputs[event.call_id] = event.output
        elif isinstance(event, e.ModelReplied) and event.calls:
            steps.append(
                [(c.name, json.dumps(c.arguments, sort_keys=True), outputs.get(c.id, "")) for c in event.calls]
            )
    best, cycle = 1, 1
    for length in range(1, _LONGEST_CYCLE + 1):
        same = next((at for at in range(length, len(steps)) if steps[at] != steps[at - length]), len(steps))
        if same // length > best:
            best, cycle = same // length, length
    return best, ", ".join(dict.fromkeys(name for step in steps[:cycle] for name, _, _ in step))
