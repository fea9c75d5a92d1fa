"""Noticing a model that goes round in circles."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, islice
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
    latest_steps = _latest_steps(state)
    steps = list(islice(latest_steps, _LONGEST_CYCLE_STEPS + 1))
    if steps and steps[0] in steps[1:]:  # Only then can the earlier ones matter.
        steps += islice(latest_steps, STOP_AT_TIMES * _LONGEST_CYCLE_STEPS - len(steps))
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


def _latest_steps(state: State) -> Iterator[list[_Call]]:
    """Yield the calls of each of this turn's replies, with the newest first."""
    outputs: dict[str, str] = {}
    for record in chain(reversed(state.history), reversed(state.archived)):
        event = record.event
        if isinstance(event, e.MessageSent | e.TurnEnded):
            break
        if isinstance(event, e.CallFinished):
            outputs[event.call_id] = event.output
        elif isinstance(event, e.ModelReplied) and event.calls:
            yield [_Call(call.name, call.arguments, outputs.get(call.id, "")) for call in event.calls]
