"""Sub-agents: each is the same loop on a thread of its own in the ledger, so a crash or an approval loses none."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import Any

from wakeline.core import events as e
from wakeline.core.state import State, Subagent
from wakeline.core.text import count
from wakeline.core.tokens import clipped
from wakeline.engine.runtime import Runtime, ThreadRuntime

Drive = Callable[[Runtime], Awaitable[None]]


async def delegate(lead: Runtime, drive: Drive, call_id: str, tasks: list[tuple[str, str]], room: int) -> str | None:
    """Start the sub-agents, or carry them on. Gives their reports, or None when the rest wait or are paused."""
    threads = [f"{call_id}.{number}" for number in range(1, len(tasks) + 1)]
    for thread, (label, task) in zip(threads, tasks, strict=True):
        if not lead.state.subagent(thread):
            lead.journal.append(e.SubagentStarted(call_id, label, task), thread)
    running: dict[str, asyncio.Future[Any]] = {}
    errors: list[BaseException] = []
    waiting_too = True  # at first, since the rules or the mode may have changed
    try:
        while True:
            lead.controls.answered.clear()
            for each in () if errors or lead.controls.pause_wanted else lead.state.subagents:
                if each.thread not in running and each.state.status in ("running", waiting_too and "waiting"):
                    running[each.thread] = asyncio.ensure_future(drive(ThreadRuntime(lead, each.thread)))
            if not running:
                break
            waiting_too = False
            running[""] = asyncio.ensure_future(lead.controls.answered.wait())
            await asyncio.wait(running.values(), return_when=asyncio.FIRST_COMPLETED)
            running.pop("").cancel()
            for thread in [thread for thread, job in running.items() if job.done()]:
                errors += filter(None, [running.pop(thread).exception()])
    finally:
        for job in running.values():
            job.cancel()
        await asyncio.gather(*running.values(), return_exceptions=True)
    if errors:
        raise errors[0]
    if any(each.state.status in ("running", "waiting") for each in lead.state.subagents):
        return None
    return reports(lead.state, room)


def reports(state: State, room: int) -> str:
    return "\n\n".join(_report(each, room // len(state.subagents)) for each in state.subagents)


def _report(subagent: Subagent, room: int) -> str:
    turn = subagent.state.turn
    assert turn
    status = {"running": "stopped", "waiting": "stopped"}.get(turn.status, turn.status)
    lines = [f"## {subagent.started.label} ({status} after {count(turn.spent.steps, 'step')})", turn.error or ""]
    # By the file tools: what commands change while several run cannot be told apart.
    events = (record.event for record in (*subagent.state.archived, *subagent.state.history))
    edited = sorted({each.changed for each in events if isinstance(each, e.CallFinished) and each.changed})
    lines += [f"Files that it edited: {', '.join(edited)}"] * bool(edited)
    begun = [record.event.summary for record in subagent.state.history if isinstance(record.event, e.CallStarted)]
    unreported = "It gave no report. " + (f"Its last calls: {'; '.join(begun[-5:])}" if begun else "It made no call.")
    lines.append(turn.response if turn.status == "completed" else unreported)
    return clipped("\n".join(filter(None, lines)), room)
