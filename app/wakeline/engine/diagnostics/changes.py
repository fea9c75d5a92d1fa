"""The changes that have not been checked yet, as the checkpoints recorded them for any kind of call."""

import asyncio
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from wakeline.core import events as e
from wakeline.core.values import Delta
from wakeline.core.versions import blob_of, kind, net_changes
from wakeline.engine.calls.rule_checks import rule_against_reading
from wakeline.engine.runtime import Runtime
from wakeline.tools.diagnostics.diagnostic import LARGEST_CHECKED_BYTES, Edit, read_text, text_of
from wakeline.tools.diagnostics.moves import follow_moves

_MOST_FILES = 50


@dataclass(slots=True)
class Changes:
    edits: list[Edit] = field(default_factory=list)
    at_turn_start: dict[Path, str] = field(default_factory=dict)  # The texts of files that were changed before, too.
    doubtful: set[Path] = field(default_factory=set)


async def unchecked_deltas(runtime: Runtime) -> list[Delta]:
    """Return this thread's net changes since its last request, less the ignored files that its commands wrote."""
    records = []
    edit_calls = set()
    for record in reversed(runtime.state.history):
        match record.event:
            case e.ModelRequested() | e.ModelReplied() | e.NoteAdded(kind="diagnostics"):
                break
            case e.CallStarted(effect="edit", call_id=call_id):
                edit_calls.add(call_id)
            case e.FilesChanged():
                records.append(record)
    if not records:
        return []
    return await asyncio.to_thread(_net_deltas, runtime, records[::-1], edit_calls)


def _net_deltas(runtime: Runtime, records: Sequence[e.Record], edit_calls: Collection[str]) -> list[Delta]:
    is_ignored = runtime.services.checkpoints.scanner.is_ignored_file
    deltas: list[Delta] = []
    for record in records:
        event = runtime.journal.unsealed(record).event
        assert isinstance(event, e.FilesChanged)
        deltas += [delta for delta in event.changes if event.call_id in edit_calls or not is_ignored(delta.path)]
    net = net_changes({}, deltas).values()
    return [delta for delta in net if {kind(delta.before), kind(delta.after)} <= {"file", ""}]


def may_read(runtime: Runtime, path: Path) -> bool:
    """Tell whether a file may be checked, since an error quotes it. This reads the disk."""
    workspace = runtime.workspace
    if not workspace.contains(path) or workspace.may_hold_secrets(path):
        return False
    return not rule_against_reading(runtime.setup.rules, workspace, str(path))


def load_changes(runtime: Runtime, deltas: Sequence[Delta]) -> Changes:
    """Read the texts before and after, of the files that are still as they were left. Call this on a thread."""
    root = runtime.workspace.root
    if len(deltas) > _MOST_FILES:  # So many new files were unpacked, cloned or generated, and not written.
        deltas = [delta for delta in deltas if delta.before and delta.after][:_MOST_FILES]
    turn = runtime.state.turn
    in_turn = turn.files if turn else {}

    def text_at(version: str, path: Path) -> str | None:
        data = runtime.journal.blobs.get(blob_of(version)) if kind(version) == "file" else None
        return text_of(data, path) if data is not None and len(data) <= LARGEST_CHECKED_BYTES else None

    changes = Changes()
    for delta in deltas:
        path = root / delta.path
        if not may_read(runtime, path):
            continue
        edit = Edit(path, before=text_at(delta.before, path), after=text_at(delta.after, path))
        is_incomplete = (delta.before and edit.before is None) or (delta.after and edit.after is None)
        if is_incomplete or read_text(path) != edit.after:
            continue
        changes.edits.append(edit)
        if delta.doubtful:
            changes.doubtful.add(path)
        first_version = in_turn.get(delta.path, delta).before
        if first_version != delta.before:
            changes.at_turn_start[path] = text_at(first_version, path) or ""
    changes.edits = follow_moves(changes.edits)
    return changes
