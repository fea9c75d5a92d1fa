"""Reading a ledger that rewinds have branched. A rewind removes no record, so abandoned ones lie among the rest."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from wakeline.core import events as e
from wakeline.core.state import SHELL_THREAD
from wakeline.core.values import Delta
from wakeline.core.versions import can_be_reversed


@dataclass(frozen=True, slots=True)
class Point:
    """The session can go back to just before this record: a message, a step of an agent or a flow, or a /clear."""

    record: e.Record
    turn: int  # This is counted from 1.

    @property
    def message(self) -> e.MessageSent | e.MessageDelivered | None:
        event = self.record.event
        return event if isinstance(event, e.MessageSent | e.MessageDelivered) else None

    @property
    def begins_turn(self) -> bool:
        return isinstance(self.record.event, e.MessageSent)


class _ChangeSet(NamedTuple):
    changes: tuple[Delta, ...]
    rewind: int = 0  # The seq of the rewind that made them, or 0 if a call did.
    reverses: int = 0  # The seq of the rewind that they undo, or 0.


class _Change(NamedTuple):
    delta: Delta
    rewind: int  # The seq of the rewind that made it, or 0 if a call did.


def branch(records: Sequence[e.Record]) -> list[e.Record]:
    """Return the records that lead to the conversation as it stands, without those that rewinds abandoned."""
    newest_first = []
    last_seq = float("inf")
    for record in reversed(records):
        if record.seq <= last_seq:
            newest_first.append(record)
            if isinstance(record.event, e.Rewound) and record.event.to is not None:
                last_seq = record.event.to
    return newest_first[::-1]


def branch_to_show(records: Sequence[e.Record]) -> list[e.Record]:
    """Return the branch, with the results of `!commands` that still ran beside the turn where a rewind cut it."""
    standing = branch(records)
    events = [record.event for record in standing if record.thread == SHELL_THREAD]
    typed = {event.call.id for event in events if isinstance(event, e.CommandTyped)}
    unfinished = typed - {event.call_id for event in events if isinstance(event, e.CallFinished)}
    for record in records:
        if isinstance(record.event, e.CallFinished) and record.event.call_id in unfinished:
            standing.append(record)
    return sorted(standing, key=lambda record: record.seq)


def points(records: Sequence[e.Record]) -> list[Point]:
    """Return every point that the session can go back to, oldest first."""
    rewind_points = []
    turn = 0
    for record in branch(records):
        if isinstance(record.event, e.MessageSent):
            turn += 1
        if _is_point(record):
            rewind_points.append(Point(record, turn))
    return rewind_points


def _is_point(record: e.Record) -> bool:
    if isinstance(record.event, e.ModelReplied):
        return bool(record.event.calls) and not record.thread
    return isinstance(record.event, e.MessageSent | e.MessageDelivered | e.NodeStarted | e.ConversationCleared)


def last_unreversed(records: Iterable[e.Record]) -> e.Record | None:
    """Return the record of the rewind or load that /redo would reverse."""
    standing: dict[int, e.Record] = {}
    for record in records:
        if isinstance(event := record.event, e.Rewound):
            if event.reverses:
                standing.pop(event.reverses, None)
            else:
                standing[record.seq] = record
    return next(reversed(standing.values()), None)


def _change_sets(records: Iterable[e.Record]) -> Iterator[_ChangeSet]:
    """Yield the changes of each call and each rewind.

    The redo of a rewind from before these records is left out, since it may have brought back the user's own work.
    """
    rewinds = set()
    for record in records:
        event = record.event
        if isinstance(event, e.FilesChanged):
            yield _ChangeSet(event.changes)
        elif isinstance(event, e.RewindFinished):
            rewinds.add(event.rewind)
            if not event.reverses or event.reverses in rewinds:
                yield _ChangeSet(event.changes, event.rewind, event.reverses)


def trails(records: Iterable[e.Record]) -> dict[str, list[Delta]]:
    """Return each path's trail: the changes that these records made to it and left standing, oldest first.

    Changes that follow on from each other are joined, so wherever a path has two, someone else came between them
    or may have. What lies in something that was moved goes by the path that it had before.
    """
    origins: dict[str, str] = {}  # For each thing that has been moved, this maps where it is to where it first was.
    by_path: dict[str, list[_Change]] = {}
    for changes, rewind, reverses in _change_sets(records):
        origins |= {delta.moved_to: origins.pop(delta.path, delta.path) for delta in changes if delta.moved_to}
        for delta in filter(can_be_reversed, changes):
            if origins:
                delta = replace(delta, path=relocated(delta.path, origins))
            earlier = by_path.setdefault(delta.path, [])
            undone = _undone_by_redo(delta, earlier, reverses) if reverses else None
            if undone:
                earlier.remove(undone)  # The rewind and its redo cancel out.
            else:
                earlier.append(_Change(delta, rewind))
    joined = {path: _joined(_left_standing(made)) for path, made in by_path.items()}
    return {path: trail for path, trail in joined.items() if trail}


def trails_by_present_path(records: Sequence[e.Record]) -> dict[str, list[Delta]]:
    """Return the same trails, with what lies in something that was moved under the path that it has now."""
    places_now = {delta.path: delta.moved_to for delta in moves(records)}
    return {relocated(path, places_now): trail for path, trail in trails(records).items()}


def _undone_by_redo(redo: Delta, earlier: list[_Change], rewind: int) -> _Change | None:
    """Find the change of that rewind which a redo exactly reverses."""
    for change in earlier:
        if change.rewind == rewind and change.delta.after == redo.before and change.delta.before == redo.after:
            return change
    return None


def moves(records: Iterable[e.Record]) -> list[Delta]:
    """Return the unrecorded things that these records moved, each from where it first was to where it is now."""
    by_inode: dict[int, Delta] = {}
    for change_set in _change_sets(records):
        for delta in change_set.changes:
            if delta.moved_to:
                first = by_inode.get(delta.inode, delta)
                by_inode[delta.inode] = replace(_with_doubt(first, delta), moved_to=delta.moved_to)
    return [delta for delta in by_inode.values() if delta.path != delta.moved_to]


def relocated(path: str, places: Mapping[str, str]) -> str:
    """Return the path that this one becomes when each key of `places` moves to its value."""
    place = path
    while place and place not in places:
        place = place.rpartition("/")[0]
    return places[place] + path.removeprefix(place) if place else path


def _with_doubt(delta: Delta, other: Delta) -> Delta:
    return replace(delta, doubtful=delta.doubtful or other.doubtful, doubt=delta.doubt or other.doubt)


def _left_standing(changes: list[_Change]) -> list[Delta]:
    """Leave out each rewind that brought back an earlier version, with all the changes since that version."""
    standing: list[Delta] = []
    for delta, rewind in changes:
        undone = []
        if rewind:
            undone = [index for index, earlier in enumerate(standing) if earlier.before == delta.after]
        if undone:
            del standing[undone[-1] :]
        else:
            standing.append(delta)
    return standing


def _joined(standing: list[Delta]) -> list[Delta]:
    """Join each change to the one that it follows on from, unless only one of the two is doubtful."""
    trail: list[Delta] = []
    for delta in standing:
        if trail and trail[-1].after == delta.before and trail[-1].doubtful == delta.doubtful:
            earlier = trail.pop()
            delta = _with_doubt(replace(delta, before=earlier.before, lines=()), earlier)
        if delta.before != delta.after:
            trail.append(delta)
    return trail
