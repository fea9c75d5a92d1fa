"""Recorded changes as diffs, for the user and for a review."""

from collections.abc import Sequence

from wakeline.config.workspace.workspace import Workspace
from wakeline.core import events as e
from wakeline.core.diffs import diff_of
from wakeline.core.file_changes import FileDiff
from wakeline.core.secrets import Secrets
from wakeline.core.text import is_binary, revealed
from wakeline.core.values import Delta
from wakeline.core.versions import NOT_KEPT, blob_of, is_beyond_rewinding, is_git, kind, mode_of, net_changes, verb
from wakeline.engine.rewind.git_advice import branch_switch
from wakeline.ledger.blobs import Blobs
from wakeline.ledger.journal import Journal

LARGEST_SHOWN_BYTES = 1_000_000


def as_text(data: bytes | None) -> str | None:
    """Decode a file's contents. Return None if they are missing, binary or too large to compare."""
    if data is None or len(data) > LARGEST_SHOWN_BYTES or is_binary(data):
        return None
    return data.decode(errors="surrogateescape")


def text_of(version: str, blobs: Blobs) -> str | None:
    """Return the text of a version: "" where there was nothing, and None for what has no text to compare."""
    if not version:
        return ""
    return as_text(blobs.get(blob_of(version))) if kind(version) == "file" else None


def line_counts(before: str, after: str, blobs: Blobs) -> tuple[int, ...]:
    """Return how many lines were added and how many removed between two versions."""
    old, new = text_of(before, blobs), text_of(after, blobs)
    if old is None or new is None:
        return 0, 0
    diff = diff_of("", old, new, Secrets())
    return diff.added, diff.removed


def diff_for(delta: Delta, journal: Journal, workspace: Workspace, saying: str = "") -> FileDiff:
    """Return a change in the form in which it is shown. `saying` replaces words such as "was changed"."""
    name = journal.secrets.mask(delta.shown)
    if delta.moved_to:
        return FileDiff(name, f"{_safe(name, journal)} moves back to {_safe(delta.moved_to, journal)}.")
    heading = heading_for(delta, name, journal, saying=saying or f"was {verb(delta)}")
    if "file" not in (kind(delta.before), kind(delta.after)) or blob_of(delta.before) == blob_of(delta.after):
        return FileDiff(name, heading)
    old = text_of(delta.before, journal.blobs) if kind(delta.before) == "file" else ""
    new = text_of(delta.after, journal.blobs) if kind(delta.after) == "file" else ""
    path = workspace.root / delta.path
    if old is None or new is None or workspace.may_hold_secrets(path) or workspace.is_blocked(path):
        return FileDiff(name, f"{heading} Its contents are not shown.")
    if old == new:
        return FileDiff(name, heading)
    return FileDiff(name, heading, diff_of(name, old, new, journal.secrets).text)


def heading_for(delta: Delta, name: str, journal: Journal, *, saying: str) -> str:
    """Say what happened to a path, with all that a diff of its text would not show."""
    old_kind, new_kind = kind(delta.before), kind(delta.after)
    slash = "/" if {old_kind, new_kind} <= {"folder", ""} else ""
    sentences = [f"{_safe(name, journal)}{slash} {saying}."]
    if old_kind and new_kind and old_kind != new_kind:
        sentences.append(f"A {old_kind} becomes a {new_kind}.")
    elif old_kind == new_kind and new_kind != "link" and mode_of(delta.before) != mode_of(delta.after):
        sentences.append(f"Its mode goes from {mode_of(delta.before):o} to {mode_of(delta.after):o}.")
    if new_kind == "link":
        target = (journal.blobs.get(blob_of(delta.after)) or b"?").decode(errors="replace")
        sentences.append(f"It links to {_safe(target, journal)}")
    return " ".join(sentences)


def _safe(name: str, journal: Journal) -> str:
    return revealed(journal.secrets.mask(name), inline=True)


def lost_in(records: Sequence[e.Record]) -> list[Delta]:
    """Return the changes in these records that no rewind can take back."""
    changes = (
        delta for record in records if isinstance(record.event, e.FilesChanged) for delta in record.event.changes
    )
    return list(net_changes({}, filter(is_beyond_rewinding, changes)).values())


def unrecorded_in(records: Sequence[e.Record]) -> list[str]:
    """Name the changes in these records that no rewind can take back, each with the reason."""
    names = [describe_unrecorded(delta) for delta in lost_in(records)]
    if any(isinstance(record.event, e.FilesChanged) and record.event.unrecorded for record in records):
        names.insert(0, "whatever commands changed (the workspace was not recorded)")
    return names


def describe_unrecorded(delta: Delta) -> str:
    """Name a change that cannot be taken back, with the reason, as in "build (deleted; ignored)"."""
    if not is_git(delta.path):
        why = NOT_KEPT.get(kind(delta.before)) or NOT_KEPT[kind(delta.after)]
    elif delta.destroyed:
        why = "its history is gone"
    else:
        why = branch_switch(delta) or "commits and the index stay"
    return f"{delta.shown.rstrip('/')} ({verb(delta)}; {why})"
