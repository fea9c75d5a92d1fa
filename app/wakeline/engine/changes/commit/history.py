"""What a session's ledger says about one path, when it is set against the last commit."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from wakeline.core import events as e
from wakeline.core.diffs import split_lines
from wakeline.core.timeline import trails
from wakeline.core.values import Delta
from wakeline.core.versions import blob_of, can_be_reversed, is_of_a_file, kind, mode_of
from wakeline.engine.changes.commit.transplant import parts_for
from wakeline.engine.changes.standing import edited_text
from wakeline.engine.rewind.changes import as_text, text_of
from wakeline.ledger.blobs import Blobs


def records_by_path(records: Iterable[e.Record]) -> dict[str, list[e.Record]]:
    """Return the records that changed each file, each cut down to that one change."""
    by_path: dict[str, list[e.Record]] = {}
    for record in records:
        if isinstance(event := record.event, e.FilesChanged | e.RewindFinished):
            for delta in event.changes:
                if is_of_a_file(delta) and can_be_reversed(delta):
                    by_path.setdefault(delta.path, []).append(replace(record, event=replace(event, changes=(delta,))))
    return by_path


def _delta_of(record: e.Record) -> Delta:
    assert isinstance(record.event, e.FilesChanged | e.RewindFinished)
    return record.event.changes[0]


def uncommitted_trail(records: list[e.Record], committed: bytes | None, blobs: Blobs) -> list[Delta]:
    """Return one path's trail since the commit that HEAD has of it, whoever made that.

    Otherwise the agent's own committed lines would look like the user's, once it changed them again.
    """
    return _trail_of(records[_count_committed(records, committed, blobs) :])


def _trail_of(records: list[e.Record]) -> list[Delta]:
    return next(iter(trails(records).values()), [])


def _count_committed(records: list[e.Record], committed: bytes | None, blobs: Blobs) -> int:
    def is_committed(version: str) -> bool:
        return blobs.get(blob_of(version)) == committed if blob_of(version) else committed is None

    text = as_text(committed)
    for index in reversed(range(len(records))):
        delta = _delta_of(records[index])
        if _changes_mode(delta):  # Only the change's plan looks at modes.
            continue
        if is_committed(delta.after):
            return index + 1
        if is_committed(delta.before):
            return _first_of_mode_changes_before(records, index)
        if text is not None and _holds(text, [delta], blobs) and _holds(text, _trail_of(records[: index + 1]), blobs):
            return index + 1
    return 0


def _changes_mode(delta: Delta) -> bool:
    return kind(delta.before) == kind(delta.after) == "file" and mode_of(delta.before) != mode_of(delta.after)


def _first_of_mode_changes_before(records: list[e.Record], index: int) -> int:
    while index and blob_of(_delta_of(records[index - 1]).before) == blob_of(_delta_of(records[index]).before):
        index -= 1
    return index


def _holds(committed: str, trail: list[Delta], blobs: Blobs) -> bool:
    """Tell whether a text has all of a trail's edits."""
    if not trail or not trail[-1].after:
        return False
    edited = edited_text(trail, [], blobs)
    return edited is not None and not parts_for(edited, split_lines(committed))


def displaced_lines(records: Sequence[e.Record], committed: bytes | None, blobs: Blobs) -> set[str]:
    """Return the uncommitted lines of someone else's that the session took out of a file, without their indentation.

    Where the agent has moved one, or a rewind has brought it back, it looks like a line of the agent's.
    """
    written: set[str] = set()
    displaced: set[str] = set()
    for delta in map(_delta_of, records):
        before, after = _bare_lines(text_of(delta.before, blobs)), _bare_lines(text_of(delta.after, blobs))
        displaced |= before - after - written
        written |= after - before - displaced
    return displaced - _bare_lines(as_text(committed))


def _bare_lines(text: str | None) -> set[str]:
    """Return the lines that say something. A bracket by itself is nobody's."""
    return {line.strip() for line in split_lines(text or "") if any(map(str.isalnum, line))}
