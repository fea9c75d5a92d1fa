"""Writing and locking our own files, which only their owner may read."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from wakeline.config.disk.atomic_write import drafting, write_new


def make_private_folder(path: Path) -> None:
    """Make a folder and its parents, so that every new one is its owner's alone and survives a power cut."""
    for folder in make_private_folder_unsynced(path):
        sync_folder(folder.parent)


def make_private_folder_unsynced(path: Path) -> list[Path]:
    """Make a folder and its parents, each its owner's alone. Return the new ones, whose parents need a sync."""
    if path.is_dir():
        return []
    made = make_private_folder_unsynced(path.parent)
    path.mkdir(mode=0o700, exist_ok=True)
    return [*made, path]


def sync_folder(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def write_private(path: Path, data: bytes, *, sync: bool = True) -> None:
    """Replace a file in one step: a reader, or a crash, finds the old contents or the new."""
    path = path.resolve()
    make_private_folder(path.parent)
    with drafting(path) as draft:
        write_new(draft, data, sync=sync)
    if sync:
        sync_folder(path.parent)


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """Hold a file's lock while the block runs, waiting for it first. The system frees it if its holder dies."""
    make_private_folder(path.parent)
    with path.open("a") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        yield


def is_file_locked(path: Path) -> bool:
    """Tell whether someone holds an exclusive lock on a file. One that cannot be opened counts as free."""
    try:
        with path.open("rb") as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except OSError as error:
        return isinstance(error, BlockingIOError)
    return False
