"""Recording what each call does to the workspace's files, so that it can be shown and taken back."""

import asyncio
import threading
import time
from collections.abc import AsyncIterator, Callable, Iterable, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

from wakeline.config.workspace.workspace import Workspace
from wakeline.core import events as e
from wakeline.core.cancellation import in_thread, to_the_end
from wakeline.core.live import Progress
from wakeline.core.values import Delta, FileChange
from wakeline.core.versions import blob_of, is_kept, kind, mode_of
from wakeline.engine.rewind import attribution
from wakeline.engine.rewind.activities import Activities
from wakeline.engine.rewind.changes import line_counts
from wakeline.engine.rewind.mentions import Mentions
from wakeline.engine.rewind.sources import Source
from wakeline.engine.rewind.unrecorded import NamedPaths, with_moves_and_losses
from wakeline.ledger.contents import read_version
from wakeline.ledger.journal import Journal
from wakeline.ledger.presence import Presence
from wakeline.ledger.scanner import Scanner, TooLargeError, Unrecorded
from wakeline.ledger.trees import Tree, TreeWriter, differences
from wakeline.tools.files.writer import missing_folders

_MOST_COUNTED_CHANGES = 1000  # Only this many of one call's changes get their lines counted.
_SLOW_SCAN_S = 0.5
_USUAL_MODE = 0o644

Owner = tuple[str, str]  # These are the id and the thread of the call that changes are recorded for.


@dataclass
class Recording:
    """This stands for a call that is being recorded. Whoever runs the call fills in how it went."""

    checkpoint: str = ""  # The blob that lists the workspace's files as a command found them.
    output: str = ""  # What a command printed.
    new_folders: tuple[str, ...] = ()  # The folders that an edit is about to make.
    made: tuple[FileChange, ...] = ()  # The changes that an edit made.


@dataclass(eq=False)
class _Command:
    owner: Owner
    source: Source
    recording: Recording
    named_paths: NamedPaths
    began: float = field(default_factory=time.monotonic)
    seen: list[Delta] = field(default_factory=list)  # All that changed while it ran, whoever did it.


@dataclass(frozen=True, slots=True)
class _Scan:
    tree: Tree
    unrecorded: dict[str, Unrecorded]
    mark: int  # How far other sessions' activity had come when the scan began.
    seq: int  # How far the ledger had come then.


class _Job(NamedTuple):
    """A background job was running at the last scan, and so may have changed files since."""

    turn: int
    call_id: str


class Checkpoints:
    """This scans the workspace before and after calls, and records the differences.

    What changes between calls is the user's, and is not recorded. `attribution` decides whose the changes during a call
    are. A turn is identified here by the seq of its message.
    """

    def __init__(self, journal: Journal, workspace: Workspace) -> None:
        self._journal = journal
        self._root = workspace.root
        self.scanner = Scanner(workspace, journal.blobs)
        self._writer = TreeWriter(journal.blobs)
        self.version_of = partial(read_version, workspace.root, journal.blobs)
        self.presence = Presence(journal.id, workspace.root)
        self.activities = Activities(journal, self.presence)
        self._scan: _Scan | None = None
        # File tools changed these, so they are kept even if ignored or large.
        self._edited_paths: set[str] | None = None
        self._created: dict[str, str] = {}  # Calls made these and nobody else has changed them. Each has its version.
        self._moved: set[str] = set()  # Calls moved unrecorded things to these paths, from where they are followed.
        self._running: list[_Command] = []
        self._job: _Job | None = None
        self._too_large_in_turn: int | None = None
        self._lock = asyncio.Lock()

    @asynccontextmanager
    async def around_command(self, owner: Owner, source: Source) -> AsyncIterator[Recording]:
        """Record all that changes in the workspace while a command or a Python cell runs."""
        call_id, thread = owner
        async with self._lock:
            began = time.monotonic()
            await self._catch_up()
            if time.monotonic() - began > _SLOW_SCAN_S:  # What the user saved meanwhile is not the command's.
                await self._catch_up()
            command = await asyncio.to_thread(self._prepare, owner, source)
            self._running.append(command)

        async def finish() -> None:
            async with self._lock:
                await self._catch_up(command)
            if self._scan is None:
                self._journal.append(e.FilesChanged(call_id, (), unrecorded=True), thread)

        async with self.activities.announce("command") as announced:
            try:
                if self._scan:
                    await self.activities.post_witness()
                yield command.recording
            finally:
                try:
                    await to_the_end(finish())
                    announced.changes = command.seen if self._scan else None
                finally:
                    self._running.remove(command)

    @asynccontextmanager
    async def around_edit(self, owner: Owner, paths: Mapping[FileChange, Path]) -> AsyncIterator[Recording]:
        """Record a file tool's changes to these paths. This needs no scan, so it works in a workspace of any size."""
        names = {change: self.name_of(path) for change, path in paths.items()}
        recording = Recording()
        made: list[Delta] = []

        def look_before() -> None:
            recording.new_folders = tuple(map(self.name_of, missing_folders(paths.values())))
            # A copy of each file goes on the disk, where it survives a power cut.
            self._journal.blobs.sync([blob_of(self.version_of(name)) for name in names.values()])

        def find_changes() -> list[Delta]:
            made.extend(
                self.deltas_of_edit({change: names[change] for change in recording.made}, recording.new_folders)
            )
            return made

        async def finish() -> None:
            await self.record(owner, find_changes)
            if self._scan:
                new_versions = {delta.path: delta.after for delta in made if not delta.path.startswith("/")}
                tree = {name: version for name, version in {**self._scan.tree, **new_versions}.items() if version}
                self._scan = replace(self._scan, tree=tree)
            if self._edited_paths is not None:
                self._edited_paths.update(names.values())

        async with self._lock:
            if self._running or self._job:
                await self._catch_up()
            await asyncio.to_thread(look_before)
            written = (*names.values(), *recording.new_folders)
            async with self.activities.announce("write", [Delta(name, "", "") for name in written]) as announced:
                announced.changes = made
                try:
                    yield recording
                finally:
                    if recording.made:
                        await to_the_end(finish())

    def deltas_of_edit(self, names: Mapping[FileChange, str], new_folders: Sequence[str]) -> list[Delta]:
        """Describe an edit by its own hashes, since another session may write just before or after it."""
        deltas = []
        for change, name in names.items():
            now = self.version_of(name)
            mode = mode_of(now) if kind(now) == "file" else _USUAL_MODE
            before = f"file {change.mode_before or mode:o} {change.before}" if change.before else ""
            after = f"file {change.mode_after or mode:o} {change.after}" if change.after else ""
            deltas.append(Delta(name, before, after, name="" if name == change.path else change.path))
        return [*deltas, *(Delta(name, "", version) for name in new_folders if (version := self.version_of(name)))]

    @asynccontextmanager
    async def around_users_command(self) -> AsyncIterator[Recording]:
        """Announce a `!command`, so that other sessions do not take its changes for theirs. They are not recorded."""
        async with self.activities.announce("command"):
            yield Recording()

    async def follow_jobs(self) -> None:
        """Record what this turn's background jobs have changed since the last scan."""
        if self._job and self._job.turn == self._turn:
            async with self._lock:
                await self._catch_up()

    async def now(self, *, try_again: bool = True) -> Tree | None:
        """Scan the workspace and return its files, or None if it is too large.

        Without `try_again`, a workspace that was found too large is not scanned again in the same turn.
        """
        async with self._lock:
            if try_again:
                self._too_large_in_turn = None
            await self._catch_up()
            return self._scan.tree if self._scan else None

    @property
    def has_scan(self) -> bool:
        """Tell whether there is a scan of the workspace. There is none before the first command, or of a huge one."""
        return self._scan is not None

    def is_own(self, name: str) -> bool:
        """Tell whether this session made it, and nobody else had changed it by the last scan."""
        return bool(self._scan and name in self._created and self._scan.tree.get(name) == self._created[name])

    async def store(self, tree: Tree) -> str:
        """Store a listing of files, and return its blob."""
        async with self._lock:
            return await asyncio.to_thread(self._writer.write, tree)

    def differences(self, before: Tree, after: Tree) -> list[Delta]:
        """Return the changes from an earlier tree to the present one. This reads the disk, so call it from a thread."""

        def is_only_no_longer_ignored(delta: Delta) -> bool:
            if kind(delta.before) != "ignored" or not delta.after or not is_kept(delta.after):
                return False
            written_ns_before = delta.before.split()[1]
            return str(written_ns(self._root / delta.path)) == written_ns_before

        return [delta for delta in differences(before, after, self.version_of) if not is_only_no_longer_ignored(delta)]

    def name_of(self, path: Path) -> str:
        """Return the path as a delta has it: relative to the workspace if it lies there, and otherwise absolute."""
        return str(path.relative_to(self._root) if path.is_relative_to(self._root) else path)

    @property
    def _turn(self) -> int:
        turn = self._journal.state.turn
        return turn.began if turn else 0

    def _prepare(self, owner: Owner, source: Source) -> _Command:
        recording = Recording(self._writer.write(self._scan.tree) if self._scan else "")
        self._journal.blobs.sync_all()  # The command may destroy the files that the blobs are copies of.
        named_paths = NamedPaths(source, self._scan.tree if self._scan else {}, self._root)
        return _Command(owner, source, recording, named_paths)

    async def _catch_up(self, finished: _Command | None = None) -> None:
        """Scan again, and record what is new if a call or one of this turn's jobs can have done it."""
        if self._too_large_in_turn == self._turn:
            return
        state = self._journal.state
        before = self._scan
        if before is None:
            self._journal.show(Progress("Recording the workspace"))
        ran_s = time.monotonic() - self._running[0].began if self._running else 0
        try:
            after = await in_thread(self._scan_workspace)
        except TooLargeError as error:
            self._scan = None
            self._too_large_in_turn = self._turn
            text = f"The workspace {error}. So the file tools' changes can be taken back, and commands' cannot."
            notice = e.NoticeShown(text, "warning")
            if all(record.event != notice for record in reversed(state.history)):
                self._journal.append(notice)
            return
        owner = self._owner_of_changes(finished, in_turn=state.status in ("running", "waiting"))
        if before and owner:
            await self.record(owner, partial(self._own_changes, before, after, finished, ran_s))
        self._scan = after
        self._job = _Job(self._turn, state.jobs[-1].call_id) if state.jobs else None

    def _owner_of_changes(self, finished: _Command | None, *, in_turn: bool) -> Owner | None:
        """Return the call that new changes are recorded for, or None if they are the user's."""
        if finished:
            return finished.owner
        if self._running:
            return self._running[0].owner
        if in_turn and self._job and self._job.turn == self._turn:
            return self._job.call_id, ""
        return None

    def _scan_workspace(self, abandoned: threading.Event) -> _Scan:
        mark = self.presence.mark()
        seq = self._journal.state.seq
        if self._edited_paths is None:  # The first scan takes up what earlier runs of this session did.
            events = [record.event for record in self._journal.records]
            self._track(delta for event in events if isinstance(event, e.FilesChanged) for delta in event.changes)
            self._edited_paths = {
                name for event in events if isinstance(event, e.CallFinished) for name in event.changed_files
            }
        tree = self.scanner.scan(abandoned)
        for name in self._edited_paths:
            is_left_out = name not in tree or not is_kept(tree[name])
            if is_left_out and not name.startswith("/") and (version := self.version_of(name)):
                tree[name] = version
        unrecorded = dict(self.scanner.unrecorded)
        for name in self._moved - unrecorded.keys():
            with suppress(OSError):
                status = (self._root / name).lstat()
                unrecorded[name] = Unrecorded(status.st_ino, status.st_mtime_ns)
        return _Scan(tree, unrecorded, mark, seq)

    def _own_changes(self, before: _Scan, after: _Scan, finished: _Command | None, ran_s: float) -> list[Delta]:
        """Return what changed between two scans, without what was another session's, and with its doubts."""
        changes = self.differences(before.tree, after.tree) if before.tree != after.tree else []
        for command in self._running:
            command.seen += changes
        changes = with_moves_and_losses(changes, before=before.unrecorded, after=after.unrecorded, root=self._root)
        if finished:
            changes += finished.named_paths.losses([delta.path for delta in changes if delta.moved_to])
        if not changes:
            return []
        # The next command will most likely need this listing. Stored now, it is synced while the model thinks.
        self._writer.write(after.tree)
        changes = attribution.exclude_other_sessions(changes, self.presence.since(before.mark), self._root)
        changes = attribution.doubt_beside_users_command(changes, self._journal.records, since=before.seq)
        if not self._running:  # Only a job ran, beside whatever the user was doing.
            return [attribution.doubted(delta, attribution.MAY_BE_YOURS) for delta in changes]
        if ran_s < attribution.TIME_TO_SAVE_S:
            return changes
        sources = [command.source for command in self._running]
        output = finished.recording.output if finished else ""
        return attribution.doubt_unnamed_changes(
            changes, Mentions(sources, output, self._root), self.ignored_among(changes)
        )

    def _track(self, changes: Iterable[Delta]) -> None:
        """Keep track of what calls have created, and of where they have moved things."""
        for delta in changes:
            if self._created.pop(delta.path, "") == delta.before and delta.after:
                self._created[delta.path] = delta.after
            if delta.moved_to:
                self._moved.add(delta.moved_to)

    def ignored_among(self, changes: Sequence[Delta]) -> set[str]:
        return {delta.path for delta in changes if self.scanner.is_ignored_file(delta.path)}

    async def record(self, owner: Owner, find: Callable[[], list[Delta]], *, recovered: bool = False) -> None:
        """Call `find` on a thread, and record the changes that it finds."""
        call_id, thread = owner
        turn = self._journal.state.turn
        earlier_in_turn = turn.files if turn else {}

        def find_and_count_lines() -> tuple[Delta, ...]:
            changes = find()
            counted = []
            for delta in changes[:_MOST_COUNTED_CHANGES]:
                at_turn_start = earlier_in_turn.get(delta.path, delta).before
                counted.append(replace(delta, lines=line_counts(at_turn_start, delta.after, self._journal.blobs)))
            return *counted, *changes[_MOST_COUNTED_CHANGES:]

        changes = await asyncio.to_thread(find_and_count_lines)
        if changes or recovered:
            self._track(changes)
            self._journal.append(e.FilesChanged(call_id, changes, recovered=recovered), thread)


def written_ns(path: Path) -> int:
    with suppress(OSError):
        return path.lstat().st_mtime_ns
    return 0
