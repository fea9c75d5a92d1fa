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
UNREADABLE = "unreadable 0 0"  # the version of a path of which not even the time and size are known


def version_without_contents(reason: str, status: os.stat_result, mark: object = None) -> str:
    """Return the version of something that is not copied. It changes with `mark`, or else with the size and mode."""
    checksum = zlib.crc32(repr(mark or (status.st_size, status.st_mode)).encode())
    return f"{reason} {status.st_mtime_ns} {checksum:x}"


def version_of(path: str, blobs: Blobs, largest_bytes: int = LARGEST_BYTES) -> str:
    """Return the version of what is at `path`, and store its contents in the blobs without syncing them."""
    try:
        status = os.lstat(path)
    except OSError as error:
        return UNREADABLE if isinstance(error, PermissionError) else ""
    mode = stat.S_IMODE(status.st_mode)
    try:
        if stat.S_ISDIR(status.st_mode):
            return f"folder {mode:o}"
        if stat.S_ISLNK(status.st_mode):
            return f"link {blobs.put(os.readlink(os.fsencode(path)), sync=False)}"  # noqa: PTH115
        if not stat.S_ISREG(status.st_mode):
            return UNREADABLE
        if status.st_size > largest_bytes:
            return version_without_contents("large", status)
        # It may have become a pipe or a link since it was looked at.
        with os.fdopen(os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb", buffering=0) as file:
            data = file.readall()
    except FileNotFoundError:
        return ""
    except OSError:
        return version_without_contents("unreadable", status)
    return f"file {mode:o} {blobs.put(data, sync=False)}"


def is_reachable(path: Path) -> bool:
    """Tell whether no link lies on the way to a path. Through a link, it would be some other file."""
    return os.path.realpath(path.parent) == str(path.parent)


def read_version(root: Path, blobs: Blobs, name: str) -> str:
    """Return the version of one path. Where the owner has only taken their own right to read it, it is read anyway."""
    path = root / name
    if not is_reachable(path):
        return ""
    version = version_of(str(path), blobs)
    if kind(version) != "unreadable":
        return version
    with suppress(OSError), ExitStack() as stack:
        for folder in reversed(path.parents):
            if root in folder.parents and not os.access(folder, os.R_OK | os.X_OK):
                stack.enter_context(with_added_rights(folder, stat.S_IRUSR | stat.S_IXUSR))
        if not is_reachable(path):
            return ""
        if path.is_symlink() or not path.is_file():
            return version_of(str(path), blobs)
        with with_added_rights(path, stat.S_IRUSR) as mode:
            readable = version_of(str(path), blobs)
        return f"file {mode:o} {blob_of(readable)}" if kind(readable) == "file" else version
    return version


@contextmanager
def with_added_rights(path: Path, rights: int) -> Iterator[int]:
    """Add permission bits to a path while the block runs. Yield the mode that it had, and will get back."""
    mode = stat.S_IMODE(path.stat().st_mode)
    path.chmod(mode | rights)
    try:
        yield mode
    finally:
        path.chmod(mode)
