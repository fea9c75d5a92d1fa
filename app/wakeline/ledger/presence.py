"""How sessions that work in one folder know of each other, and of what each is changing.

Every open session has two files in a folder of the user's. Its status says where it works and what it is doing now.
Its inbox, which it keeps locked while it lives, gets a line from another session for each thing that one has done.
Whatever overlapped a stretch of time is therefore in one or the other when the stretch ends.
"""

import fcntl
import json
import logging
import os
import stat
import threading
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from wakeline.config import environment
from wakeline.config.disk.private_files import is_file_locked, make_private_folder, write_private
from wakeline.core.codec import build, plain
from wakeline.core.values import Delta

log = logging.getLogger(__name__)

_LONGEST_WRITE_S = 2
_POLL_S = 0.005
_OLDEST_INBOX_S = 3600


@dataclass(frozen=True, slots=True)
class Activity:
    """Something that a session does in its workspace. A "write" is by a file tool or a rewind, and so is exact."""

    session: str
    root: str
    kind: Literal["open", "write", "command"]
    key: str = ""
    changes: tuple[Delta, ...] | None = None  # by absolute path; None until it has ended, or if they are not known
    is_over: bool = False


# When the other sessions' activities cannot be read, any change may be theirs.
_UNKNOWN = Activity(session="", root="/", kind="command")


@dataclass(frozen=True, slots=True)
class _Peer:
    """A session, as its status file describes it."""

    inbox: Path
    opened: Activity  # says which session it is, and where it works
    ongoing: list[Activity]


def shared_folder() -> Path:
    """Return the one place where all of a user's sessions meet, whatever home folder or state file each has."""
    folder = Path(f"/tmp/wakeline-{os.getuid()}")
    with suppress(OSError):
        folder.mkdir(0o700, exist_ok=True)
        status = folder.lstat()
        if status.st_uid == os.getuid() and status.st_mode == stat.S_IFDIR | 0o700:
            return folder
    return environment.home() / "running"


class Presence:
    """Every method goes to the disk. `begin`, `end` and `close` must all be called from the same thread."""

    def __init__(self, session_id: str, root: Path) -> None:
        self._root = root
        self._opened = Activity(session_id, str(root), "open")  # the first line of its status
        self._doing: dict[str, Activity] = {}  # by key
        self._lock: int | None = None
        self._writing = threading.RLock()  # Any thread may find that the session's files have to be made.
        self.inbox: Path | None = None

    def others(self) -> list[str]:
        """Return the ids of the other sessions that are open in this workspace, or above or beneath it."""
        with suppress(OSError):
            peers = self._peers(self._join())
            return sorted({peer.opened.session for peer in peers if _concerns(peer.opened, self._opened)})
        return []

    def begin(self, kind: Literal["write", "command"], changes: Sequence[Delta] | None = None) -> str:
        """Announce an activity before it changes anything, and return its key. `changes` are those that it plans."""
        key = os.urandom(4).hex()
        try:
            with self._writing:
                self._doing[key] = replace(self._opened, kind=kind, key=key, changes=self._absolute(changes))
                _append(self._join().with_suffix(".status"), [self._doing[key]])
        except OSError as error:
            log.warning("Other sessions were not told of a change: %s", error)
        return key

    def end(self, key: str, changes: Sequence[Delta] | None) -> None:
        """Announce that an activity is over. `changes` are those made while it ran, or None if they are not known."""
        try:
            with self._writing:
                done = replace(self._doing.pop(key), changes=self._absolute(changes), is_over=True)
                inbox = self._join()
                _deliver([done], self._peers(inbox))  # This comes first, so that it is always in one of the two.
                if self._doing:
                    self._publish(inbox)
                else:  # This is the usual case, and far quicker than to write the file anew.
                    os.truncate(inbox.with_suffix(".status"), len(_lines([self._opened])))
        except OSError as error:
            log.warning("Other sessions were not told of a change: %s", error)

    def mark(self) -> int:
        """Return a mark for the present moment, which `since` takes."""
        with suppress(OSError):
            return self._join().stat().st_size
        return 0

    def since(self, mark: int) -> list[Activity]:
        """Return what other sessions have done here since `mark`, or are still doing."""
        try:
            ongoing = self._wait_for_writes()
            with self._join().open("rb") as inbox:
                inbox.seek(mark)
                ended = _parse(inbox.read())
        except OSError as error:
            log.warning("Other sessions could not be heard: %s", error)
            return [_UNKNOWN]
        return self.of_others([*ongoing, *ended])

    def _wait_for_writes(self) -> list[Activity]:
        """Wait for the writes under way, since the end of one says exactly what it did. Return what still goes on."""
        ongoing = self._ongoing()
        writes = {activity.key for activity in ongoing if activity.kind == "write"}
        deadline = time.monotonic() + _LONGEST_WRITE_S
        while any(activity.key in writes for activity in ongoing) and time.monotonic() < deadline:
            time.sleep(_POLL_S)
            ongoing = self._ongoing()
        return ongoing

    def of_others(self, activities: Iterable[Activity]) -> list[Activity]:
        """Keep other sessions' activities that concern this workspace, each in its latest form, in order of ending."""
        latest: dict[str, Activity] = {}
        for activity in activities:
            if activity.kind != "open" and _concerns(activity, self._opened):
                latest.pop(activity.key, None)
                latest[activity.key] = activity
        return list(latest.values())

    def read_copy(self, file: Path) -> list[Activity]:
        """Read a file into which the statuses and then the inbox were copied."""
        try:
            return self.of_others(_parse(file.read_bytes()))
        except OSError:
            return [_UNKNOWN]

    def close(self) -> None:
        for key in list(self._doing):
            self.end(key, None)
        if self.inbox and self._lock is not None:
            with suppress(OSError):
                self.inbox.with_suffix(".status").unlink(missing_ok=True)
                self.inbox.unlink(missing_ok=True)
            os.close(self._lock)
        self.inbox = None
        self._lock = None

    def _absolute(self, changes: Sequence[Delta] | None) -> tuple[Delta, ...] | None:
        if changes is None:
            return None
        return tuple(
            Delta(os.path.join(self._root, delta.path), delta.before, delta.after)  # noqa: PTH118
            for delta in changes
        )

    def _join(self) -> Path:
        """Return the inbox. It is made on first use, and again if something has cleaned the folder."""
        with self._writing:
            if self.inbox and self.inbox.exists() and self.inbox.with_suffix(".status").exists():
                return self.inbox
            return self._make_inbox()

    def _make_inbox(self) -> Path:
        if self._lock is not None:
            os.close(self._lock)
            self._lock = None
        folder = shared_folder()
        make_private_folder(folder)
        _remove_old_inboxes(folder)
        inbox = folder / f"{os.urandom(8).hex()}.inbox"
        self._lock = os.open(inbox, os.O_RDONLY | os.O_CREAT | os.O_EXCL, 0o600)
        fcntl.flock(self._lock, fcntl.LOCK_EX)
        self.inbox = inbox
        self._publish(inbox)
        return inbox

    def _publish(self, inbox: Path) -> None:
        status = [self._opened, *self._doing.values()]
        write_private(inbox.with_suffix(".status"), _lines(status), sync=False)

    def _ongoing(self) -> list[Activity]:
        activities = [activity for peer in self._peers(self._join()) for activity in peer.ongoing]
        return [activity for activity in activities if _concerns(activity, self._opened)]

    def _peers(self, own_inbox: Path) -> list[_Peer]:
        """Return the other sessions that are alive. What a dead one was doing is passed on to the inboxes."""
        peers = list(_read_statuses(own_inbox))
        living = [peer for peer in peers if is_file_locked(peer.inbox)]
        for peer in peers:
            if peer not in living:
                _deliver(peer.ongoing, [*living, _Peer(own_inbox, self._opened, [])])
                peer.inbox.with_suffix(".status").unlink(missing_ok=True)
        return living


def _concerns(activity: Activity, opened: Activity) -> bool:
    """Tell whether an activity matters to the session that `opened` describes."""
    if activity.session == opened.session:
        return False
    root = Path(opened.root)
    if root.is_relative_to(activity.root) or Path(activity.root).is_relative_to(root):
        return True
    # A session that works elsewhere can still change files here, through a mount.
    return any(delta.path.startswith(f"{root}/") for delta in activity.changes or ())


def _deliver(activities: list[Activity], peers: list[_Peer]) -> None:
    for peer in peers:
        if relevant := [activity for activity in activities if _concerns(activity, peer.opened)]:
            _append(peer.inbox, relevant)


def _append(file: Path, activities: list[Activity]) -> None:
    with file.open("ab", buffering=0) as opened:  # One write, so that no other comes in between.
        opened.write(_lines(activities))


def _read_statuses(own_inbox: Path) -> Iterator[_Peer]:
    """Yield every other session that has a status file, whether or not it is alive."""
    folder = own_inbox.parent
    for name in os.listdir(folder):  # noqa: PTH208
        if not name.endswith(".status") or name == f"{own_inbox.stem}.status":
            continue
        file = folder / name
        with suppress(FileNotFoundError):  # Its session has just closed.
            if activities := _parse(file.read_bytes()):
                yield _Peer(file.with_suffix(".inbox"), opened=activities[0], ongoing=activities[1:])


def _remove_old_inboxes(folder: Path) -> None:
    for inbox in folder.glob("*.inbox"):
        with suppress(FileNotFoundError):
            if time.time() - inbox.stat().st_mtime > _OLDEST_INBOX_S and not is_file_locked(inbox):
                inbox.unlink()


def _lines(activities: list[Activity]) -> bytes:
    return "".join(json.dumps(plain(activity)) + "\n" for activity in activities).encode()


def _parse(data: bytes) -> list[Activity]:
    activities = []
    for line in data.split(b"\n")[:-1]:  # A last line without its end is still being written.
        try:
            activities.append(build(Activity, json.loads(line)))
        except (KeyError, TypeError, ValueError):
            activities.append(_UNKNOWN)
    return activities
