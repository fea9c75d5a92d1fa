"""MemAct's memory: events in this session's ledger, and a copy in the store for the workspace's other sessions."""

from collections.abc import Sequence
from datetime import date
from functools import partial
from typing import Literal

from wakeline.core import events as e
from wakeline.core.errors import UsageError
from wakeline.core.memory import BLOCKS, updated
from wakeline.core.text import one_line
from wakeline.core.tokens import text_bytes
from wakeline.core.values import Statement
from wakeline.engine.context.request_prefix import warn_once
from wakeline.engine.disk import wait_for_disk
from wakeline.engine.runtime import Runtime

Author = Literal["model", "user", "turn"]


def catch_up(runtime: Runtime) -> None:
    """With what other sessions have changed."""
    state = runtime.journal.state
    try:
        stored = runtime.journal.memory_store.read(Statement, runtime.memory_key)
    except UsageError as error:
        return warn_once(runtime, str(error))
    stored = state.memory if stored is None else runtime.journal.secrets.mask_all(updated((), stored, ()))
    added = tuple(each for each in stored if each not in state.memory)
    removed = tuple(each for each in state.memory if each not in stored)
    if added or removed:
        runtime.append(e.MemoryUpdated(added, removed, "workspace"))
    return None


def change(runtime: Runtime, added: Sequence[Statement], removed: Sequence[Statement], by: Author) -> None:
    """Change the memory between turns. This blocks until the change is on the disk."""
    event = runtime.journal.secrets.mask_all(e.MemoryUpdated(tuple(added), tuple(removed), by))
    _record(runtime, event, _store(runtime, event))


async def change_in_turn(
    runtime: Runtime, added: Sequence[Statement], removed: Sequence[Statement], by: Author
) -> None:
    """Change the memory, while other tasks go on."""
    event = runtime.journal.secrets.mask_all(e.MemoryUpdated(tuple(added), tuple(removed), by))
    _record(runtime, event, await wait_for_disk(partial(_store, runtime, event)))


def _store(runtime: Runtime, event: e.MemoryUpdated) -> str:
    """Change the copy that sessions share, and return a warning if that could not be done.

    This comes before the event: if a crash falls between the two, the next turn catches up with the copy.
    """
    own = runtime.journal.state.memory

    def update(stored: tuple[Statement, ...] | None) -> tuple[Statement, ...]:
        return updated(own if stored is None else stored, event.added, event.removed)

    try:
        runtime.journal.memory_store.change(Statement, runtime.memory_key, update)
    except UsageError as error:
        return str(error)
    return ""


def _record(runtime: Runtime, event: e.MemoryUpdated, warning: str) -> None:
    if warning:
        warn_once(runtime, warning)
    runtime.append(event)


async def record_turn(runtime: Runtime) -> None:
    if turn := runtime.state.turn:
        request, response = one_line(turn.request, 200), one_line(turn.response, 200)
        text = f"{date.today().isoformat()}: Asked: {request} Answered: {response}"
        await change_in_turn(runtime, [Statement("history", text)], [], "turn")


def memory_text(memory: Sequence[Statement], room_bytes: int) -> str:
    """Where not all fits, each block gives its newest, in turn."""
    blocks = {block: [each for each in memory if each.block == block] for block in BLOCKS}
    ages = {each: age for statements in blocks.values() for age, each in enumerate(reversed(statements))}
    shown = {
        each
        for each in sorted(ages, key=ages.__getitem__)
        if (room_bytes := room_bytes - text_bytes(each.text) - 3) >= 0
    }
    lines = []
    for block, statements in blocks.items():
        if statements:
            hidden = sum(each not in shown for each in statements)
            lines.append(f"{block}{f' ({hidden} older ones are left out)' * bool(hidden)}:")
            lines += [f"- {each.text}" for each in statements if each in shown]
    return "\n".join(lines)
