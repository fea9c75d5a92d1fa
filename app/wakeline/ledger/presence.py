"""How sessions that work in one folder know of each other, and of what each is changing.

Every open session has two files in a folder of the user's. Its status says where it works and what it is doing now.
Its inbox, which it keeps locked while it lives, gets a line from another session for each thing that that has done.
Whatever overlapped a stretch of time is therefore in one or the other when the stretch ends.
"""

import fcntl
import json
import logging
import os
import stat
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from wakeline.config import environment
from wakeline.config.files import make_private_folder, write_private
from wakeline.core.codec import build, plain
from wakeline.core.values import Delta

log = logging.getLogger(__name__)

_LONGEST_WRITE_S = 2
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


_UNKNOWN = Activity("", "/", "command")  # When the others cannot be heard, anything may be theirs.


def shared_folder() -> Path:
    """Give the one place where all of a user's sessions meet, whatever home folder or state file each has."""
    folder = Path(f"/tmp/wakeline-{os.getuid()}")
    with suppress(OSError):
        folder.mkdir(0o700, exist_ok=True)
        status = folder.lstat()
        if status.st_uid == os.getuid() and status.st_mode == stat.S_IFDIR | 0o700:
            return folder
    return environment.home() / "running"


class Presence:
    def __init__(self, session_id: str, root: Path) -> None:
        self._session_id, self._root = session_id, root
        self._opened = Activity(session_id, str(root), "open")  # the first line of its status
        self._doing: dict[str, Activity] = {}
        self._lock: int | None = None
        self.inbox: Path | None = None

    def others(self) -> list[str]:
        """Give the ids of the other sessions that are open in this workspace, or above or beneath it."""
        with suppress(OSError):
            return sorted({opened.session for _, opened, _ in self._peers() if self._concerns(opened, self._root)})
        return []

    def begin(self, kind: Literal["write", "command"], changes: Sequence[Delta] | None = None) -> str:
        """Announce an activity before it changes anything, and give its key. `changes` are those that it plans."""
        key = os.urandom(4).hex()
        self._doing[key] = Activity(self._session_id, str(self._root), kind, key, self._absolute(changes))
        try:
            _append(self._join().with_suffix(".status"), [self._doing[key]])
        except OSError as error:
            log.warning("Other sessions were not told of a change: %s", error)
        return key

    def end(self, key: str, changes: Sequence[Delta] | None) -> None:
        """`changes` are those that were made while it ran, or None if they are not known."""
        done = replace(self._doing.pop(key), changes=self._absolute(changes), is_over=True)
        try:
            self._deliver([done], self._peers())  # This comes first, so that it is always in one place or the other.
            if self._doing:
                self._publish(self._join())
            else:  # This is the usual case, and far quicker than to write the file anew.
                os.truncate(self._join().with_suffix(".status"), len(_lines([self._opened])))
        except OSError as error:
            log.warning("Other sessions were not told of a change: %s", error)

    def mark(self) -> int:
        """Give the present moment, for `since`."""
        with suppress(OSError):
            return self._join().stat().st_size
        return 0

    def since(self, mark: int) -> list[Activity]:
        """Give what other sessions have done here since then, or are still doing. Call it from a thread."""
        try:
            ongoing = self._ongoing()
            writes = {each.key for each in ongoing if each.kind == "write"}
            deadline = time.monotonic() + _LONGEST_WRITE_S
            while any(each.key in writes for each in ongoing) and time.monotonic() < deadline:
                time.sleep(0.005)  # A write takes a moment, and its end says exactly what it did.
                ongoing = self._ongoing()
            with self._join().open("rb") as inbox:
                inbox.seek(mark)
                ended = _parse(inbox.read())
        except OSError as error:
            log.warning("Other sessions could not be heard: %s", error)
            return [_UNKNOWN]
        return self.of_others([*ongoing, *ended])

    def of_others(self, activities: Iterable[Activity]) -> list[Activity]:
        """Keep those of other sessions that concern this workspace, each in its latest form, in order of ending."""
        latest: dict[str, Activity] = {}
        for each in activities:
            if each.kind != "open" and self._concerns(each, self._root):
                latest.pop(each.key, None)
                latest[each.key] = each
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
        self.inbox = self._lock = None

    def _concerns(self, activity: Activity, root: Path, session_id: str = "") -> bool:
        """Tell whether it matters to the session that works at `root`, which is this one unless another is named."""
        if activity.session == (session_id or self._session_id):
            return False
        if root.is_relative_to(activity.root) or Path(activity.root).is_relative_to(root):
            return True
        return any(delta.path.startswith(f"{root}/") for delta in activity.changes or ())  # as in a mount

    def _absolute(self, changes: Sequence[Delta] | None) -> tuple[Delta, ...] | None:
        if changes is None:
            return None
        return tuple(Delta(os.path.join(self._root, x.path), x.before, x.after) for x in changes)  # noqa: PTH118

    def _join(self) -> Path:
        """Give the inbox. It is made on first use, and again if something has cleaned the folder."""
        if self.inbox and self.inbox.exists() and self.inbox.with_suffix(".status").exists():
            return self.inbox
        if self._lock is not None:
            os.close(self._lock)
            self._lock = None
        make_private_folder(folder := shared_folder())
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
        return [each for _, _, doing in self._peers() for each in doing if self._concerns(each, self._root)]

    def _peers(self) -> list[tuple[Path, Activity, list[Activity]]]:
        """Give each other live session's inbox, place and activities. What a dead one was doing is passed on."""
        own = self._join()
        found = list(_statuses(own.parent, but=own))
        living = [each for each in found if _is_locked(each[0])]
        for dead in (each for each in found if each not in living):
            inbox, _, doing = dead
            self._deliver(doing, [*living, (own, self._opened, [])])
            inbox.with_suffix(".status").unlink(missing_ok=True)
        return living

    def _deliver(self, activities: list[Activity], peers: list[tuple[Path, Activity, list[Activity]]]) -> None:
        for inbox, opened, _ in peers:
            if news := [each for each in activities if self._concerns(each, Path(opened.root), opened.session)]:
                _append(inbox, news)


def _append(file: Path, activities: list[Activity]) -> None:
    with file.open("ab", buffering=0) as opened:  # One write, so that no other comes in between.
        opened.write(_lines(activities))


def _statuses(folder: Path, but: Path) -> Iterator[tuple[Path, Activity, list[Activity]]]:
    for file in (folder / name for name in os.listdir(folder) if name.endswith(".status")):  # noqa: PTH208
        if file.stem == but.stem:
            continue
        with suppress(FileNotFoundError):  # Its session has just closed.
            if lines := _parse(file.read_bytes()):
                yield file.with_suffix(".inbox"), lines[0], lines[1:]


def _is_locked(path: Path) -> bool:
    try:
        with path.open("rb") as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except OSError as error:
        return isinstance(error, BlockingIOError)
    return False


def _remove_old_inboxes(folder: Path) -> None:
    for inbox in folder.glob("*.inbox"):
        with suppress(FileNotFoundError):
            if time.time() - inbox.stat().st_mtime > _OLDEST_INBOX_S and not _is_locked(inbox):
                inbox.unlink()


def _lines(activities: list[Activity]) -> bytes:
    return "".join(json.dumps(plain(each)) + "\n" for each in activities).encode()


def _parse(data: bytes) -> list[Activity]:
    activities = []
    for line in data.split(b"\n")[:-1]:  # A last line without its end is still being written.
        try:
            activities.append(build(Activity, json.loads(line)))
        except (KeyError, TypeError, ValueError):
            activities.append(_UNKNOWN)
    return activities
