"""Planning to take back some of the agent's changes. They are then carried out as a rewind of files is."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path, PurePath

from wakeline.config.workspace.gitignore import CACHES
from wakeline.core import events as e
from wakeline.core.errors import UsageError
from wakeline.core.line_edits import EditedText, LineEdit, join_lines
from wakeline.core.text import count, some_of
from wakeline.core.values import Delta
from wakeline.core.versions import is_kept, mode_of, reverse
from wakeline.engine.changes.hunks import CHANGED_SINCE, edits_by_hunk
from wakeline.engine.changes.standing import FileChange
from wakeline.engine.rewind.plans import Plan
from wakeline.engine.rewind.restorations import Restoration
from wakeline.engine.runtime import Runtime
from wakeline.ledger.blobs import Blobs

_MOST_FILES_TOLD = 50
_ADVICE = "Read before you edit there, and do not make those changes again unless you are asked to."


@dataclass(slots=True)
class _Reversal:
    """What taking back one file's change, or one hunk of it, comes to."""

    deltas: list[Delta] = field(default_factory=list)
    doubt: str = ""
    left: list[str] = field(default_factory=list)  # The places that stay, as they hold someone else's work too.
    is_partial: bool = False


def plan_revert(
    runtime: Runtime,
    changes: Sequence[FileChange],
    *,
    hunk: int,
    made_folders: Mapping[str, str],
    doubts: Mapping[str, str],
) -> Plan:
    """Plan to take back these changes, or only the hunk with that number. `made_folders` has each one's version."""
    blobs = runtime.journal.blobs
    files = []
    left = []
    told = []
    for change in changes:
        reversal = _reverse_hunk(change, hunk, blobs) if hunk else _reverse_file(change, blobs)
        files += [Restoration(delta, reversal.doubt or doubts.get(delta.path, "")) for delta in reversal.deltas]
        left += reversal.left
        if reversal.deltas:
            told.append(_describe(change, hunk, is_partial=reversal.is_partial))
    removed = {file.delta.path for file in files if not file.delta.after}
    files += map(Restoration, _emptied_folders(runtime.workspace.root, made_folders, removed))
    event = e.Rewound(
        cause="revert",
        headline=f"Took back {some_of(told)}",
        to=None,
        remarks=(f"Left as it is, since {CHANGED_SINCE}: {some_of(left)}",) if left else (),
        note=f"The user has taken back {some_of(told, _MOST_FILES_TOLD)}. {_ADVICE}",
    )
    return Plan(event, tuple(files))


def _describe(change: FileChange, hunk: int, *, is_partial: bool) -> str:
    name = change.delta.shown
    if hunk and change.text:
        return f"the change at {name}:{edits_by_hunk(change.text)[hunk - 1][0].start + 1}"
    return f"some of the changes to {name}" if is_partial else f"the changes to {name}"


def _reverse_file(change: FileChange, blobs: Blobs) -> _Reversal:
    delta = change.delta
    if change.text:
        reversal = _reverse_edits(change, change.text, change.text.edits, blobs, mode=change.earlier_mode)
    elif change.is_changed_by_others or not is_kept(delta.after):
        reversal = _Reversal(left=[delta.shown])
    else:
        reversal = _Reversal([reverse(delta)] if delta.before != delta.after else [])
    if change.changes_more_than_lines:
        reversal.doubt = change.doubt
    if deletion := change.renamed_from:
        if change.is_changed_by_others:  # Under the old name, their lines would be taken for the agent's.
            reversal.left.append(f"the name of {delta.shown}")
            reversal.is_partial = True
        else:
            restored = Delta(deletion.path, "", delta.before, name=deletion.name)
            reversal.deltas = [restored, Delta(delta.path, delta.after, "", name=delta.name)]
    return reversal


def _reverse_hunk(change: FileChange, number: int, blobs: Blobs) -> _Reversal:
    hunks = edits_by_hunk(change.text) if change.text else []
    if not change.text or number > len(hunks):
        raise UsageError(f"The change to {change.delta.shown} has {count(len(hunks), 'hunk')}.")
    mode = mode_of(change.delta.after) if change.delta.after else change.earlier_mode
    return _reverse_edits(change, change.text, hunks[number - 1], blobs, mode=mode)


def _reverse_edits(
    change: FileChange, text: EditedText, edits: Sequence[LineEdit], blobs: Blobs, *, mode: int
) -> _Reversal:
    delta = change.delta
    own = [edit for edit in edits if not edit.is_mixed]
    left = [f"{delta.shown}:{edit.start + 1}" for edit in edits if edit.is_mixed]
    lines = text.without(own)
    if not lines and (not delta.before or (left and not delta.after)):
        version = ""
    else:
        version = f"file {mode:o} {blobs.put(join_lines(lines).encode(errors='surrogateescape'), sync=False)}"
    return _Reversal(
        deltas=[Delta(delta.path, delta.after, version, name=delta.name)] if version != delta.after else [],
        doubt=next((edit.doubt for edit in own if edit.doubt), ""),
        left=left,
        is_partial=bool(left),
    )


def _emptied_folders(root: Path, made_folders: Mapping[str, str], removed: set[str]) -> list[Delta]:
    """Return the removal of each folder that the agent made, and that holds only what is to be removed."""
    around = {str(folder) for path in removed for folder in PurePath(path).parents}
    gone = set(removed)
    removals = []
    for folder in sorted(around & made_folders.keys(), reverse=True):
        inside = [f"{folder}/{entry.name}" for entry in (root / folder).iterdir() if entry.name not in CACHES]
        if gone.issuperset(inside):
            gone.add(folder)
            removals.append(Delta(folder, made_folders[folder], ""))
    return removals
