"""A commit as it would be made, for the user to see and the model to describe."""

import os
from dataclasses import dataclass, field, replace

from wakeline.core.file_changes import ChangedFile
from wakeline.core.line_edits import Revision, follow_edits
from wakeline.engine.changes.commit.candidates import Candidates, Question
from wakeline.engine.changes.commit.contents import FileToCommit, files_to_commit
from wakeline.engine.changes.commit.repository import Repository
from wakeline.engine.changes.hunks import describe_change
from wakeline.engine.rewind.changes import as_text
from wakeline.engine.runtime import Runtime


@dataclass(frozen=True, slots=True, kw_only=True)
class Proposal:
    repository: Repository
    candidates: Candidates
    files: list[FileToCommit]
    shown: tuple[ChangedFile, ...]  # Each file's difference from HEAD.
    left_out: tuple[str, ...]  # Each is a name with the reason.
    key: str = field(default_factory=lambda: os.urandom(6).hex())


def propose(runtime: Runtime, repository: Repository, candidates: Candidates, agreed: set[Question]) -> Proposal:
    """Call this from a thread."""
    files = files_to_commit(candidates, agreed, runtime.journal.blobs)
    declined = [f"{question.place} ({question.reason})" for question in candidates.questions if question not in agreed]
    return Proposal(
        repository=repository,
        candidates=candidates,
        files=files,
        shown=tuple(describe_file(runtime, file) for file in files),
        left_out=tuple(map(runtime.journal.secrets.mask, (*declined, *candidates.left_out))),
    )


def describe_file(runtime: Runtime, file: FileToCommit) -> ChangedFile:
    """Describe what committing a file changes in the repository."""
    committed = file.candidate.committed
    before, after = as_text(committed or b""), as_text(file.data or b"")
    change = file.candidate.change
    text = None
    if change.text and before is not None and after is not None:
        text = follow_edits(before, [Revision(after, is_agents=True)])
    delta = change.delta
    if committed is None:
        delta = replace(delta, before="")
    return describe_change(replace(change, delta=delta, text=text), runtime.journal, runtime.workspace)


def diff_asked_about(runtime: Runtime, candidates: Candidates, question: Question) -> ChangedFile | None:
    """Describe what agreeing to one question would add to the commit. Call this from a thread."""
    candidate = next(file for file in candidates.files if question in file.questions)
    if question.part:
        candidate = replace(candidate, parts=(question.part,))
    files = files_to_commit(replace(candidates, files=[candidate]), {question}, runtime.journal.blobs)
    return describe_file(runtime, files[0]) if files else None
