"""Where a session can go back to and what that would do, for the commands and for a screen that shows it first."""

import asyncio
from dataclasses import dataclass, replace
from typing import assert_never

from wakeline.core import events as e
from wakeline.core.errors import UsageError
from wakeline.core.file_changes import FileDiff
from wakeline.core.fuzzy import best_matches
from wakeline.core.state import Snapshot
from wakeline.core.text import one_line, revealed
from wakeline.core.timeline import Point, branch, last_unreversed, points
from wakeline.core.values import Delta
from wakeline.core.versions import is_worth_naming
from wakeline.engine.context import memact
from wakeline.engine.rewind.changes import diff_for
from wakeline.engine.rewind.plans import Plan, plan_load, plan_redo, plan_rewind
from wakeline.engine.rewind.restorations import Restoration
from wakeline.host.display.items import describe_call
from wakeline.host.front_end import FrontEnd
from wakeline.host.screens import LoadSnapshot, Redo, RewindTarget, RewindTo
from wakeline.host.session.session import Session

_MOST_DIFFS = 200
_MOST_NAMES_SUGGESTED = 3


@dataclass(frozen=True, slots=True)
class SavedSnapshot:
    session_id: str
    snapshot: Snapshot


@dataclass(frozen=True, slots=True)
class FilePreview:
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
    if point.message:
        return point.message.text
    if isinstance(event, e.ModelReplied):
        return "; ".join(describe_call(call.name, call.arguments) for call in event.calls)
    return ""


def is_load(record: e.Record) -> bool:
    """Tell whether the record is of a snapshot being loaded."""
    return isinstance(record.event, e.Rewound) and record.event.cause == "load"


async def point_at(session: Session, seq: int) -> Point:
    for point in await all_points(session):
        if point.record.seq == seq:
            return point
    raise UsageError(f"Event {seq} is no message or step of this conversation.")


async def for_rewind(session: Session, seq: int) -> Plan:
    point = await point_at(session, seq)
    return await asyncio.to_thread(plan_rewind, session.runtime, point)


async def for_redo(session: Session, seq: int = 0) -> Plan:
    """Plan to reverse the rewind or load with that seq, or else the latest that has not been reversed."""
    records = list(session.journal.records)
    rewind = _record_at(records, seq) if seq else last_unreversed(records)
    if not rewind or not isinstance(rewind.event, e.Rewound):
        raise UsageError("There is no rewind to reverse.")
    return await asyncio.to_thread(plan_redo, session.runtime, rewind)


def _record_at(records: list[e.Record], seq: int) -> e.Record | None:
    return next((record for record in records if record.seq == seq), None)


async def latest_if_rewind(session: Session) -> e.Record | None:
    """Return the latest rewind or load that has not been reversed, if no message has been sent since."""
    records = await asyncio.to_thread(lambda: branch(session.journal.records))
    last_message_seq = max((record.seq for record in records if isinstance(record.event, e.MessageSent)), default=0)
    rewind = last_unreversed(records)
    return rewind if rewind and rewind.seq > last_message_seq else None


def command_cut_short(session: Session, front_end: FrontEnd) -> str:
    """Name the command whose going back was cut short, if giving it again should only finish that. Else return ""."""
    record = session.state.rewinding
    if not record and not front_end.stays_open:  # A script's process finishes it before it reads the command.
        record = _rewind_finished_on_opening(session)
    if not record or not isinstance(record.event, e.Rewound):
        return ""
    reversed_record = _record_at(session.journal.records, record.event.reverses)
    if reversed_record and is_load(reversed_record):  # It is /rewind that takes a load back.
        return "rewind"
    return record.event.cause


def _rewind_finished_on_opening(session: Session) -> e.Record | None:
    """Return the rewind that an earlier process began, if finishing it is the last thing that this one has done."""
    records = session.journal.records
    opened_with = session.journal.opened_with
    if len(records) > opened_with and isinstance(records[-1].event, e.RewindFinished):
        return _record_at(records[:opened_with], records[-1].event.rewind)
    return None


async def snapshots(session: Session) -> list[SavedSnapshot]:
    """Return the snapshots of all this workspace's sessions, newest first."""
    summaries = await asyncio.to_thread(session.shared.store.sessions)
    all_saved = [SavedSnapshot(session.id, snapshot) for snapshot in session.state.snapshots]
    for summary in summaries:
        if summary.workspace == session.state.workspace and summary.id != session.id:
            all_saved += [SavedSnapshot(summary.id, snapshot) for snapshot in summary.snapshots]
    return sorted(all_saved, key=lambda saved: saved.snapshot.time, reverse=True)


async def snapshot_named(session: Session, name: str) -> SavedSnapshot:
    """Find a snapshot by its name in any case, or by a part that only one name has."""
    known = await snapshots(session)
    wanted = name.casefold()
    for saved in known:
        if saved.snapshot.name.casefold() == wanted:
            return saved
    containing = [saved for saved in known if wanted in saved.snapshot.name.casefold()]
    if len({saved.snapshot.name for saved in containing}) == 1:
        return containing[0]
    similar = containing or best_matches(name, known, lambda saved: saved.snapshot.name)
    names = [saved.snapshot.name for saved in similar[:_MOST_NAMES_SUGGESTED]]
    advice = f"Did you mean {' or '.join(names)}?" if names else "/snapshot list shows them."
    raise UsageError(f"No snapshot is called {one_line(name)!r}. {advice}")


async def history_of(session: Session, saved: SavedSnapshot) -> list[e.Record]:
    if saved.session_id == session.id:
        return list(session.journal.records)
    return (await asyncio.to_thread(session.shared.store.read, saved.session_id)).records


async def for_load(session: Session, saved: SavedSnapshot) -> Plan:
    await memact.catch_up(session.runtime)
    history = await history_of(session, saved)
    now = await session.runtime.services.checkpoints.now()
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


def preview_files(session: Session, plan: Plan) -> list[FilePreview]:
    """Show what the plan would do to each file, conflicts first. Call this from a thread."""
    files = [file for file in plan.files if is_worth_naming(file.delta)] or list(plan.files)
    files.sort(key=lambda file: not file.conflict)
    with_diffs = [_preview_with_diff(session, file) for file in files[:_MOST_DIFFS]]
    return with_diffs + [_preview_without_diff(file) for file in files[_MOST_DIFFS:]]


def _preview_with_diff(session: Session, file: Restoration) -> FilePreview:
    journal = session.journal
    workspace = session.runtime.workspace
    merged = None
    if file.merged:
        merged = diff_for(replace(file.delta, after=file.merged), journal, workspace, "keeps your changes")
    return FilePreview(file, diff_for(file.delta, journal, workspace, _what_happens(file.delta)), merged)


def _preview_without_diff(file: Restoration) -> FilePreview:
    name = file.delta.shown
    sentence = f"{revealed(name, inline=True)} {_what_happens(file.delta)}."
    return FilePreview(file, FileDiff(name, sentence), merged=None)


def _what_happens(delta: Delta) -> str:
    if not delta.after:
        return "is removed"
    return "goes back" if delta.before else "comes back"
