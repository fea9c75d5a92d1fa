"""Saving a workspace file, unless someone else has changed it first."""

import os
import shutil
from contextlib import suppress
from pathlib import Path

from wakeline.config.disk.atomic_write import drafting, folder_locked, give_owner, lock_soon, write_new
from wakeline.config.disk.private_files import sync_folder
from wakeline.tools.files.reader import sha256


class ChangedMeanwhileError(Exception):
    """The file no longer has the contents that the change was prepared for."""


def hash_on_disk(path: Path) -> str | None:
    return sha256(path.read_bytes()) if path.is_file() else None


def save(path: Path, data: bytes, *, expected_hash: str | None) -> None:
    """Write all of `data`, or raise and leave the file as it was. `expected_hash` is None for a new file."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with folder_locked(path.parent):
        status = path.stat() if path.exists() else None
        # Renaming over a file would part it from its other hard links, and needs a folder that we may write in.
        if status and (status.st_nlink > 1 or not os.access(path.parent, os.W_OK)):
            _overwrite(path, data, expected_hash)
            return
        with drafting(path) as draft:
            write_new(draft, data, mode=0o600 if status else 0o666)
            if status:
                give_owner(draft, status)
                shutil.copystat(path, draft)
                os.utime(draft)
            # An editor takes no lock, so the check comes as late as it can.
            if hash_on_disk(path) != expected_hash:
                raise ChangedMeanwhileError
    with suppress(OSError):  # The file has been replaced, so this is no failure to write it.
        sync_folder(path.parent)


def _overwrite(path: Path, data: bytes, expected_hash: str | None) -> None:
    with path.open("r+b", buffering=0) as file:
        lock_soon(file.fileno(), path)  # Its other names may be in other folders.
        before = file.readall()
        if sha256(before) != expected_hash:
            raise ChangedMeanwhileError
        try:
            _replace_contents(file.fileno(), data)
        except OSError:
            _replace_contents(file.fileno(), before)  # This needs no new space, so it works on a full disk.
            raise


def _replace_contents(descriptor: int, data: bytes) -> None:
    written = 0
    while written < len(data):
        written += os.pwrite(descriptor, data[written:], written)
    os.ftruncate(descriptor, len(data))
    os.fsync(descriptor)
