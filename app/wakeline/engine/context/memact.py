"""MemAct's memory: events in this session's ledger, and a copy in the store for the workspace's other sessions."""

import asyncio
from collections.abc import Iterable, Sequence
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


async def catch_up(runtime: Runtime) -> None:
    """Bring this session's memory up to date with what other sessions have changed."""
    try:
        stored = await asyncio.to_thread(runtime.journal.memory_store.read, Statement, runtime.memory_key)
    except UsageError as error:
        warn_once(runtime, str(error))
        return
    state = runtime.journal.state
    stored = state.memory if stored is None else runtime.journal.secrets.mask_all(updated((), stored, ()))
    added = tuple(statement for statement in stored if statement not in state.memory)
    removed = tuple(statement for statement in state.memory if statement not in stored)
    if added or removed:
        runtime.append(e.MemoryUpdated(added, removed, "workspace"))


async def change(runtime: Runtime, added: Sequence[Statement], removed: Sequence[Statement], by: Author) -> None:
    """Change the memory, in this session and in the copy that it shares."""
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
    """Add the turn's request and answer to the memory's history."""
    if turn := runtime.state.turn:
        request = one_line(turn.request, 200)
        response = one_line(turn.response, 200)
        text = f"{date.today().isoformat()}: Asked: {request} Answered: {response}"
        await change(runtime, [Statement("history", text)], [], "turn")


def memory_text(memory: Sequence[Statement], room_bytes: int) -> str:
    """List the memory block by block, as far as there is room."""
    blocks = {block: [statement for statement in memory if statement.block == block] for block in BLOCKS}
    shown = _newest_that_fit(blocks.values(), room_bytes)
    lines = []
    for block, statements in blocks.items():
        if not statements:
            continue
        items = [f"- {statement.text}" for statement in statements if statement in shown]
        left_out = len(statements) - len(items)
        lines.append(f"{block} ({left_out} older ones are left out):" if left_out else f"{block}:")
        lines += items
    return "\n".join(lines)


def _newest_that_fit(blocks: Iterable[list[Statement]], room_bytes: int) -> set[Statement]:
    """Take the newest statement of each block, then the next newest of each, and so on until the room is full."""
    ages = {statement: age for statements in blocks for age, statement in enumerate(reversed(statements))}
    fitting = set()
    for statement in sorted(ages, key=lambda statement: ages[statement]):
        room_bytes -= text_bytes(f"- {statement.text}\n")
        if room_bytes < 0:
            break
        fitting.add(statement)
    return fitting
