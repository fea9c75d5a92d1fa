"""What a session's ledger says about one path, when it is set against the last commit."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

from wakeline.core import events as e
from wakeline.core.diffs import split_lines
from wakeline.core.timeline import trails
from wakeline.core.values import Delta
from wakeline.core.versions import GitState, blob_of, can_be_reversed, is_git, is_of_a_file, kind, mode_of
from wakeline.engine.changes.commit.authorship import count_lines
from wakeline.engine.changes.commit.transplant import parts_for
from wakeline.engine.changes.standing import edited_text
from wakeline.engine.rewind.changes import as_text, text_of
from wakeline.ledger.blobs import Blobs

_FROM_STASH = "it came out of git's stash"


def records_by_path(records: Iterable[e.Record]) -> dict[str, list[e.Record]]:
    """Return the records that changed each file, each cut down to that one change.

    Stashing a file and bringing it back as it was counts as no change, or the user's edits to it would be the agent's.
    """
    by_path: dict[str, list[e.Record]] = {}
    stashed_at: dict[tuple[str, str, str], int] = {}  # by the path, and the versions of the change that would undo it
    for record in records:
        if not isinstance(event := record.event, e.FilesChanged | e.RewindFinished):
            continue
        stashes_added = _stashes_added(event.changes)
        for delta in filter(can_be_reversed, filter(is_of_a_file, event.changes)):
            earlier = by_path.setdefault(delta.path, [])
            if (index := stashed_at.pop((delta.path, delta.before, delta.after), None)) is not None:
                del earlier[index:]
                continue
            if stashes_added > 0:
                stashed_at[delta.path, delta.after, delta.before] = len(earlier)
            elif stashes_added < 0:
                delta = replace(delta, doubtful=True, doubt=_FROM_STASH)
            earlier.append(_with_delta(record, delta))
    return {path: changes for path, changes in by_path.items() if changes}


def _stashes_added(changes: Iterable[Delta]) -> int:
    of_git = (delta for delta in changes if is_git(delta.path))
    return sum(GitState.of(delta.after).stash_count - GitState.of(delta.before).stash_count for delta in of_git)


def with_committed_renames(
    by_path: dict[str, list[e.Record]], is_in_head: Callable[[str], bool]
) -> dict[str, list[e.Record]]:
    """Where HEAD has a file under its new name, let the records of its old name stand in place of its creation.

    Otherwise all of the file would look like one edit of the agent's, with the user's uncommitted lines in it.
    """
    before_deletion = {
        (records[-1].seq, delta_of(records[-1]).before): records[:-1]
        for path, records in by_path.items()
        if not delta_of(records[-1]).after and not is_in_head(path)
    }
    followed = dict(by_path)
    for path, (first, *later) in by_path.items():
        earlier = before_deletion.get((first.seq, delta_of(first).after))
        if earlier is not None and not delta_of(first).before and is_in_head(path):
            followed[path] = [*(_with_delta(old, replace(delta_of(old), path=path)) for old in earlier), *later]
    return {path: records for path, records in followed.items() if records}


def version_last_found(records: Sequence[e.Record]) -> str:
    """Return what the path held when the agent last came to it, or else what the agent made there."""
    delta = delta_of(records[-1])
    return delta.before or delta.after


def delta_of(record: e.Record) -> Delta:
    assert isinstance(record.event, e.FilesChanged | e.RewindFinished)
    return record.event.changes[0]


def _with_delta(record: e.Record, delta: Delta) -> e.Record:
    assert isinstance(record.event, e.FilesChanged | e.RewindFinished)
    return replace(record, event=replace(record.event, changes=(delta,)))


def uncommitted_trail(records: list[e.Record], committed: bytes | None, blobs: Blobs) -> list[Delta]:
    """Return one path's trail since the commit that HEAD has of it, whoever made that.

    Otherwise the agent's own committed lines would look like the user's, once it changed them again.
    """
    whole = _trail_of(records)
    if whole and _is_version_of(committed, whole[0].before, blobs):
        return whole
    return _trail_of(records[_count_committed(records, committed, blobs) :])


def _trail_of(records: list[e.Record]) -> list[Delta]:
    return next(iter(trails(records).values()), [])


def _is_version_of(contents: bytes | None, version: str, blobs: Blobs) -> bool:
    return blobs.get(blob_of(version)) == contents if blob_of(version) else contents is None


def _count_committed(records: list[e.Record], committed: bytes | None, blobs: Blobs) -> int:
    def has_added_lines(delta: Delta) -> bool:
        """Rule out most of the changes that are not committed, far sooner than following their edits would."""
        added = count_lines(text_of(delta.after, blobs)).keys() - count_lines(text_of(delta.before, blobs)).keys()
        return added <= lines.keys()

    text = as_text(committed)
    lines = count_lines(text)
    for index in reversed(range(len(records))):
        delta = delta_of(records[index])
        if _changes_mode(delta):  # Only the change's plan looks at modes.
            continue
        if _is_version_of(committed, delta.after, blobs):
            return index + 1
        if _is_version_of(committed, delta.before, blobs):
            return _first_of_mode_changes_before(records, index)
        if text is None or not has_added_lines(delta):
            continue
        if _holds(text, [delta], blobs) and _holds(text, _trail_of(records[: index + 1]), blobs):
            return index + 1
    return 0


def _changes_mode(delta: Delta) -> bool:
    return kind(delta.before) == kind(delta.after) == "file" and mode_of(delta.before) != mode_of(delta.after)


def _first_of_mode_changes_before(records: list[e.Record], index: int) -> int:
    while index and blob_of(delta_of(records[index - 1]).before) == blob_of(delta_of(records[index]).before):
        index -= 1
    return index


def _holds(committed: str, trail: list[Delta], blobs: Blobs) -> bool:
    """Tell whether a text has all of a trail's edits."""
    if not trail or not trail[-1].after:
        return False
    edited = edited_text(trail, [], blobs)
    return edited is not None and not parts_for(edited, split_lines(committed))
