"""Finding what a session has to commit, and which of it the user must decide on. This runs git."""

import os
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import PurePath
from typing import NamedTuple

from wakeline.core import events as e
from wakeline.core.diffs import split_lines
from wakeline.core.timeline import moves
from wakeline.core.versions import blob_of, is_kept, is_of_a_file, kind, mode_of
from wakeline.engine.changes.commit import history
from wakeline.engine.changes.commit.authorship import Authorship, authorship_of, bare_lines
from wakeline.engine.changes.commit.repository import EXECUTABLE_MODE, FILE_MODE, LINK_MODE, Entry, Repository
from wakeline.engine.changes.commit.transplant import Part, parts_for
from wakeline.engine.changes.standing import FileChange, standing_changes
from wakeline.engine.rewind.changes import as_text, describe_unrecorded, lost_in
from wakeline.engine.runtime import Runtime

_OVERLAPS = "changes of yours lie in the same lines"
_DISPLACED = "it holds lines that the agent did not write"
_CHANGED_TOO = "you changed the file too"
_UNTRACKED = "the rest of the file is not in git"


class Question(NamedTuple):
    """Something that is committed only if the user says so."""

    path: str
    reason: str
    part: Part | None = None  # Without one, it is about the whole file.

    @property
    def place(self) -> str:
        return f"{self.path}:{self.part.line}" if self.part else self.path


@dataclass(frozen=True, slots=True, kw_only=True)
class Candidate:
    change: FileChange
    git_path: str
    old_git_path: str  # It is the same, unless the file was renamed.
    committed: bytes | None  # What HEAD has at the old path.
    mode: str  # For the commit.
    parts: tuple[Part, ...] | None  # It is None for a file that can be committed only whole.
    questions: tuple[Question, ...]
    agents_lines: set[str]  # All that it has written in the file, without their indentation.


@dataclass(frozen=True, slots=True, kw_only=True)
class Candidates:
    head: str
    files: list[Candidate]
    left_out: list[str]  # Each is a name with the reason.
    head_files: dict[str, Entry] = field(compare=False)

    @property
    def questions(self) -> list[Question]:
        return [question for file in self.files for question in file.questions]


def find_candidates(runtime: Runtime, repository: Repository) -> Candidates:
    repository.require_nothing_unfinished()
    return _Finder(runtime, repository).find()


class _Finder:
    def __init__(self, runtime: Runtime, repository: Repository) -> None:
        self._runtime = runtime
        self._repository = repository
        self._blobs = runtime.journal.blobs
        self._head = repository.head()
        self._head_files = repository.files_in(self._head)
        self._tracks_modes = repository.tracks_modes()
        self._committed = cache(self._read_committed)
        self._records = [runtime.journal.unsealed(record) for record in list(runtime.journal.records)]
        self._by_path = history.with_committed_renames(history.records_by_path(self._records), self._is_in_head)
        self._authorship: dict[str, Authorship] = {}

    def find(self) -> Candidates:
        inside = {path: changes for path, changes in self._by_path.items() if self._is_in_repository(path)}
        trails = {}
        displaced: set[str] = set()
        calls = (record.event for record in self._records if isinstance(record.event, e.CallStarted))
        if any("stash" in call.summary for call in calls):  # Unlike a pop, an apply leaves no trace in git.
            displaced = bare_lines(self._repository.stashed_lines())
        for path, changes in inside.items():
            self._authorship[path] = authorship_of(map(history.delta_of, changes), self._committed(path), self._blobs)
            displaced |= self._never_committed(self._authorship[path].displaced, path)
            if trail := history.uncommitted_trail(changes, self._committed(path), self._blobs):
                trails[path] = trail
        ignored = self._repository.ignored(map(self._git_path, trails))

        files = []
        left_out = [f"{path} (not in this repository)" for path in sorted(self._by_path.keys() - inside.keys())]
        version_of = self._runtime.services.checkpoints.version_of
        for change in standing_changes(trails, version_of, self._blobs, reverts={}):
            if reason := self._why_left_out(change, ignored):
                left_out.append(f"{change.delta.shown} ({reason})")
            else:
                files.append(self._candidate(change, displaced))
        left_out += self._unrecorded()
        return Candidates(head=self._head, files=files, left_out=left_out, head_files=self._head_files)

    def _git_path(self, path: str) -> str:
        return str((self._runtime.workspace.root / path).relative_to(self._repository.top))

    def _is_in_repository(self, path: str) -> bool:
        top = self._repository.top
        if not (self._runtime.workspace.root / path).is_relative_to(top):
            return False
        git_path = PurePath(self._git_path(path))
        is_in_another = any(os.path.lexists(top / folder / ".git") for folder in git_path.parents[:-1])
        return not is_in_another and ".git" not in git_path.parts

    def _is_in_head(self, path: str) -> bool:
        return self._is_in_repository(path) and self._git_path(path) in self._head_files

    def _read_committed(self, path: str) -> bytes | None:
        git_path = self._git_path(path)
        entry = self._head_files.get(git_path)
        if not entry or entry.mode not in (FILE_MODE, EXECUTABLE_MODE, LINK_MODE):
            return None
        on_disk = self._contents(history.version_last_found(self._by_path[path]))
        return self._repository.contents(git_path, entry, like=on_disk or b"")

    def _never_committed(self, lines: set[str], path: str) -> set[str]:
        return lines - self._repository.lines_once_committed(self._git_path(path)) if lines else lines

    def _unrecorded(self) -> Iterator[str]:
        """Name the changes that may belong in the commit, but of which there is no copy."""
        in_head = sorted(f"{path}/" for path in self._head_files)

        def is_tracked(path: str) -> bool:
            if not self._is_in_repository(path):
                return False
            place = f"{self._git_path(path)}/"
            index = bisect_left(in_head, place)
            return index < len(in_head) and in_head[index].startswith(place)

        if any(isinstance(record.event, e.FilesChanged) and record.event.unrecorded for record in self._records):
            yield "whatever commands changed (the workspace was not recorded)"
        for delta in lost_in(self._records):
            if is_of_a_file(delta) or is_tracked(delta.path):
                yield describe_unrecorded(delta)
        for delta in moves(self._records):
            if is_tracked(delta.path):
                yield f"{delta.shown} (moved; not recorded)"

    def _why_left_out(self, change: FileChange, ignored: set[str]) -> str:
        workspace = self._runtime.workspace
        paths = [workspace.root / path for path in change.paths]
        if change.delta.after and any(map(workspace.may_hold_secrets, paths)):
            return "it may hold secrets"
        if any(map(workspace.is_blocked, paths)):
            return "you have blocked it"
        if self._git_path(change.path) in ignored:
            return "git ignores it"
        return "" if is_kept(change.delta.after) else "it is too large, or cannot be read"

    def _candidate(self, change: FileChange, displaced: set[str]) -> Candidate:
        old_path = change.renamed_from.path if change.renamed_from else change.path
        committed = self._committed(old_path)
        committed_text = "" if committed is None else as_text(committed)
        parts = None
        if change.text and committed_text is not None and self._is_same_file(change, old_path):
            parts = tuple(parts_for(change.text, split_lines(committed_text)))
            added = bare_lines(line for part in parts for line in part.new)
            moved = self._never_committed(added & self._authorship[change.path].others, change.path)
            questions = tuple(_questions_about(change, parts, moved | (added & displaced)))
        else:
            reason = self._doubt_about_whole(change, committed)
            questions = (Question(change.path, reason),) if reason else ()
        return Candidate(
            change=change,
            git_path=self._git_path(change.path),
            old_git_path=self._git_path(old_path),
            committed=committed,
            mode=self._mode(change, self._head_files.get(self._git_path(old_path))),
            parts=parts,
            questions=questions,
            agents_lines={line for path in change.paths for line in self._authorship[path].agents},
        )

    def _is_same_file(self, change: FileChange, old_path: str) -> bool:
        """Tell whether the change can be made line by line: to a file that HEAD has, or as a new one."""
        entry = self._head_files.get(self._git_path(old_path))
        if not change.delta.after or (change.changes_more_than_lines and change.doubt):
            return False
        if not change.delta.before:
            return entry is None or entry.mode != LINK_MODE
        return entry is not None and entry.mode != LINK_MODE

    def _doubt_about_whole(self, change: FileChange, committed: bytes | None) -> str:
        before, after = change.delta.before, change.delta.after
        if committed == self._contents(after) and not change.renamed_from:
            return ""
        if committed is None and blob_of(before):
            return _UNTRACKED
        if change.is_changed_by_others or committed != self._contents(before):
            return _CHANGED_TOO
        return change.doubt

    def _contents(self, version: str) -> bytes | None:
        return self._blobs.get(blob_of(version)) if blob_of(version) else None

    def _mode(self, change: FileChange, entry: Entry | None) -> str:
        """Return the mode to commit. That of HEAD stays, unless the agent has changed it."""
        now = change.delta.after
        if kind(now) != "file":
            return LINK_MODE
        was_file = entry is not None and entry.mode != LINK_MODE and kind(change.delta.before) == "file"
        if entry and was_file and (change.earlier_mode == mode_of(now) or not self._tracks_modes):
            return entry.mode
        return EXECUTABLE_MODE if mode_of(now) & 0o100 and self._tracks_modes else FILE_MODE


def _questions_about(change: FileChange, parts: Sequence[Part], displaced: set[str]) -> Iterator[Question]:
    for part in parts:
        if part.overlaps or any(edit.is_mixed for edit in part.edits):
            yield Question(change.path, _OVERLAPS, part)
        elif doubt := next((edit.doubt for edit in part.edits if edit.doubt), ""):
            yield Question(change.path, doubt, part)
        elif not displaced.isdisjoint(line.strip() for line in part.new):
            yield Question(change.path, _DISPLACED, part)
