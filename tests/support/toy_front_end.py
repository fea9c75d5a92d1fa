"""A small front end: it sends each line, prints what comes of it, and approves every call."""

from wakeline.core.answers import Approve
from wakeline.core.commands import Submit
from wakeline.core.errors import WakelineError
from wakeline.core.events import ApprovalRequested, ModelReplied, Record
from wakeline.core.live import ReplyGrew
from wakeline.core.text import for_terminal
from wakeline.host.announcements import Announcement
from wakeline.host.front_end import FrontEnd
from wakeline.host.handle.handle import Switched
from wakeline.host.handle.updates import CallChanged, OptionalUpdates, Progressed, Recorded
from wakeline.host.host import Host
from wakeline.host.options import SessionOptions


def say(text):
    if text:
        print(for_terminal(text))


def show(update):
    match update:
        case Progressed(ReplyGrew(text=text)):
            print(for_terminal(text), end="")
        case Recorded(Record(event=ModelReplied(text=text), thread="")) if text:
            print()
        case CallChanged(title=title, stage=stage):
            say(f"{title}: {stage}")
        case Announcement(text=text):
            say(text)
        case Switched(handle):
            handle.subscribe(show, OptionalUpdates.CALLS)


async def take_line(handle, line):
    """Send the line, which also answers a question that waits. Return the handle to use from now on."""
    outcome = await handle.send(Submit(line))
    handle = outcome.switched_to or handle
    say(outcome.text)
    result = await handle.idle()
    while isinstance(asked := handle.state.pending, ApprovalRequested) and not result.failure:
        await handle.send(Approve(asked.call_id))
        result = await handle.idle()
    say(result.failure)
    if outcome.started_side_job:
        say(result.report)
    return handle


async def converse(folder, flags, lines):
    host = Host()
    try:
        handle = await host.open(SessionOptions(folder, flags=flags), FrontEnd(stays_open=True, is_interactive=True))
        handle.subscribe(show, OptionalUpdates.CALLS)
        for line in lines:
            try:
                handle = await take_line(handle, line)
            except WakelineError as refusal:
                say(str(refusal))
    finally:
        await host.close()
