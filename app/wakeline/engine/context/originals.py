"""A conversation's records as the ledger has them, whatever has been compacted or dropped since."""

import asyncio
from dataclasses import replace

from wakeline.core import events as e
from wakeline.core.timeline import branch
from wakeline.engine.runtime import Runtime


async def original_records(runtime: Runtime) -> list[e.Record]:
    """Give those since the conversation began or was cleared, without any that a rewind took back.

    The main conversation's include those of its sub-agents and flows. A thread's begin with its task as a message.
    """
    journal, state = runtime.journal, runtime.state
    records = await asyncio.to_thread(lambda: branch(journal.records))
    if not runtime.thread or not state.turn:
        return [record for record in records if record.seq >= state.cleared_at]
    own = [record for record in records if record.thread == runtime.thread and record.seq >= state.turn.began]
    return [replace(record, event=e.MessageSent(state.turn.request)) for record in own[:1]] + own[1:]
