"""The least that a front end can be: it prints a conversation, and approves every call."""

from wakeline.core.answers import Approve
from wakeline.core.commands import Submit
from wakeline.core.events import ModelReplied, Record
from wakeline.host.front_end import FrontEnd
from wakeline.host.handle.updates import CallChanged, OptionalUpdates, Recorded, WaitingChanged
from wakeline.host.host import Host
from wakeline.host.options import SessionOptions


async def converse(folder, flags, message):
    waiting = []

    def show(update):
        match update:
            case Recorded(Record(event=ModelReplied(text=text))) if text:
                print(text)
            case CallChanged(title=title, stage=stage):
                print(f"{title}: {stage}")
            case WaitingChanged(asked) if asked:
                waiting.append(asked)

    host = Host()
    try:
        handle = await host.open(SessionOptions(folder, flags=flags), FrontEnd())
        handle.subscribe(show, OptionalUpdates.CALLS)
        await handle.send(Submit(message))
        await handle.idle()
        while waiting:
            await handle.send(Approve(waiting.pop().call_id))
            await handle.idle()
    finally:
        await host.close()
