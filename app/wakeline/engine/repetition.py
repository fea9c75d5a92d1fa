"""Noticing a model that goes round in circles."""

from dataclasses import dataclass
from itertools import chain
from typing import NamedTuple

from wakeline.core import events as e
from wakeline.core.state import State
from wakeline.core.values import Json

NUDGE_AT_TIMES = 3
STOP_AT_TIMES = 8
_LONGEST_CYCLE_STEPS = 4


@dataclass(frozen=True, slots=True)
class Repetition:
    times: int  # This is 1 if nothing was repeated.
    tools: str  # The names of the tools that were called, with commas between them.


class _Call(NamedTuple):
    tool: str
    arguments: Json
    output: str


def find_repetition(state: State) -> Repetition:
    """Count how many times running the latest step, or cycle of steps, had the same calls and the same results."""
    steps = _latest_steps(state)
    most_times = 1
    cycle = steps[:1]
    for length in range(1, _LONGEST_CYCLE_STEPS + 1):
        differences = (index for index in range(length, len(steps)) if steps[index] != steps[index - length])
        times = next(differences, len(steps)) // length
        if times > most_times:
            most_times = times
            cycle = steps[:length]
    tools = dict.fromkeys(call.tool for step in cycle for call in step)
    return Repetition(most_times, ", ".join(tools))


def _latest_steps(state: State) -> list[list[_Call]]:
    """Return the calls of each of this turn's latest replies, with the newest first."""
    steps: list[list[_Call]] = []
    outputs: dict[str, str] = {}
    for record in chain(reversed(state.history), reversed(state.archived)):
        event = record.event
        if isinstance(event, e.MessageSent | e.TurnEnded) or len(steps) == STOP_AT_TIMES * _LONGEST_CYCLE_STEPS:
            break
        if isinstance(event, e.CallFinished):
            outputs[event.call_id] = event.output
        elif isinstance(event, e.ModelReplied) and event.calls:
            step = [_Call(call.name, call.arguments, outputs.get(call.id, "")) for call in event.calls]
            steps.append(step)
    return steps
