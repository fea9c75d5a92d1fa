"""What a commit will hold, and what git's index will hold after it, once the user has answered. This runs git."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import NamedTuple

from wakeline.core.diffs import split_lines
from wakeline.core.line_edits import join_lines
from wakeline.core.versions import blob_of
from wakeline.engine.changes.commit.authorship import bare_lines
from wakeline.engine.changes.commit.candidates import Candidate, Candidates, Question
from wakeline.engine.changes.commit.repository import Entry, Repository
from wakeline.engine.changes.commit.transplant import Part, parts_for, with_parts
from wakeline.engine.rewind.changes import as_text
from wakeline.ledger.blobs import Blobs


@dataclass(frozen=True, slots=True)
class FileToCommit:
    candidate: Candidate
    data: bytes | None  # It is None for a file that is deleted.
    parts: tuple[Part, ...] = ()  # Those that are committed.


class Entries(NamedTuple):
    """The entries that change, by their paths. None removes one."""

    commit: dict[str, Entry | None]
    staged: dict[str, Entry | None]


def files_to_commit(candidates: Candidates, agreed: Collection[Question], blobs: Blobs) -> list[FileToCommit]:
    files = (_file_to_commit(candidate, agreed, blobs) for candidate in candidates.files)
    return [file for file in files if file and _differs_from_head(file, candidates.head_files)]


def _file_to_commit(candidate: Candidate, agreed: Collection[Question], blobs: Blobs) -> FileToCommit | None:
    declined = [question for question in candidate.questions if question not in agreed]
    if candidate.parts is None:
        blob = blob_of(candidate.change.delta.after)
        return None if declined else FileToCommit(candidate, blobs.get(blob) if blob else None)
    declined_parts = {question.part for question in declined}
    parts = tuple(part for part in candidate.parts if part not in declined_parts)
    if declined and not parts and candidate.committed is None:
        return None
    return FileToCommit(candidate, _encoded(with_parts(_lines(candidate.committed or b""), parts)), parts)


def _differs_from_head(file: FileToCommit, head_files: dict[str, Entry]) -> bool:
    candidate = file.candidate
    entry = head_files.get(candidate.git_path)
    if file.data is None or entry is None:
        return (file.data is None) != (entry is None)
    is_renamed = candidate.old_git_path != candidate.git_path
    return is_renamed or file.data != candidate.committed or candidate.mode != entry.mode


def _lines(data: bytes) -> list[str]:
    return split_lines(as_text(data) or "")


def _encoded(lines: list[str]) -> bytes:
    return join_lines(lines).encode(errors="surrogateescape")


def store_entries(files: list[FileToCommit], head_files: dict[str, Entry], repository: Repository) -> Entries:
    """Put the files' contents in the repository. What the user has staged stays staged, on top of the commit."""
    staged_files = repository.staged_files()
    entries = Entries({}, {})
    for file in files:
        path, old_path = file.candidate.git_path, file.candidate.old_git_path
        entry = None
        if file.data is not None:
            entry = repository.store(path, file.candidate.mode, file.data, replacing=head_files.get(old_path))
        changed = {old_path: None, path: entry}
        entries.commit.update(changed)
        staged = staged_files.get(old_path)
        is_move_staged = old_path != path and not staged and path in staged_files
        if is_move_staged:
            staged = staged_files[path]
        if staged == head_files.get(old_path):
            entries.staged.update(changed)
        elif staged and file.data is not None:
            data = _staged_with_commit(file, repository.contents(path, staged, like=file.data))
            if data is None:
                continue
            is_mode_staged = old_path in head_files and staged.mode != head_files[old_path].mode
            mode = staged.mode if is_mode_staged else file.candidate.mode
            entries.staged.update({old_path: None, path: repository.store(path, mode, data, replacing=staged)})
    return entries


def _staged_with_commit(file: FileToCommit, staged: bytes) -> bytes | None:
    """Return a staged file with the committed edits made in it too, or None if it has to stay as it is."""
    text = file.candidate.change.text
    if not staged and file.candidate.committed is None:  # `git add --intent-to-add` stages no line.
        return file.data
    if not text or as_text(staged) is None:
        return None
    if file.candidate.parts is None:  # The user has agreed to the whole file, which leaves nothing to stage.
        return file.data
    committed_edits = tuple(edit for part in file.parts for edit in part.edits)
    replaced = {part.old for part in file.parts}
    replaced_lines = bare_lines(line for old in replaced for line in old)
    committed_lines = set(_lines(file.data or b""))

    def holds_only_a_draft(part: Part) -> bool:
        """Tell whether what is staged there is the agent's earlier work. Left so, it would undo the commit."""
        changed = bare_lines(part.old) - replaced_lines
        return bool(changed) and changed <= file.candidate.agents_lines and committed_lines.issuperset(part.new)

    lines = _lines(staged)
    parts = parts_for(replace(text, edits=committed_edits), lines)
    made = [part for part in parts if not part.overlaps or part.old in replaced or holds_only_a_draft(part)]
    return _encoded(with_parts(lines, made))
