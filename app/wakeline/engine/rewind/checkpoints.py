"""Recording what each call does to the workspace's files, so that it can be shown and taken back."""

import asyncio
import os
import threading
import time
from collections.abc import AsyncIterator, Iterable, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import partial
from pathlib import Path

from wakeline.config.workspace.workspace import Workspace
from wakeline.core import events as e
from wakeline.core.cancellation import to_the_end
from wakeline.core.live import Progress, Update
from wakeline.core.state import OpenCall
from wakeline.core.tool_traits import ToolKind
from wakeline.core.values import Delta, FileChange
from wakeline.core.versions import blob_of, is_kept, kind, mode_of
from wakeline.engine.disk import append_and_sync
from wakeline.engine.rewind import attribution
from wakeline.engine.rewind.changes import line_counts
from wakeline.engine.rewind.mentions import Mentions
from wakeline.engine.rewind.sources import Source
from wakeline.engine.rewind.unrecorded import NamedPaths, with_fates
from wakeline.ledger.contents import read_version
from wakeline.ledger.journal import Journal
from wakeline.ledger.presence import Presence
from wakeline.ledger.scanner import Scanner, TooLargeError, Unrecorded
from wakeline.ledger.trees import Tree, TreeWriter, differences, read_tree
from wakeline.tools.execution.processes import Watchdog
from wakeline.tools.registry import traits_of
from wakeline.tools.tool import in_thread

_MOST_DETAILED = 1000  # changes of one call that get their lines counted
_SLOW_SCAN_S = 0.5
# A file in the session's folder, made at the moment when its process died. It holds what other sessions had done.
_DIED = "died"
_WITNESS = '{ cat "${2%/*}"/*.status; cat "$2"; } > "$1.new" && mv "$1.new" "$1"; rm -f "$2"'

Owner = tuple[str, str]  # a call's id and its thread


@dataclass
class Recording:
    """A call that is being recorded. Whoever runs it fills in how it went."""

    checkpoint: str = ""  # of the workspace as a command found it
    output: str = ""  # what a command printed
    wrote: bool = False  # whether an edit was made


@dataclass(eq=False)
class _Command:
    owner: Owner
    source: Source
    recording: Recording
    named_paths: NamedPaths
    began: float = field(default_factory=time.monotonic)
    seen: list[Delta] = field(default_factory=list)  # all that changed while it ran, whoever did it


@dataclass(frozen=True, slots=True)
class _Scan:
    tree: Tree
    unrecorded: dict[str, Unrecorded]
    mark: int  # of what other sessions had done before it began


class Checkpoints:
    """What changes between calls is the user's, and is not recorded. What changes during one goes by `attribution`."""

    def __init__(self, journal: Journal, workspace: Workspace) -> None:
        self._journal = journal
        self._root = workspace.root
        self.scanner, self._writer = Scanner(workspace, journal.blobs), TreeWriter(journal.blobs)
        self.look = partial(read_version, workspace.root, journal.blobs)
        self.presence = Presence(journal.id, workspace.root)
        self._scan: _Scan | None = None
        self._edited: set[str] | None = None  # by file tools, and so kept even if ignored or large
        self._created: dict[str, str] = {}  # what calls made and nobody else has changed, each with its version
        self._moved: set[str] = set()  # where calls moved unrecorded things to, which are followed from there
        self._running: list[_Command] = []
        self._job: tuple[int, str] | None = None  # the turn of the last look, and a job that has run since
        self._announced_jobs: dict[int, str] = {}  # the key of each one's activity, by its number
        self._too_large_in: int | None = None  # a turn
        self._one_at_a_time = asyncio.Lock()
        self._witness: Watchdog | None = None
        journal.listeners.append(self._announce_jobs)

    @asynccontextmanager
    async def around_command(self, owner: Owner, source: Source) -> AsyncIterator[Recording]:
        async with self._one_at_a_time:
            began = time.monotonic()
            await self._catch_up()
            if time.monotonic() - began > _SLOW_SCAN_S:  # What the user saved meanwhile is not the command's.
                await self._catch_up()
            command = await asyncio.to_thread(self._prepare, owner, source)
            self._running.append(command)
        activity = self.presence.begin("command")
        self._post_witness()

        async def finish() -> None:
            async with self._one_at_a_time:
                await self._catch_up(command)
            if self._scan is None:
                self._journal.append(e.FilesChanged(owner[0], (), unrecorded=True), owner[1])

        seen = None
        try:
            yield command.recording
        finally:
            try:
                await to_the_end(finish())
                seen = command.seen if self._scan else None
            finally:
                self._running.remove(command)
                self.presence.end(activity, seen)

    @asynccontextmanager
    async def around_edit(self, owner: Owner, path: Path, change: FileChange) -> AsyncIterator[Recording]:
        """It needs no look at the workspace, so it works in one of any size."""
        name = self._name(path)
        new_folders = [self._name(folder) for folder in path.parents if not os.path.lexists(folder)]
        recording, made = Recording(), list[Delta]()

        def changes() -> list[Delta]:
            # The hashes are the edit's own, since another session may write just before or after it.
            now = self.look(name)
            mode = f"{mode_of(now):o}" if kind(now) == "file" else "644"
            before = f"file {mode} {change.before}" if change.before else ""
            edit = Delta(name, before, f"file {mode} {change.after}", "" if name == change.path else change.path)
            return [edit, *(Delta(folder, "", self.look(folder)) for folder in new_folders)]

        async def finish() -> None:
            made.extend(await asyncio.to_thread(changes))
            await self._record(owner, made)
            if self._scan and path.is_relative_to(self._root):
                self._scan = replace(self._scan, tree={**self._scan.tree, **{x.path: x.after for x in made}})
            if self._edited is not None:
                self._edited.add(name)

        async with self._one_at_a_time:
            if self._running or self._job:
                await self._catch_up()
            await asyncio.to_thread(self._keep_copy, name)
            activity = self.presence.begin("write", [Delta(each, "", "") for each in (name, *new_folders)])
            try:
                yield recording
            finally:
                try:
                    if recording.wrote:
                        await to_the_end(finish())
                finally:
                    self.presence.end(activity, made)

    @asynccontextmanager
    async def around_users_command(self) -> AsyncIterator[Recording]:
        """What it changes is not recorded, and other sessions must not take that for theirs."""
        activity = self.presence.begin("command")
        try:
            yield Recording()
        finally:
            self.presence.end(activity, None)

    async def follow_jobs(self) -> None:
        if self._job and self._job[0] == self._turn:
            async with self._one_at_a_time:
                await self._catch_up()

    async def now(self, *, try_again: bool = True) -> Tree | None:
        """Give None if the workspace is too large. Without `try_again`, once in a turn is enough to know that."""
        async with self._one_at_a_time:
            if try_again:
                self._too_large_in = None
            await self._catch_up()
            return self._scan.tree if self._scan else None

    @property
    def has_looked(self) -> bool:
        """Whether there is a record of the workspace, as there is not before the first command or for a huge one."""
        return self._scan is not None

    def is_own(self, name: str) -> bool:
        """Tell whether this session made it, and nobody else had changed it by the last look."""
        return bool(self._scan and name in self._created and self._scan.tree.get(name) == self._created[name])

    async def store(self, tree: Tree) -> str:
        async with self._one_at_a_time:
            return await asyncio.to_thread(self._writer.write, tree)

    def differences(self, before: Tree, after: Tree) -> list[Delta]:
        """`after` is of now. Call it from a thread."""

        def is_only_no_longer_ignored(delta: Delta) -> bool:
            if kind(delta.before) != "ignored" or not delta.after or not is_kept(delta.after):
                return False
            return str(_written_ns(self._root / delta.path)) == delta.before.split()[1]

        return [delta for delta in differences(before, after, self.look) if not is_only_no_longer_ignored(delta)]

    async def recover(self, open_call: OpenCall, thread: str, workspace: Workspace) -> None:
        """Find what a call had changed when a crash kept that from being recorded."""
        started, journal = open_call.started, self._journal
        assert started
        records = [each for each in journal.records if each.seq >= open_call.started_at]
        recorded = [x.event for x in map(journal.unsealed, records) if isinstance(x.event, e.FilesChanged)]
        if any(each.call_id == started.call_id and (each.recovered or started.change) for each in recorded):
            return
        if change := started.change:
            path = self._name(workspace.locate(change.path))
            if blob_of(now := self.look(path)) == change.after:
                before = now.replace(change.after, change.before) if change.before else ""
                delta = Delta(path, before, now, "" if path == change.path else change.path)
                await self._record((started.call_id, thread), [delta], recovered=True)
            return
        known = await asyncio.to_thread(read_tree, started.checkpoint, journal.blobs) if started.checkpoint else None
        if known is None or (tree := await self.now()) is None:
            journal.append(e.FilesChanged(started.call_id, (), unrecorded=True, recovered=True), thread)
            return
        known |= {delta.path: delta.after for each in recorded for delta in each.changes if delta.path[0] != "/"}
        found = await asyncio.to_thread(self._found_after_a_crash, known, tree, open_call, records[0])
        await self._record((started.call_id, thread), found, recovered=True)

    def _found_after_a_crash(self, known: Tree, tree: Tree, open_call: OpenCall, start: e.Record) -> list[Delta]:
        found = with_fates(self.differences(known, tree), {}, {}, self._root)
        died = self._journal.folder / _DIED if self._journal.folder else None
        died_ns = _written_ns(died) if died else 0
        ran_s = died_ns / 1e9 - datetime.fromisoformat(start.time).timestamp()
        if not died or ran_s < -1 or died_ns > time.time_ns():  # No death was seen, or the clock has been set back.
            return [attribution.doubted(delta, attribution.MAY_BE_YOURS) for delta in found]
        found = attribution.apart_from_other_sessions(found, self.presence.read_copy(died), self._root)
        for at, delta in enumerate(found):
            if _changed_ns(self._root / delta.path) > died_ns:
                found[at] = attribution.doubted(delta, attribution.MAY_BE_YOURS)
        if ran_s < attribution.TIME_TO_SAVE_S:
            return found
        arguments = self._journal.true_arguments(open_call.call) or {}
        is_shell = traits_of(open_call.call.name).kind is ToolKind.SHELL
        sources = [Source(text, self._root, is_shell) for text in arguments.values() if isinstance(text, str)]
        return attribution.apart_from_the_user(found, Mentions(sources, "", self._root), self._ignored(found))

    def close(self) -> None:
        if self._witness:
            self._witness.dismiss()
        self.presence.close()

    def _name(self, path: Path) -> str:
        return str(path.relative_to(self._root) if path.is_relative_to(self._root) else path)

    @property
    def _turn(self) -> int:
        return turn.began if (turn := self._journal.state.turn) else 0

    def _prepare(self, owner: Owner, source: Source) -> _Command:
        recording = Recording(self._writer.write(self._scan.tree) if self._scan else "")
        self._journal.blobs.sync_all()  # The command may destroy what they are copies of.
        return _Command(owner, source, recording, NamedPaths(source, self._scan.tree if self._scan else {}, self._root))

    def _keep_copy(self, name: str) -> None:
        """Put a copy of the file on the disk, where it survives a power cut."""
        self._journal.blobs.sync([blob_of(self.look(name))])

    def _post_witness(self) -> None:
        """Leave a process behind that notes when this one dies, since what changes after that is not its doing."""
        if self._scan and not self._witness and (folder := self._journal.folder):
            (folder / _DIED).unlink(missing_ok=True)
            if self.presence.inbox:
                self._witness = Watchdog(_WITNESS, str(folder / _DIED), str(self.presence.inbox))

    def _announce_jobs(self, update: Update, _: object) -> None:
        """To another session, a job is a command that runs for as long as it lasts."""
        event = update.event if isinstance(update, e.Record) else None
        if isinstance(event, e.JobStarted):
            self._announced_jobs[event.number] = self.presence.begin("command")
        elif isinstance(event, e.JobEnded) and event.number in self._announced_jobs:
            self.presence.end(self._announced_jobs.pop(event.number), None)

    async def _catch_up(self, finished: _Command | None = None) -> None:
        """Look again, and record what is new if a call or one of this turn's jobs can have done it."""
        if self._too_large_in == self._turn:
            return
        state, before = self._journal.state, self._scan
        if before is None:
            self._journal.show(Progress("Recording the workspace"))
        ran_s = time.monotonic() - self._running[0].began if self._running else 0
        try:
            after = await in_thread(partial(self._look_over, self.presence.mark()))
        except TooLargeError as error:
            self._scan, self._too_large_in = None, self._turn
            text = f"The workspace {error}. So the file tools' changes can be taken back, and commands' cannot."
            if all(record.event != e.NoticeShown(text, "warning") for record in reversed(state.history)):
                self._journal.append(e.NoticeShown(text, "warning"))
            return
        command = finished or next(iter(self._running), None)
        in_turn = state.status in ("running", "waiting")
        job = (self._job[1], "") if self._job and self._job[0] == self._turn and in_turn else None
        if before and (owner := command.owner if command else job):
            await self._record(owner, await asyncio.to_thread(self._own_changes, before, after, finished, ran_s))
        self._scan = after
        self._job = (self._turn, state.jobs[-1].call_id) if state.jobs else None

    def _look_over(self, mark: int, abandoned: threading.Event) -> _Scan:
        if self._edited is None:
            events = [record.event for record in self._journal.records]
            self._note(delta for each in events if isinstance(each, e.FilesChanged) for delta in each.changes)
            self._edited = {each.changed for each in events if isinstance(each, e.CallFinished) and each.changed}
        tree = self.scanner.scan(abandoned)
        for name in self._edited:
            if (name not in tree or not is_kept(tree[name])) and name[0] != "/" and (version := self.look(name)):
                tree[name] = version
        unrecorded = dict(self.scanner.unrecorded)
        for name in self._moved - unrecorded.keys():
            with suppress(OSError):
                status = (self._root / name).lstat()
                unrecorded[name] = Unrecorded(status.st_ino, status.st_mtime_ns)
        return _Scan(tree, unrecorded, mark)

    def _own_changes(self, before: _Scan, after: _Scan, finished: _Command | None, ran_s: float) -> list[Delta]:
        """Give what changed between two looks, without what was another session's, and with its doubts."""
        found = self.differences(before.tree, after.tree) if before.tree != after.tree else []
        for command in self._running:
            command.seen += found
        found = with_fates(found, before.unrecorded, after.unrecorded, self._root)
        if finished:
            found += finished.named_paths.losses([delta.path for delta in found if delta.moved_to])
        if not found:
            return []
        found = attribution.apart_from_other_sessions(found, self.presence.since(before.mark), self._root)
        if not self._running:  # Only a job ran, beside whatever the user was doing.
            return [attribution.doubted(delta, attribution.MAY_BE_YOURS) for delta in found]
        if ran_s < attribution.TIME_TO_SAVE_S:
            return found
        sources, output = [each.source for each in self._running], finished.recording.output if finished else ""
        return attribution.apart_from_the_user(found, Mentions(sources, output, self._root), self._ignored(found))

    def _note(self, changes: Iterable[Delta]) -> None:
        for delta in changes:
            if self._created.pop(delta.path, "") == delta.before and delta.after:
                self._created[delta.path] = delta.after
            if delta.moved_to:
                self._moved.add(delta.moved_to)

    def _ignored(self, changes: Sequence[Delta]) -> set[str]:
        return {delta.path for delta in changes if self.scanner.is_ignored_file(delta.path)}

    async def _record(self, owner: Owner, changes: list[Delta], *, recovered: bool = False) -> None:
        turn, blobs = self._journal.state.turn, self._journal.blobs
        so_far = turn.files if turn else {}

        def detailed() -> tuple[Delta, ...]:
            first = changes[:_MOST_DETAILED]
            counted = (replace(x, lines=line_counts(so_far.get(x.path, x).before, x.after, blobs)) for x in first)
            return *counted, *changes[_MOST_DETAILED:]

        if changes or recovered:
            self._note(changes)
            event = e.FilesChanged(owner[0], await asyncio.to_thread(detailed), recovered=recovered)
            await append_and_sync(self._journal, event, owner[1])


def _written_ns(path: Path) -> int:
    with suppress(OSError):
        return path.lstat().st_mtime_ns
    return 0


def _changed_ns(path: Path) -> int:
    """For what is gone, give the last change to the folder that held it."""
    try:
        return path.lstat().st_ctime_ns
    except OSError:
        return _changed_ns(path.parent)
