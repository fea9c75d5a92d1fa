"""MemAct's memory: statements in blocks, each block of a bounded size."""

from collections.abc import Iterable

from wakeline.core.values import Statement

# Each block, with the most statements that it holds and what they are for.
BLOCKS = {
    "relationships": (40, "who the user is, and how they like to work"),
    "current_tasks": (8, "work that is under way"),
    "current_context": (60, "facts about the project"),
    "critical_insights": (60, "lessons that must not be learnt twice"),
    "references": (80, "files, commands and links"),
    "history": (200, "what was done; only ever added to"),
}
LONGEST_STATEMENT = 500  # characters


def updated(
    memory: tuple[Statement, ...], added: Iterable[Statement], removed: Iterable[Statement]
) -> tuple[Statement, ...]:
    """Return the memory after a change, oldest first. A block that is full loses its oldest statements."""
    gone = set(removed)
    room = {block: most for block, (most, _) in BLOCKS.items()}
    remaining = [statement for statement in memory if statement not in gone]
    without_repeats = dict.fromkeys([*remaining, *added])
    kept = []
    for statement in reversed(without_repeats):
        if room.get(statement.block):
            room[statement.block] -= 1
            kept.append(statement)
    return tuple(reversed(kept))
