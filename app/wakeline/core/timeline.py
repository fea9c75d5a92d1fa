"""Finding one's way in a ledger that rewinds have branched. Nothing is ever taken out of it."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from wakeline.core import events as e
from wakeline.core.values import Delta
from wakeline.core.versions import can_be_reversed


@dataclass(frozen=True, slots=True)
class Point:
    """A record to before which the session can go back: a message, a step of an agent or a flow, or a /clear."""

    record: e.Record
    turn: int  # counted from 1

    @property
    def message(self) -> e.MessageSent | e.MessageDelivered | None:
        return event if isinstance(event := self.record.event, e.MessageSent | e.MessageDelivered) else None

    @property
    def begins_turn(self) -> bool:
        return isinstance(self.record.event, e.MessageSent)


def branch(records: Sequence[e.Record]) -> list[e.Record]:
    """Those that lead to the conversation as it stands."""
    found, last = [], float("inf")
    for record in reversed(records):
        if record.seq <= last:
            found.append(record)
            if isinstance(record.event, e.Rewound) and record.event.to is not None:
                last = record.event.to
    return found[::-1]


def points(records: Sequence[e.Record]) -> list[Point]:
    found, turn = [], 0
    for record in branch(records):
        event = record.event
        turn += isinstance(event, e.MessageSent)
        is_step = isinstance(event, e.ModelReplied) and event.calls and not record.thread
        is_step = is_step or isinstance(event, e.NodeStarted)
        if is_step or isinstance(event, e.MessageSent | e.MessageDelivered | e.ConversationCleared):
            found.append(Point(record, turn))
    return found


def last_unreversed(records: Iterable[e.Record]) -> e.Record | None:
    """The rewind or load that /redo would reverse."""
    standing: dict[int, e.Record] = {}
    for record in records:
        if isinstance(event := record.event, e.Rewound):
            if event.reverses:
                standing.pop(event.reverses, None)
            else:
                standing[record.seq] = record
    return next(reversed(standing.values()), None)


def _changes(records: Iterable[e.Record]) -> Iterator[tuple[int, int, tuple[Delta, ...]]]:
    """Give each set of changes, with the seq of the rewind that made it and of the one that that reverses, or 0.

    The redo of an earlier rewind is left out, since it may have brought back the user's own work.
    """
    rewinds = {0}
    for event in (record.event for record in records):
        if isinstance(event, e.FilesChanged):
            yield 0, 0, event.changes
        elif isinstance(event, e.RewindFinished):
            rewinds.add(event.rewind)
            if event.reverses in rewinds:
                yield event.rewind, event.reverses, event.changes


def trails(records: Iterable[e.Record]) -> dict[str, list[Delta]]:
    """For each path, give the changes that these records made and left standing, oldest first.

    Changes that follow on from each other are joined, so wherever a path has two, someone else came between them
    or may have. What lies in something that was moved goes by the path that it had before.
    """
    origins: dict[str, str] = {}  # of the things that have been moved, by where they are
    steps: dict[str, list[tuple[int, Delta]]] = {}  # each with the seq of the rewind that made it, or 0
    for rewind, reverses, changes in _changes(records):
        origins |= {delta.moved_to: origins.pop(delta.path, delta.path) for delta in changes if delta.moved_to}
        for delta in filter(can_be_reversed, changes):
            if origins:
                delta = replace(delta, path=relocated(delta.path, origins))
            made = steps.setdefault(delta.path, [])
            undone = [
                (seq, each)
                for seq, each in (made if reverses else ())
                if (seq, each.after, each.before) == (reverses, delta.before, delta.after)
            ]
            if undone:
                made.remove(undone[0])  # The two are as if they had never been.
            else:
                made.append((rewind, delta))
    return {path: trail for path, made in steps.items() if (trail := _joined(made))}


def moves(records: Iterable[e.Record]) -> list[Delta]:
    """Give the unrecorded things that these records moved, each from where it first was to where it is now."""
    by_inode: dict[int, Delta] = {}
    for _, _, changes in _changes(records):
        for delta in (each for each in changes if each.moved_to):
            first = by_inode.get(delta.inode, delta)
            by_inode[delta.inode] = replace(_with_doubt(first, delta), moved_to=delta.moved_to)
    return [delta for delta in by_inode.values() if delta.path != delta.moved_to]


def relocated(path: str, places: Mapping[str, str]) -> str:
    """Give the path that this one becomes when each key of `places` moves to its value."""
    place = path
    while place and place not in places:
        place = place.rpartition("/")[0]
    return places[place] + path.removeprefix(place) if place else path


def _with_doubt(delta: Delta, other: Delta) -> Delta:
    return replace(delta, doubtful=delta.doubtful or other.doubtful, doubt=delta.doubt or other.doubt)


def _joined(steps: list[tuple[int, Delta]]) -> list[Delta]:
    standing: list[Delta] = []
    for rewind, delta in steps:
        undone = [at for at, earlier in enumerate(standing) if earlier.before == delta.after] if rewind else []
        standing[undone[-1] if undone else len(standing) :] = [] if undone else [delta]
    trail: list[Delta] = []
    for delta in standing:
        if trail and (trail[-1].after, trail[-1].doubtful) == (delta.before, delta.doubtful):
            earlier = trail.pop()
            delta = _with_doubt(replace(delta, before=earlier.before, lines=()), earlier)
        if delta.before != delta.after:
            trail.append(delta)
    return trail
