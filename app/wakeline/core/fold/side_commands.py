"""How a record changes the `!commands` that the user runs beside a turn. Those leave the turn itself as it is."""

from dataclasses import replace

from wakeline.core import events as e
from wakeline.core.fold.fields import last_used_after
from wakeline.core.fold.open_calls import calls_after
from wakeline.core.state import EndedCommand, State


def fold_side_command(state: State, record: e.Record) -> State:
    """Apply a record of the shell's thread."""
    event = record.event
    calls = calls_after(state.of_side_calls(), record)
    unreported = state.unreported_commands
    if isinstance(event, e.CommandTyped):  # Several may run at once.
        calls = (*state.side_calls, *calls)
    elif isinstance(event, e.CallFinished) and (ended := state.of_side_calls().open_call(event.call_id)):
        unreported = (*unreported, EndedCommand(ended.call, event))
    return replace(
        state,
        seq=record.seq,
        updated=record.time,
        last_used=last_used_after(state, record),
        side_calls=calls,
        unreported_commands=unreported,
    )
