"""Recording what each call does to the workspace's files, so that it can be shown and taken back."""

import asyncio
import os
import re
import threading
import time
from collections.abc import AsyncIterator, Awaitable
from contextlib import asynccontextmanager, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from wakeline.config.workspace import Workspace
from wakeline.core import events as e
from wakeline.core.live import Progress
from wakeline.core.state import OpenCall
from wakeline.core.values import Delta
from wakeline.core.versions import blob_of, is_kept, kind
from wakeline.engine.rewind.changes import line_counts
from wakeline.ledger.contents import look
from wakeline.ledger.journal import Journal
from wakeline.ledger.scanning import Scanner, TooLargeError
from wakeline.ledger.trees import Tree, TreeWriter, differences, read_tree
from wakeline.tools.running.processes import Survivor
from wakeline.tools.tool import in_thread

_MOST_DETAILED = 1000  # changes of one call that get their lines counted
_MOST_SYNCED = 300
_MOVES = re.compile(r"\b(?:mv|move|move_file|rename|remove-source-files)\b")
_DIED = "died"  # a file in the session's folder, made at the moment when its process did

Owner = tuple[str, str]  # a call's id and its thread


class Checkpoints:
    """What changes while a call runs is the agent's. What changes between calls is the user's, and is not recorded."""

    def __init__(self, journal: Journal, workspace: Workspace) -> None:
        self._journal = journal
        self._root = workspace.root
        self._scanner, self._writer = Scanner(workspace, journal.blobs), TreeWriter(journal.blobs)
        self.look = partial(look, workspace.root, journal.blobs)
        self._tree: Tree | None = None
        self._scanned_ns = 0
        self._edited: set[str] | None = None  # by file tools, and so kept even if ignored or large
        self._running: list[Owner] = []
        self._job: tuple[int, str] | None = None  # the turn of the last look, and a job that has run since
        self._too_large_in: int | None = None  # a turn
        self._one_at_a_time = asyncio.Lock()
        self._witness: Survivor | None = None

    @asynccontextmanager
    async def around_command(self, owner: Owner, source: str = "") -> AsyncIterator[str]:
        """Gives the checkpoint of the workspace as the call finds it. `source` is its command or code."""
        async with self._one_at_a_time:
            await self._catch_up()
            tree = self._tree
            checkpoint = "" if tree is None else await asyncio.to_thread(self._writer.write, tree)
            self._running.append(owner)
        if checkpoint and not self._witness and (folder := self._journal.folder):
            (folder / _DIED).unlink(missing_ok=True)
            self._witness = Survivor(': > "$1"', str(folder / _DIED))

        async def finish() -> None:
            async with self._one_at_a_time:
                await self._catch_up(owner, moves=bool(_MOVES.search(source)))
            if self._tree is None:
                self._journal.append(e.FilesChanged(owner[0], (), unrecorded=True), owner[1])

        try:
            yield checkpoint
        finally:
            try:
                await _to_the_end(finish())
            finally:
                self._running.remove(owner)

    @asynccontextmanager
    async def around_edit(self, owner: Owner, path: Path, shown: str) -> AsyncIterator[str]:
        """It needs no look at the workspace, so it works in one of any size."""
        new_folders = [folder for folder in path.parents if not os.path.lexists(folder)]
        names = [self._name(each) for each in (path, *new_folders)]

        def versions() -> dict[str, str]:
            return {name: self.look(name) for name in names}

        async def finish() -> None:
            after = await asyncio.to_thread(versions)
            made = [Delta(name, before[name], after[name]) for name in names if before[name] != after[name]]
            made = [replace(each, name=shown) if each.path == names[0] != shown else each for each in made]
            await self._record(owner, made)
            if made and path.is_relative_to(self._root):
                self._tree = None if self._tree is None else {**self._tree, **after}
                if self._edited is not None:
                    self._edited.add(names[0])

        async with self._one_at_a_time:
            if self._running or self._job:
                await self._catch_up()
            before = await asyncio.to_thread(versions)
            self._journal.blobs.sync([blob_of(before[names[0]])])
            try:
                yield ""
            finally:
                await _to_the_end(finish())

    async def follow_jobs(self) -> None:
        if self._job and self._job[0] == self._turn:
            async with self._one_at_a_time:
                await self._catch_up()

    async def now(self) -> Tree | None:
        """None if the workspace is too large."""
        async with self._one_at_a_time:
            self._too_large_in = None
            await self._catch_up()
            return self._tree

    async def store(self, tree: Tree) -> str:
        async with self._one_at_a_time:
            return await asyncio.to_thread(self._writer.write, tree)

    async def recover(self, open_call: OpenCall, thread: str, workspace: Workspace) -> None:
        """Find what a call had changed when a crash kept that from being recorded."""
        started, journal = open_call.started, self._journal
        assert started
        since = [journal.unsealed(each).event for each in journal.records if each.seq > open_call.started_at]
        recorded = [each for each in since if isinstance(each, e.FilesChanged)]
        if any(each.call_id == started.call_id and (each.recovered or started.change) for each in recorded):
            return
        if change := started.change:
            path = self._name(workspace.locate(change.path))
            if blob_of(now := self.look(path)) == change.after:
                before = now.replace(change.after, change.before) if change.before else ""
                delta = Delta(path, before, now, change.path * (path != change.path))
                await self._record((started.call_id, thread), [delta], recovered=True)
            return
        known = await asyncio.to_thread(read_tree, started.checkpoint, journal.blobs) if started.checkpoint else None
        if known is None or (tree := await self.now()) is None:
            journal.append(e.FilesChanged(started.call_id, (), unrecorded=True, recovered=True), thread)
            return
        known |= {delta.path: delta.after for each in recorded for delta in each.changes if delta.path[0] != "/"}
        found = await asyncio.to_thread(lambda: list(differences(known, tree, self.look)))
        # Whatever has been written since the process died may be the user's.
        died_ns = _written_ns(journal.folder / _DIED) if journal.folder else 0
        found = [replace(each, doubtful=_changed_ns(self._root / each.path) > died_ns) for each in found]
        await self._record((started.call_id, thread), found, recovered=True)

    def close(self) -> None:
        if self._witness:
            self._witness.dismiss()

    def _name(self, path: Path) -> str:
        return str(path.relative_to(self._root) if path.is_relative_to(self._root) else path)

    @property
    def _turn(self) -> int:
        return turn.began if (turn := self._journal.state.turn) else 0

    async def _catch_up(self, finished: Owner | None = None, *, moves: bool = False) -> None:
        """Look again, and record what is new if a call or one of this turn's jobs can have done it."""
        if self._too_large_in == self._turn:
            return
        state, before, since_ns = self._journal.state, self._tree, self._scanned_ns
        if before is None:
            self._journal.show(Progress("Recording the workspace"))
        began_ns = time.time_ns()
        try:
            tree = await in_thread(self._scan)
        except TooLargeError as error:
            self._tree, self._too_large_in = None, self._turn
            text = f"The workspace {error}. So the file tools' changes can be taken back, and commands' cannot."
            if all(record.event != e.NoticeShown(text, "warning") for record in reversed(state.history)):
                self._journal.append(e.NoticeShown(text, "warning"))
            return
        owner = finished or next(iter(self._running), None)
        in_turn = state.status in ("running", "waiting")
        job = (self._job[1], "") if self._job and self._job[0] == self._turn and in_turn else None
        if before is not None and (maker := owner or job) and tree != before:
            found = await asyncio.to_thread(self._changes, before, tree, since_ns, moves)
            await self._record(maker, found if owner else [replace(each, doubtful=True) for each in found])
        self._tree, self._scanned_ns = tree, began_ns
        self._job = (self._turn, state.jobs[-1].call_id) if state.jobs else None

    def _scan(self, abandoned: threading.Event) -> dict[str, str]:
        if self._edited is None:
            events = (record.event for record in self._journal.records)
            self._edited = {each.changed for each in events if isinstance(each, e.CallFinished) and each.changed}
        tree = self._scanner.scan(abandoned)
        for name in self._edited:
            if (name not in tree or not is_kept(tree[name])) and (version := self.look(name)) and name[0] != "/":
                tree[name] = version
        return tree

    def _changes(self, before: Tree, after: Tree, since_ns: int, moves: bool) -> list[Delta]:
        def written_ns(delta: Delta) -> int:
            return _written_ns(self._root / delta.path)

        found = [
            delta
            for delta in differences(before, after, self.look)
            # What is merely no longer ignored has not changed.
            if kind(delta.before) != "ignored"
            or not is_kept(delta.after)
            or str(written_ns(delta)) != delta.before.split()[1]
        ]
        if not moves and all(is_kept(delta.before) or delta.path.endswith(".git") for delta in found):
            return found
        # An old file that turns up may have been moved from outside or from an ignored place, and be the only copy.
        known = {blob_of(delta.before) for delta in found}
        return [
            replace(
                delta,
                doubtful=kind(delta.after) == "file"
                and blob_of(delta.after) not in known
                and written_ns(delta) < since_ns - 10_000_000,
            )
            for delta in found
        ]

    async def _record(self, owner: Owner, changes: list[Delta], *, recovered: bool = False) -> None:
        turn, blobs = self._journal.state.turn, self._journal.blobs
        so_far = turn.files if turn else {}

        def detailed() -> tuple[Delta, ...]:
            first = changes[:_MOST_DETAILED]
            blobs.sync(blob_of(delta.before) for delta in changes[:_MOST_SYNCED])
            counted = (replace(x, lines=line_counts(so_far.get(x.path, x).before, x.after, blobs)) for x in first)
            return *counted, *changes[_MOST_DETAILED:]

        if changes or recovered:
            event = e.FilesChanged(owner[0], await asyncio.to_thread(detailed), recovered=recovered)
            self._journal.append(event, owner[1])


def _written_ns(path: Path) -> int:
    with suppress(OSError):
        return path.lstat().st_mtime_ns
    return 0


def _changed_ns(path: Path) -> int:
    """For what is gone, the last change to the folder that held it."""
    try:
        return path.lstat().st_ctime_ns
    except OSError:
        return _changed_ns(path.parent)


async def _to_the_end(work: Awaitable[None]) -> None:
    """An interrupt waits for it. The gate's task group passes that on, once the call has its result."""
    job = asyncio.ensure_future(work)
    while not job.done():
        with suppress(asyncio.CancelledError):
            await asyncio.wait([job])
    job.result()
