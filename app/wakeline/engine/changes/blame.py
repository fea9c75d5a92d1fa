"""Which step of which session wrote each line of a file. Where that is not sure, no step is named."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from wakeline.core import events as e
from wakeline.core.differences import differences
from wakeline.core.diffs import split_lines
from wakeline.core.file_changes import Author
from wakeline.core.values import Delta
from wakeline.core.versions import GitState, blob_of, is_git, kind
from wakeline.engine.changes.renames import find_renames
from wakeline.engine.rewind.changes import text_of
from wakeline.ledger.blobs import Blobs

# A ledger's other records say nothing about where a line came from.
STEP_EVENTS = (e.FilesChanged, e.RewindFinished, e.SessionForked)


class Origin(NamedTuple):
    session_id: str
    seq: int  # of the record of the change


Authors = list[Origin | None]  # There is one for each line.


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
    by_call: dict[str, Author] = {}
    by_origin = {}
    for record in records:
        match event := record.event:
            case e.MessageSent() | e.MessageDelivered() if not record.thread:
                request = event.text
            case e.ModelReplied():
                author = Author(session_id, record.seq, record.time, request=request, model=event.model)
                by_call |= {call.id: author for call in event.calls}
            case e.CallNested() if event.cell in by_call:
                by_call[event.call.id] = by_call[event.cell]
            case e.NodeCalled():
                by_call[event.call.id] = Author(session_id, record.seq, record.time, request=request, model="")
            case e.FilesChanged() if event.call_id in by_call:
                by_origin[Origin(session_id, record.seq)] = by_call[event.call_id]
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
    lineage = _Lineage(blobs)
    for revision in _revisions(path, version, steps, blobs):
        lineage.go_to(revision.before, author=None)
        author = None if revision.is_doubtful else revision.step.author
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
                before = delta.before
                if not before and (old_path := _renamed_in(step, path, blobs)):
                    path, before = old_path, step.changes[old_path].before
                newest_first.append(_Revision(step, before, delta.after, delta.doubtful))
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


class _Lineage:
    """A file's lines with their authors, as it goes from one version to the next."""

    def __init__(self, blobs: Blobs) -> None:
        self.authors: Authors = []
        self._blobs = blobs
        self._blob = ""
        self._lines: list[str] = []
        self._earlier: dict[str, Authors] = {}  # by blob
        self._removed: dict[str, set[Origin | None]] = {}  # The authors of the lines that have gone, by their text.

    def go_to(self, version: str, *, author: Origin | None, restores: bool = False) -> None:
        blob = blob_of(version)
        if blob == self._blob:
            return
        lines = split_lines(text_of(version, self._blobs) or "")
        authors = self._carried_over(lines, author, restores=restores)
        if blob in self._earlier and not author:  # It is exactly as it once was, by a rewind or by git.
            authors = self._earlier[blob]
        self._blob, self._lines, self.authors = blob, lines, authors
        self._earlier[blob] = authors

    def _carried_over(self, lines: list[str], author: Origin | None, *, restores: bool) -> Authors:
        changes = differences(_without_endings(self._lines), _without_endings(lines))
        for change in changes:
            for index in range(change.old_start, change.old_end):
                self._removed.setdefault(self._lines[index].strip(), set()).add(self.authors[index])
        authors: Authors = []
        position = 0
        for change in changes:
            authors += self.authors[position : change.old_start]
            added = lines[change.new_start : change.new_end]
            authors += [self._author_of_added(line, author, restores=restores) for line in added]
            position = change.old_end
        return authors + self.authors[position:]

    def _author_of_added(self, line: str, author: Origin | None, *, restores: bool) -> Origin | None:
        earlier_authors = self._removed.get(line.strip(), set())
        if restores:
            return next(iter(earlier_authors)) if len(earlier_authors) == 1 else None
        was_someone_elses = None in earlier_authors and any(map(str.isalnum, line))  # The step may only have moved it.
        return None if was_someone_elses else author


def _without_endings(lines: list[str]) -> list[str]:
    return [line.rstrip("\r\n") for line in lines]
