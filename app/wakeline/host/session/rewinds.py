"""Where a session can go back to and what that would do, for the commands and for a screen that shows it first."""

import asyncio
from dataclasses import dataclass, replace
from typing import assert_never

from wakeline.core import events as e
from wakeline.core.errors import UsageError
from wakeline.core.fuzzy import best_matches
from wakeline.core.state import Snapshot
from wakeline.core.text import one_line, revealed
from wakeline.core.timeline import Point, branch, last_unreversed, points
from wakeline.core.versions import is_worth_naming
from wakeline.engine.context import memact
from wakeline.engine.rewind.changes import FileDiff, diff_for
from wakeline.engine.rewind.plans import Plan, plan_load, plan_redo, plan_rewind
from wakeline.engine.rewind.restorations import Restoration
from wakeline.host.display.items import describe_call
from wakeline.host.front_end import FrontEnd
from wakeline.host.screens import LoadSnapshot, Redo, RewindTarget, RewindTo
from wakeline.host.session.session import Session

_MOST_DIFFS = 200


@dataclass(frozen=True, slots=True)
class Saved:
    session_id: str
    snapshot: Snapshot


@dataclass(frozen=True, slots=True)
class Shown:
    """What would happen to one path."""

    restoration: Restoration
    restored: FileDiff
    merged: FileDiff | None


async def all_points(session: Session) -> list[Point]:
    return await asyncio.to_thread(lambda: points(session.journal.records))


def describe(point: Point) -> str:
    event = point.record.event
    if isinstance(event, e.ConversationCleared):
        return "/clear"
    if isinstance(event, e.NodeStarted):
        return f"{event.place.label} {event.task}".strip()
    calls = event.calls if isinstance(event, e.ModelReplied) else ()
    return (
        point.message.text if point.message else "; ".join(describe_call(each.name, each.arguments) for each in calls)
    )


async def point_at(session: Session, seq: int) -> Point:
    if found := next((point for point in await all_points(session) if point.record.seq == seq), None):
        return found
    raise UsageError(f"Event {seq} is no message or step of this conversation.")


async def for_rewind(session: Session, seq: int) -> Plan:
    point = await point_at(session, seq)
    return await asyncio.to_thread(plan_rewind, session.runtime, point)


async def for_redo(session: Session, seq: int = 0) -> Plan:
    """Of the rewind or load with that seq, or of the latest that stands."""
    records = await asyncio.to_thread(lambda: list(session.journal.records))
    named = (each for each in records if each.seq == seq and isinstance(each.event, e.Rewound))
    if not (rewind := next(named, None) if seq else last_unreversed(records)):
        raise UsageError("There is no rewind to reverse.")
    return await asyncio.to_thread(plan_redo, session.runtime, rewind)


async def latest_if_rewind(session: Session) -> e.Record | None:
    """The rewind or load that stands, if no message has been sent since."""
    records = await asyncio.to_thread(lambda: branch(session.journal.records))
    sent = max((each.seq for each in records if isinstance(each.event, e.MessageSent)), default=0)
    return rewind if (rewind := last_unreversed(records)) and rewind.seq > sent else None


def cut_short(session: Session, front_end: FrontEnd) -> str:
    """Name the command whose going back was cut short, if giving it again should only finish that. Else give "".

    A script's process finishes it on opening the session, before it reads the command.
    """
    record = session.state.rewinding
    if not record and front_end.stays_open:
        return ""
    records, opened_with = session.journal.records, session.journal.opened_with
    if not record:
        last = records[-1].event if len(records) > opened_with else None
        finished = last.rewind if isinstance(last, e.RewindFinished) else 0
        record = next((each for each in records[:opened_with] if each.seq == finished), None)
    if not record or not isinstance(event := record.event, e.Rewound):
        return ""
    undoes_a_load = any(x.seq == event.reverses and getattr(x.event, "cause", "") == "load" for x in records)
    return "rewind" if undoes_a_load else event.cause


async def snapshots(session: Session) -> list[Saved]:
    """Of all this workspace's sessions, newest first."""
    own, others = session.id, await asyncio.to_thread(session.shared.store.sessions)
    found = [Saved(own, each) for each in session.state.snapshots]
    found += (
        Saved(summary.id, each)
        for summary in others
        if summary.workspace == session.state.workspace and summary.id != own
        for each in summary.snapshots
    )
    return sorted(found, key=lambda each: each.snapshot.time, reverse=True)


async def snapshot_named(session: Session, name: str) -> Saved:
    """By its name in any case, or by a part of only one."""
    known, wanted = await snapshots(session), name.casefold()
    exact = [each for each in known if each.snapshot.name.casefold() == wanted]
    partial = [each for each in known if wanted in each.snapshot.name.casefold()]
    if exact or len({each.snapshot.name for each in partial}) == 1:
        return (exact or partial)[0]
    near = [each.snapshot.name for each in partial or best_matches(name, known, lambda each: each.snapshot.name)]
    advice = f"Did you mean {' or '.join(near[:3])}?" if near else "/snapshot list shows them."
    raise UsageError(f"No snapshot is called {one_line(name)!r}. {advice}")


async def history_of(session: Session, saved: Saved) -> list[e.Record]:
    if saved.session_id == session.id:
        return await asyncio.to_thread(lambda: list(session.journal.records))
    return (await asyncio.to_thread(session.shared.store.read, saved.session_id)).records


async def for_load(session: Session, saved: Saved) -> Plan:
    memact.catch_up(session.runtime)
    history, now = await history_of(session, saved), await session.runtime.services.checkpoints.now()
    return await asyncio.to_thread(plan_load, session.runtime, saved.snapshot, now, history)


async def plan_for(session: Session, target: RewindTarget) -> Plan:
    match target:
        case RewindTo(seq):
            return await for_rewind(session, seq)
        case Redo(seq):
            return await for_redo(session, seq)
        case LoadSnapshot(name):
            return await for_load(session, await snapshot_named(session, name))
        case _:
            assert_never(target)


def show(session: Session, plan: Plan) -> list[Shown]:
    """Conflicts first. Call it from a thread."""

    def shown(at: int, each: Restoration) -> Shown:
        delta = each.delta
        saying = "is removed" if not delta.after else "goes back" if delta.before else "comes back"
        if at >= _MOST_DIFFS:
            return Shown(each, FileDiff(delta.shown, f"{revealed(delta.shown, inline=True)} {saying}."), None)
        where = session.journal, session.runtime.workspace
        merged = diff_for(replace(delta, after=each.merged), *where, "keeps your changes") if each.merged else None
        return Shown(each, diff_for(delta, *where, saying), merged)

    files = [each for each in plan.files if is_worth_naming(each.delta)] or list(plan.files)
    return [shown(at, each) for at, each in enumerate(sorted(files, key=lambda each: not each.conflict))]
