"""Reading what one path holds, as a version whose contents are in the blobs."""

import os
import stat
import zlib
from pathlib import Path

from wakeline.ledger.blobs import Blobs

LARGEST_KEPT_BYTES = 10_000_000
LARGEST_BYTES = 200_000_000  # for a file that was once smaller, or that a file tool changes


def not_kept(why: str, status: os.stat_result, mark: object = None) -> str:
    return f"{why} {status.st_mtime_ns} {zlib.crc32(repr(mark or (status.st_size, status.st_mode)).encode()):x}"


def version_of(path: str, blobs: Blobs, largest: int = LARGEST_BYTES) -> str:
    try:
        status = os.lstat(path)
    except OSError as error:
        return "unreadable 0 0" * isinstance(error, PermissionError)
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
    return version_of(str(root / name), blobs) if is_reachable(root / name) else ""
