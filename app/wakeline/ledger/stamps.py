"""Files' stamps, by which a scan tells that a file has not changed, and the cache that keeps them between processes."""

import hashlib
import json
import os
from collections.abc import Callable, Container
from contextlib import suppress
from operator import attrgetter
from pathlib import Path

from wakeline.config.disk.private_files import write_private
from wakeline.core.versions import blob_of
from wakeline.ledger.blobs import Blobs

# A stamp holds a file's ctime and mtime, in nanoseconds, and its size. It is a plain tuple, since every scan makes one
# for each file of the workspace.
Stamp = tuple[int, int, int]
stamp_of: Callable[[os.stat_result], Stamp] = attrgetter("st_ctime_ns", "st_mtime_ns", "st_size")
CTIME, MTIME, SIZE = range(3)

# For each path that has been read, this holds the stamp that it had then, and its version.
ReadVersions = dict[str, tuple[Stamp, str]]


def stamps_in(folder_descriptor: int, names: list[str]) -> list[Stamp | None]:
    """Return the stamps of these files of an open folder, with None for a file that has just gone."""
    try:
        return [stamp_of(os.lstat(name, dir_fd=folder_descriptor)) for name in names]
    except FileNotFoundError:
        # Halving the list finds the missing file, and spares the usual case a check for each one.
        if len(names) == 1:
            return [None]
        half = len(names) // 2
        return stamps_in(folder_descriptor, names[:half]) + stamps_in(folder_descriptor, names[half:])


def stamps_file(blobs: Blobs, workspace: str) -> Path | None:
    if not blobs.folder:
        return None
    name = hashlib.sha256(os.fsencode(workspace)).hexdigest()[:16]
    return blobs.folder.parent / "stamps" / f"{name}.json"


def load_stamps(blobs: Blobs, workspace: str) -> ReadVersions:
    """Return what an earlier process read in this workspace, as far as its blobs are still intact."""
    try:
        file = stamps_file(blobs, workspace)
        rows = json.loads(file.read_bytes()) if file else []
        saved = {path: ((ctime_ns, mtime_ns, size), version) for path, ctime_ns, mtime_ns, size, version in rows}
        intact = blobs.hold({blob_of(version) for _, version in saved.values()})
        return {path: (stamp, version) for path, (stamp, version) in saved.items() if blob_of(version) in intact}
    except (OSError, ValueError, TypeError, AttributeError):
        return {}


def save_stamps(blobs: Blobs, workspace: str, read: ReadVersions, *, existing: Container[str]) -> None:
    """Save what has been read of the `existing` paths, so that the next process need not read them."""
    rows = [(path, *stamp, version) for path, (stamp, version) in read.items() if path in existing and blob_of(version)]
    if file := stamps_file(blobs, workspace):
        with suppress(OSError):  # The cache only saves time.
            write_private(file, json.dumps(rows).encode(), sync=False)
