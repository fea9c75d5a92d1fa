"""/diff: what the agent has changed."""

import asyncio
from itertools import takewhile

from wakeline.core import events as e
from wakeline.core.errors import UsageError
from wakeline.core.file_changes import FileDiff
from wakeline.core.text import count, some_of
from wakeline.core.timeline import points
from wakeline.engine.rewind.changes import diffs_in, unrecorded_in
from wakeline.host.screens import ShowDiff
from wakeline.host.session.session import Session
from wakeline.host.slash.arguments import parse_number
from wakeline.host.slash.callers import ANYONE
from wakeline.host.slash.command import Command, Context, Result

_SPANS = {"turn": "The last turn", "session": "Everything so far"}


def find_changes(session: Session, span: str) -> tuple[list[FileDiff], str]:
    """Return the diffs, and a sentence on what they leave out. `span` is as for /diff. Call this from a thread."""
    records = list(session.journal.records)
    if span != "session":
        records = _records_of_turn(records, span)
    unrecorded = unrecorded_in(records)
    remark = f"Not recorded: {some_of(unrecorded)}" if unrecorded else ""
    return diffs_in(records, session.journal, session.runtime.workspace), remark


def _records_of_turn(records: list[e.Record], span: str) -> list[e.Record]:
    start = _start_of_turn([point.record.seq for point in points(records) if point.begins_turn], span)
    if start is None:
        return []
    later = (record for record in records if record.seq > start)
    return list(takewhile(lambda record: not isinstance(record.event, e.MessageSent), later))


def _start_of_turn(starts: list[int], span: str) -> int | None:
    """Return the seq at which a turn starts: the last, the one with that number, or the one at #SEQ."""
    if span in ("", "turn"):
        return starts[-1] if starts else None
    for seq in starts:
        if span == f"#{seq}":
            return seq
    if not span.isdecimal():
        raise UsageError("Use /diff, /diff session, or /diff N, where N counts your messages from 1.")
    number = parse_number(span)
    if number > len(starts):
        raise UsageError(f"This conversation has only {count(len(starts), 'turn')}.")
    return starts[number - 1]


async def diff(context: Context, text: str) -> Result:
    span = text.lower().removeprefix("--")
    diffs, remark = await asyncio.to_thread(find_changes, context.session, span)
    if diffs:
        parts = [*map(str, diffs), remark]
        return Result("\n\n".join(part for part in parts if part), screen=ShowDiff(span))
    if span == "session":
        report = "This session has changed no file."
    else:
        report = "That turn changed no file. /diff session shows all."
    return Result(f"{report}\n{remark}" if remark else report)


COMMANDS = (Command("diff", diff, "[turn|session|N]", "Show what the agent changed", callers=ANYONE, choices=_SPANS),)
