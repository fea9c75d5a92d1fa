"""The one way to write a file: into a draft of its own, which then takes the file's place in one step.

A change that depends on what the file holds is made inside `folder_locked`, from the check to the rename.
"""

import errno
import fcntl
import hashlib
import os
import re
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

_DRAFT = re.compile(r"\.wakeline-[0-9a-f]{12}-[0-9a-f]{8}\.tmp")
_LONGEST_WAIT_S = 10
_RETRY_EVERY_S = 0.002


def is_draft(name: str) -> bool:
    return bool(_DRAFT.fullmatch(name))


def _draft_prefix(path: Path) -> str:
    """Return how this file's drafts begin. A hash keeps the name short, and lets them be found after a crash."""
    return f".wakeline-{hashlib.sha256(os.fsencode(path.name)).hexdigest()[:12]}"


@contextmanager
def drafting(path: Path) -> Iterator[Path]:
    """Yield a free name beside `path`. What the block makes there replaces `path`, unless the block raises."""
    draft = path.with_name(f"{_draft_prefix(path)}-{os.urandom(4).hex()}.tmp")
    try:
        yield draft
        draft.replace(path)
    except BaseException as error:
        with suppress(OSError):
            draft.unlink()
        if isinstance(error, OSError) and error.filename in (None, draft, str(draft)):
            raise OSError(error.errno, error.strerror, str(path)) from error  # The user knows only this name.
        raise


def write_new(path: Path, data: bytes, *, mode: int = 0o600, sync: bool = True) -> None:
    """Make a file that does not exist yet. The umask applies to `mode`."""
    with os.fdopen(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode), "wb") as file:
        file.write(data)
        file.flush()
        if sync:
            os.fsync(file.fileno())


def give_owner(path: Path, like: os.stat_result) -> None:
    with suppress(OSError):  # Only root may give a file away.
        os.chown(path, like.st_uid, like.st_gid)


@contextmanager
def folder_locked(folder: Path) -> Iterator[None]:
    """Keep every other wakeline process and thread from changing the files of this folder.

    The lock is on the folder itself, so it leaves nothing behind and holds for a file that does not exist yet.
    """
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    try:
        lock_soon(descriptor, folder)
        yield
    finally:
        os.close(descriptor)


def lock_soon(descriptor: int, path: Path) -> None:
    """Take a lock that lasts until `descriptor` is closed. Another program may hold it for good, so the wait ends."""
    deadline = time.monotonic() + _LONGEST_WAIT_S
    while True:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            return
        except BlockingIOError:
            if time.monotonic() > deadline:
                raise OSError(errno.EBUSY, "Another program keeps it locked", str(path)) from None
            time.sleep(_RETRY_EVERY_S)


def remove_drafts(path: Path) -> None:
    """Delete the drafts of this file that a crash left. One in use is safe, since its writer holds the lock."""
    with suppress(OSError), folder_locked(path.parent):
        for draft in path.parent.glob(f"{_draft_prefix(path)}*.tmp"):
            draft.unlink()
