"""Recorded changes as diffs, for the user and for a review."""

from collections.abc import Iterable, Sequence

from wakeline.config.workspace.workspace import Workspace
from wakeline.core import events as e
from wakeline.core.diffs import diff_of
from wakeline.core.file_changes import FileDiff as FileDiff
from wakeline.core.secrets import Secrets
from wakeline.core.text import is_binary, revealed
from wakeline.core.timeline import trails
from wakeline.core.values import Delta
from wakeline.core.versions import NOT_KEPT, blob_of, is_beyond_rewinding, is_git, kind, mode_of, net_changes, verb
from wakeline.engine.rewind.git_account import branch_switch
from wakeline.ledger.blobs import Blobs
from wakeline.ledger.journal import Journal

LARGEST_SHOWN_BYTES = 1_000_000


def as_text(data: bytes | None) -> str | None:
    """None for what is too large to compare, or binary."""
    if data is None or len(data) > LARGEST_SHOWN_BYTES or is_binary(data):
        return None
    return data.decode(errors="surrogateescape")


def text_of(version: str, blobs: Blobs) -> str | None:
    return as_text(blobs.get(blob_of(version))) if kind(version) == "file" else None if version else ""


def line_counts(before: str, after: str, blobs: Blobs) -> tuple[int, ...]:
    old, new = text_of(before, blobs), text_of(after, blobs)
    return (0, 0) if old is None or new is None else diff_of("", old, new, Secrets())[1:]


def diff_for(delta: Delta, journal: Journal, workspace: Workspace, saying: str = "") -> FileDiff:
    """`saying` replaces the words for what happened."""
    blobs, path, name = journal.blobs, workspace.root / delta.path, journal.secrets.mask(delta.shown)

    def shown(text: str) -> str:
        return revealed(journal.secrets.mask(text), inline=True)

    if delta.moved_to:
        return FileDiff(name, f"{shown(name)} moves back to {shown(delta.moved_to)}.")
    kinds = [kind(version) for version in (delta.before, delta.after)]
    facts = [f"{shown(name)}{'/' * (set(kinds) <= {'folder', ''})} {saying or 'was ' + verb(delta)}."]
    if all(kinds) and kinds[0] != kinds[1]:
        facts.append(f"A {kinds[0]} becomes a {kinds[1]}.")
    elif kinds[0] == kinds[1] != "link" and mode_of(delta.before) != mode_of(delta.after):
        facts.append(f"Its mode goes from {mode_of(delta.before):o} to {mode_of(delta.after):o}.")
    if kinds[1] == "link":
        target = (blobs.get(blob_of(delta.after)) or b"?").decode(errors="replace")
        facts.append(f"It links to {shown(target)}")
    if "file" not in kinds or blob_of(delta.before) == blob_of(delta.after):
        return FileDiff(name, " ".join(facts))
    old, new = (text_of(each * (kind(each) == "file"), blobs) for each in (delta.before, delta.after))
    if old is None or new is None or workspace.may_hold_secrets(path) or workspace.is_blocked(path):
        return FileDiff(name, " ".join([*facts, "Its contents are not shown."]))
    return FileDiff(name, " ".join(facts), diff_of(name, old, new, journal.secrets)[0] if old != new else "")


def diffs_in(records: Iterable[e.Record], journal: Journal, workspace: Workspace, path: str = "") -> list[FileDiff]:
    """Of what these records changed and left standing, in all or at one path. The user's own edits are left out."""
    found = trails(map(journal.unsealed, records))
    return [
        diff_for(delta, journal, workspace)
        for name in sorted(found)
        for delta in (found[name] if path in ("", name) else ())
        if any(kind(version) in ("file", "link") for version in (delta.before, delta.after))
    ]


def lost_in(records: Sequence[e.Record]) -> list[Delta]:
    """Give what these records changed beyond recall."""
    changes = (
        delta for record in records if isinstance(record.event, e.FilesChanged) for delta in record.event.changes
    )
    return list(net_changes({}, filter(is_beyond_rewinding, changes)).values())


def unrecorded_in(records: Sequence[e.Record]) -> list[str]:
    """Name what these records changed beyond recall, each with the reason."""
    names = [unrecorded(delta) for delta in lost_in(records)]
    if any(isinstance(record.event, e.FilesChanged) and record.event.unrecorded for record in records):
        names.insert(0, "whatever commands changed (the workspace was not recorded)")
    return names


def unrecorded(delta: Delta) -> str:
    why = NOT_KEPT.get(kind(delta.before)) or NOT_KEPT[kind(delta.after)]
    if is_git(delta.path):
        why = "its history is gone" if delta.destroyed else branch_switch(delta) or "commits and the index stay"
    return f"{delta.shown.rstrip('/')} ({verb(delta)}; {why})"
