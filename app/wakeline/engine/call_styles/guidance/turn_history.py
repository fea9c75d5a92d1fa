"""What the model has seen and done so far, as the ledger has it."""

from wakeline.core import events as e
from wakeline.core.state import State


def events_of_turn(state: State) -> list[e.Event]:
    if not state.turn:
        return []
    return [record.event for record in state.history if record.seq > state.turn.began]


def results_of_turn(state: State) -> list[e.CallFinished]:
    return [event for event in events_of_turn(state) if isinstance(event, e.CallFinished)]


def seen_files(state: State) -> list[str]:
    """List the files whose contents are in the model's context, in the order in which it first saw them."""
    paths = []
    for record in state.history:
        event = record.event
        if isinstance(event, e.FileShown):
            seen = event.file.seen
        elif isinstance(event, e.CallFinished) and event.call_id not in state.dropped:
            seen = event.seen
        else:
            continue
        if seen:
            path, _digest = seen
            paths.append(path)
    return list(dict.fromkeys(paths))


def announced_file(state: State) -> str:
    """Return the file that the next reply is to hold, if any. A new message from the user cancels it."""
    for event in reversed(events_of_turn(state)):
        if isinstance(event, e.ModelReplied):
            return event.announces
        if isinstance(event, e.MessageDelivered):
            break
    return ""
