"""Which step of which session wrote each line of a file. Where that is not sure, no step is named."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from wakeline.core import events as e
from wakeline.core.file_changes import Author
from wakeline.core.values import Delta
from wakeline.core.versions import GitState, is_git, kind
from wakeline.engine.changes.lineage import Authors, Lineage, Origin
from wakeline.engine.changes.renames import find_renames
from wakeline.engine.rewind.changes import text_of
from wakeline.ledger.blobs import Blobs

# A ledger's other records say nothing about where a line came from.
STEP_EVENTS = (e.FilesChanged, e.RewindFinished, e.SessionForked)


@dataclass(frozen=True, slots=True)
class Step:
    """A call or a rewind changed some files."""

    time: str
    changes: dict[Path, Delta]
    author: Origin | None  # It is None for a rewind, and where git put the lines there.
    is_rewind: bool = False


class _Revision(NamedTuple):
    step: Step
    before: str
    after: str
    is_doubtful: bool
    path: Path  # as it was after the step


def steps_in(session_id: str, records: Sequence[e.Record], root: Path) -> list[Step]:
    """Return a session's own steps. Those that a fork copied are its parent's."""
    steps: list[Step] = []
    for record in records:
        match event := record.event:
            case e.SessionForked():
                steps = []
            case e.FilesChanged():
                origin = None if _is_gits_work(event.changes) else Origin(session_id, record.seq)
                steps.append(Step(record.time, _by_path(event.changes, root), origin))
            case e.RewindFinished():
                steps.append(Step(record.time, _by_path(event.changes, root), None, is_rewind=True))
    return steps


def authors_in(session_id: str, records: Sequence[e.Record]) -> dict[Origin, Author]:
    """Say who made each of a session's changes, and at whose request."""
    request = ""
    requests: dict[int, str] = {}  # This has the one that stood after each record.
    by_call: dict[str, Author] = {}
    by_origin = {}
    for record in records:
        match event := record.event:
            case e.MessageSent() | e.MessageDelivered() if not record.thread:
                request = event.text
            case e.Rewound() if event.to is not None:
                request = requests.get(event.to, "")
            case e.ModelReplied():
                author = Author(session_id, record.seq, record.time, request=request, model=event.model)
                by_call |= {call.id: author for call in event.calls}
            case e.CallNested() if event.cell in by_call:
                by_call[event.call.id] = by_call[event.cell]
            case e.NodeCalled():
                by_call[event.call.id] = Author(session_id, record.seq, record.time, request=request, model="")
            case e.FilesChanged() if event.call_id in by_call:
                by_origin[Origin(session_id, record.seq)] = by_call[event.call_id]
        requests[record.seq] = request
    return by_origin


def _by_path(changes: Sequence[Delta], root: Path) -> dict[Path, Delta]:
    return {root / delta.path: delta for delta in changes if "file" in (kind(delta.before), kind(delta.after))}


def _is_gits_work(changes: Sequence[Delta]) -> bool:
    """Tell whether the call moved to another commit or used the stash, so that its lines may be anybody's."""
    for delta in changes:
        if is_git(delta.path):
            before, after = GitState.of(delta.before), GitState.of(delta.after)
            if (before.commit, before.stash_count) != (after.commit, after.stash_count):
                return True
    return False


def blame(path: Path, text: str, steps: Sequence[Step], stored: Blobs) -> Authors:
    """Return the author of each line of a file's present text. The steps are in the order of their times."""
    blobs = _Overlay(stored)
    version = f"file 644 {blobs.put(text.encode(errors='surrogateescape'))}"
    lineage = Lineage(blobs)
    for revision in _revisions(path, version, steps, blobs):
        lineage.go_to(revision.before, author=None)
        is_unknown = revision.is_doubtful or text_of(revision.before, blobs) is None
        author = None if is_unknown else revision.step.author
        if author:
            lineage.disown(_taken_from_other_files(revision, blobs))
        lineage.go_to(revision.after, author=author, restores=revision.step.is_rewind)
    lineage.go_to(version, author=None)
    return lineage.authors


def _revisions(path: Path, version: str, steps: Sequence[Step], blobs: Blobs) -> list[_Revision]:
    """Return the recorded changes to a file, oldest first, under each of the names that it has had."""
    newest_first = []
    followed = {path}
    end = len(steps)  # Only the steps before this one are still to be looked at.
    while True:
        for index in reversed(range(end)):
            step = steps[index]
            if delta := step.changes.get(path):
                before, new_path = delta.before, path
                if not before and (old_path := _renamed_in(step, path, blobs)):
                    path, before = old_path, step.changes[old_path].before
                newest_first.append(_Revision(step, before, delta.after, delta.doubtful, new_path))
                version, end = before, index
        # Someone else may have renamed it. Then the last that we know of the old name is a file that is gone.
        vanished = {old: last for old, last in _last_versions(steps[:end]).items() if old not in followed}
        candidates = {str(old): last for old, last in vanished.items() if last and not os.path.lexists(old)}
        old_name = find_renames(candidates, {str(path): version}, blobs).get(str(path)) if version else None
        if not old_name:
            return newest_first[::-1]
        path = Path(old_name)
        followed.add(path)


def _renamed_in(step: Step, path: Path, blobs: Blobs) -> Path | None:
    deleted = {str(other): delta.before for other, delta in step.changes.items() if not delta.after}
    created = {str(other): delta.after for other, delta in step.changes.items() if not delta.before}
    old_name = find_renames(deleted, created, blobs).get(str(path))
    return Path(old_name) if old_name else None


def _taken_from_other_files(revision: _Revision, blobs: Blobs) -> set[str]:
    """Return the lines that the same step took out of other files. It may only have moved them here."""

    def lines_of(version: str) -> set[str]:
        return set(map(str.strip, (text_of(version, blobs) or "").split("\n")))

    others = (delta for path, delta in revision.step.changes.items() if path != revision.path)
    taken = {line for delta in others for line in lines_of(delta.before) - lines_of(delta.after)}
    return taken - lines_of(revision.before)


def _last_versions(steps: Sequence[Step]) -> dict[Path, str]:
    return {path: delta.after for step in steps for path, delta in step.changes.items()}


class _Overlay(Blobs):
    """The stored blobs, with more that stay in memory. Asking about a file must not keep a copy of it."""

    def __init__(self, stored: Blobs) -> None:
        super().__init__(None)
        self._stored = stored

    def get(self, digest: str) -> bytes | None:
        data = super().get(digest)
        return self._stored.get(digest) if data is None else data
