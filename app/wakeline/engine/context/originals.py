"""A conversation's records as the ledger has them, whatever has been compacted or dropped since."""

import asyncio
from dataclasses import replace

from wakeline.core import events as e
from wakeline.core.timeline import branch
from wakeline.engine.runtime import Runtime


async def original_records(runtime: Runtime) -> list[e.Record]:
    """Return the records since the conversation began or was cleared, without any that a rewind took back.

    The main conversation's include those of its sub-agents and flows. A thread's begin with its task as a message.
    """
    state = runtime.state
    records = await asyncio.to_thread(lambda: branch(runtime.journal.records))
    if not runtime.thread or not state.turn:
        return [record for record in records if record.seq >= state.cleared_at]
    own = [record for record in records if record.thread == runtime.thread and record.seq >= state.turn.began]
    if own:
        own[0] = replace(own[0], event=e.MessageSent(state.turn.request))
    return own
