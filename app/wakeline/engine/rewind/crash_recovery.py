"""Finding what a call had changed when a crash kept that from being recorded."""

import asyncio
import time
from datetime import datetime
from functools import partial
from pathlib import Path

from wakeline.config.workspace.workspace import Workspace
from wakeline.core import events as e
from wakeline.core.cancellation import to_the_end
from wakeline.core.state import OpenCall
from wakeline.core.tool_traits import ToolKind
from wakeline.core.values import Delta, FileChange
from wakeline.engine.rewind import attribution
from wakeline.engine.rewind.checkpoints import Checkpoints, Owner, written_ns
from wakeline.engine.rewind.crash_witness import death_note
from wakeline.engine.rewind.mentions import Mentions
from wakeline.engine.rewind.sources import Source
from wakeline.engine.rewind.unrecorded import with_moves_and_losses
from wakeline.ledger.journal import Journal
from wakeline.ledger.trees import Tree, read_tree
from wakeline.tools.files.cut_off_edits import make_whole_or_none
from wakeline.tools.traits import traits_of

_CLOCK_TOLERANCE_S = 1


class CrashRecovery:
    def __init__(self, journal: Journal, checkpoints: Checkpoints, workspace: Workspace) -> None:
        self._journal = journal
        self._checkpoints = checkpoints
        self._workspace = workspace
        self._root = workspace.root

    async def recover(self, open_call: OpenCall, thread: str) -> None:
        """Record the changes of a call that has started, unless the ledger has them."""
        journal = self._journal
        started = open_call.started
        assert started
        owner = (started.call_id, thread)
        records = [record for record in journal.records if record.seq >= open_call.started_at]
        events = (journal.unsealed(record).event for record in records)
        recorded = [event for event in events if isinstance(event, e.FilesChanged)]
        if any(event.call_id == started.call_id and (event.recovered or started.file_changes) for event in recorded):
            return
        if started.file_changes:
            await self._recover_edit(owner, started)
            return
        known = await asyncio.to_thread(read_tree, started.checkpoint, journal.blobs) if started.checkpoint else None
        tree = None if known is None else await self._checkpoints.now()
        if known is None or tree is None:
            journal.append(e.FilesChanged(started.call_id, (), unrecorded=True, recovered=True), thread)
            return
        for event in recorded:
            known |= {delta.path: delta.after for delta in event.changes if not delta.path.startswith("/")}
        find_changes = partial(self._changes_before_crash, known, tree, open_call, start=records[0])
        await self._checkpoints.record(owner, find_changes, recovered=True)

    async def _recover_edit(self, owner: Owner, started: e.CallStarted) -> None:
        """Take back an edit that was cut off between its files. Then record whatever the files show of it."""
        paths = await asyncio.to_thread(
            lambda: {change: self._workspace.locate(change.path) for change in started.file_changes}
        )
        touched = [*map(self._checkpoints.name_of, paths.values()), *started.new_folders]
        taken_back: list[Delta] = []

        def settle() -> list[FileChange]:
            before = {name: self._checkpoints.version_of(name) for name in touched}
            new_folders = [self._root / name for name in started.new_folders]
            in_place = make_whole_or_none(paths, new_folders, self._journal.blobs.get)
            deltas = (Delta(name, version, self._checkpoints.version_of(name)) for name, version in before.items())
            taken_back.extend(delta for delta in deltas if delta.before != delta.after)
            return in_place

        async with self._checkpoints.activities.announce(
            "write", [Delta(name, "", "") for name in touched]
        ) as announced:
            announced.changes = taken_back
            made = await to_the_end(asyncio.to_thread(settle))
        if made:
            names = {change: self._checkpoints.name_of(paths[change]) for change in made}
            await self._checkpoints.record(
                owner, partial(self._checkpoints.deltas_of_edit, names, started.new_folders), recovered=True
            )

    def _changes_before_crash(self, known: Tree, tree: Tree, open_call: OpenCall, *, start: e.Record) -> list[Delta]:
        """Return what has changed since a command began, with doubt on all that it may not have done."""
        changes = with_moves_and_losses(
            self._checkpoints.differences(known, tree), before={}, after={}, root=self._root
        )
        note = death_note(self._journal.folder) if self._journal.folder else None
        died_ns = written_ns(note) if note else 0
        ran_s = died_ns / 1e9 - datetime.fromisoformat(start.time).timestamp()
        if not note or ran_s < -_CLOCK_TOLERANCE_S or died_ns > time.time_ns():
            # No death was seen, or the clock has been set back.
            return [attribution.doubted(delta, attribution.MAY_BE_YOURS) for delta in changes]
        changes = attribution.exclude_other_sessions(changes, self._checkpoints.presence.read_copy(note), self._root)
        changes = attribution.doubt_beside_users_command(changes, self._journal.records, since=start.seq)
        for index, delta in enumerate(changes):
            if _changed_ns(self._root / delta.path) > died_ns:
                changes[index] = attribution.doubted(delta, attribution.MAY_BE_YOURS)
        if ran_s < attribution.TIME_TO_SAVE_S:
            return changes
        arguments = self._journal.true_arguments(open_call.call) or {}
        is_shell = traits_of(open_call.call.name).kind is ToolKind.SHELL
        sources = [Source(text, self._root, is_shell) for text in arguments.values() if isinstance(text, str)]
        return attribution.doubt_unnamed_changes(
            changes, Mentions(sources, "", self._root), self._checkpoints.ignored_among(changes)
        )


def _changed_ns(path: Path) -> int:
    """Return when a path last changed. For one that is gone, that is when the folder that held it did."""
    try:
        return path.lstat().st_ctime_ns
    except OSError:
        return _changed_ns(path.parent)
