"""What the model has seen and done so far, as the ledger has it."""

from wakeline.core import events as e
from wakeline.core.state import State


def events_of_request(state: State) -> list[e.Event]:
    """List the events since the user last spoke in this turn."""
    events: list[e.Event] = []
    for record in reversed(state.history):
        if not state.turn or record.seq <= state.turn.began or isinstance(record.event, e.MessageDelivered):
            break
        events.append(record.event)
    return events[::-1]


def request_text(state: State) -> str:
    """Return the message that began the turn, followed by any that the user has sent since."""
    if not state.turn:
        return ""
    later = [record.event for record in state.history if record.seq > state.turn.began]
    return "\n".join([state.turn.request, *(event.text for event in later if isinstance(event, e.MessageDelivered))])


def results_of_request(state: State) -> list[e.CallFinished]:
    return [event for event in events_of_request(state) if isinstance(event, e.CallFinished)]


def stated_need(state: State) -> e.Need | None:
    replies = (event for event in events_of_request(state) if isinstance(event, e.ModelReplied))
    return next((reply.need for reply in replies if reply.need), None)


def seen_files(state: State) -> list[str]:
    """List the files of which some text is in the model's context, in the order in which it first saw them."""
    paths = []
    for record in state.history:
        event = record.event
        if isinstance(event, e.FileShown) and event.file.seen:
            paths.append(event.file.path)
        elif isinstance(event, e.CallFinished) and event.seen and event.call_id not in state.dropped:
            path, _digest = event.seen
            paths.append(path)
    return list(dict.fromkeys(paths))


def last_shown(state: State) -> e.FileShown | None:
    events = (record.event for record in reversed(state.history))
    return next((event for event in events if isinstance(event, e.FileShown)), None)


def announced_file(state: State) -> str:
    """Return the file that the next reply is to hold, if any. A new message from the user cancels it."""
    for event in reversed(events_of_request(state)):
        if isinstance(event, e.ModelReplied):
            return event.announces
        if isinstance(event, e.NoteAdded) and event.kind == "not_shown":
            break
    return ""
