"""Reading what one path holds, as a version whose contents are in the blobs."""

import os
import stat
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from wakeline.core.versions import blob_of, kind
from wakeline.ledger.blobs import Blobs

LARGEST_KEPT_BYTES = 10_000_000
LARGEST_BYTES = 200_000_000  # for a file that was once smaller, or that a file tool changes


def not_kept(why: str, status: os.stat_result, mark: object = None) -> str:
    return f"{why} {status.st_mtime_ns} {zlib.crc32(repr(mark or (status.st_size, status.st_mode)).encode()):x}"


def version_of(path: str, blobs: Blobs, largest: int = LARGEST_BYTES) -> str:
    try:
        status = os.lstat(path)
    except OSError as error:
        return "unreadable 0 0" if isinstance(error, PermissionError) else ""
    mode = stat.S_IMODE(status.st_mode)
    try:
        if stat.S_ISDIR(status.st_mode):
            return f"folder {mode:o}"
        if stat.S_ISLNK(status.st_mode):
            return f"link {blobs.put(os.readlink(os.fsencode(path)), sync=False)}"  # noqa: PTH115
        if not stat.S_ISREG(status.st_mode):
            return "unreadable 0 0"
        if status.st_size > largest:
            return not_kept("large", status)
        # It may have become a pipe or a link since it was looked at.
        with os.fdopen(os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb", buffering=0) as file:
            data = file.readall()
    except FileNotFoundError:
        return ""
    except OSError:
        return not_kept("unreadable", status)
    return f"file {mode:o} {blobs.put(data, sync=False)}"


def is_reachable(path: Path) -> bool:
    """Whether no link lies on the way to it. Through one it would be some other file."""
    return os.path.realpath(path.parent) == str(path.parent)


def look(root: Path, blobs: Blobs, name: str) -> str:
    """Give the version of one path. Where the owner has only taken their own right to read it, it is read anyway."""
    path = root / name
    if not is_reachable(path):
        return ""
    version = version_of(str(path), blobs)
    if kind(version) != "unreadable":
        return version
    with suppress(OSError), ExitStack() as stack:
        for folder in reversed(path.parents):
            if root in folder.parents and not os.access(folder, os.R_OK | os.X_OK):
                stack.enter_context(opened_up(folder, stat.S_IRUSR | stat.S_IXUSR))
        if not is_reachable(path):
            return ""
        if path.is_symlink() or not path.is_file():
            return version_of(str(path), blobs)
        with opened_up(path, stat.S_IRUSR) as mode:
            readable = version_of(str(path), blobs)
        return f"file {mode:o} {blob_of(readable)}" if kind(readable) == "file" else version
    return version


@contextmanager
def opened_up(path: Path, rights: int) -> Iterator[int]:
    """Add these rights for a moment. Give the mode that it had, and gets back."""
    mode = stat.S_IMODE(path.stat().st_mode)
    path.chmod(mode | rights)
    try:
        yield mode
    finally:
        path.chmod(mode)
