"""MemAct's memory: events in this session's ledger, and a copy on the shelf for the workspace's other sessions."""

from collections.abc import Sequence
from datetime import date
from typing import Literal

from wakeline.core import events as e
from wakeline.core.errors import UsageError
from wakeline.core.memory import BLOCKS, updated
from wakeline.core.text import one_line
from wakeline.core.tokens import text_bytes
from wakeline.core.values import Statement
from wakeline.engine.context.request_prefix import warn_once
from wakeline.engine.runtime import Runtime


def catch_up(runtime: Runtime) -> None:
    """With what other sessions have changed."""
    state = runtime.journal.state
    try:
        stored = runtime.journal.shelf.read(Statement, runtime.memory_key)
    except UsageError as error:
        return warn_once(runtime, str(error))
    stored = state.memory if stored is None else runtime.journal.secrets.mask_all(updated((), stored, ()))
    added = tuple(each for each in stored if each not in state.memory)
    removed = tuple(each for each in state.memory if each not in stored)
    if added or removed:
        runtime.append(e.MemoryUpdated(added, removed, "workspace"))
    return None


def change(
    runtime: Runtime, added: Sequence[Statement], removed: Sequence[Statement], by: Literal["model", "user", "turn"]
) -> None:
    """The shelf first: if a crash falls between the two, the next turn catches up with it."""
    state = runtime.journal.state
    event = runtime.journal.secrets.mask_all(e.MemoryUpdated(tuple(added), tuple(removed), by))
    try:
        runtime.journal.shelf.change(
            Statement,
            runtime.memory_key,
            lambda stored: updated(state.memory if stored is None else stored, event.added, event.removed),
        )
    except UsageError as error:
        warn_once(runtime, str(error))
    runtime.append(event)


def record_turn(runtime: Runtime) -> None:
    if turn := runtime.state.turn:
        text = (
            f"{date.today().isoformat()}: Asked: {one_line(turn.request, 200)} Answered: {one_line(turn.response, 200)}"
        )
        change(runtime, [Statement("history", text)], [], "turn")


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
