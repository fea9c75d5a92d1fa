"""Appending to a ledger file, as its only writer."""

import fcntl
import os
import shutil
import threading
from contextlib import suppress
from pathlib import Path

from wakeline.config.disk.private_files import is_file_locked, make_private_folder_unsynced, sync_folder
from wakeline.core.codec import line_of
from wakeline.core.errors import StorageError
from wakeline.core.events import Record

LEDGER = "ledger.jsonl"
_LONGEST_HOLDER_BYTES = 200


class SessionInUseError(StorageError):
    pass


class LedgerWriter:
    """Holds the session's lock until it is closed or the process ends."""

    def __init__(self, folder: Path) -> None:
        self.path = folder / LEDGER
        try:
            new_folders = make_private_folder_unsynced(folder)
            self._lock = _take_lock(folder)
            self._file = os.open(self.path, os.O_RDWR | os.O_APPEND | os.O_CREAT, 0o600)
        except OSError as error:
            raise StorageError(
                f"Cannot write to {folder}: {error.strerror}. Use --state-file for another place, or --no-state."
            ) from error
        self._unsynced_folders = [folder, *(new.parent for new in new_folders)]
        self._is_open = True
        self._close_lock = threading.Lock()  # It keeps the file open while another thread syncs it.
        self.size = os.fstat(self._file).st_size
        self._mid_line = self.size > 0 and os.pread(self._file, 1, self.size - 1) != b"\n"

    def append(self, records: list[Record]) -> None:
        """Add all of the records, or else add none and raise StorageError. This does not sync."""
        data = "".join(f"{line_of(record)}\n" for record in records).encode()
        if self._mid_line:
            data = b"\n" + data
        try:
            unwritten = memoryview(data)
            while unwritten:
                written = os.write(self._file, unwritten)
                unwritten = unwritten[written:]
        except OSError as error:
            try:
                os.ftruncate(self._file, self.size)
            except OSError:
                self._mid_line = True
            raise self._cannot_write(error) from error
        self.size += len(data)
        self._mid_line = False

    def sync(self) -> None:
        """Make all that has been appended survive a power cut. Any thread may call this, even after `close`."""
        with self._close_lock:
            try:
                if not self._is_open:
                    return
                os.fsync(self._file)
                for folder in self._unsynced_folders:
                    sync_folder(folder)
                self._unsynced_folders = []
            except OSError as error:
                raise self._cannot_write(error) from error

    def close(self) -> None:
        with self._close_lock:
            self._is_open = False
            os.close(self._file)
            os.close(self._lock)

    def discard(self) -> None:
        """Close the ledger, and remove the session's folder if nothing was ever written."""
        if not self.size:
            shutil.rmtree(self.path.parent, ignore_errors=True)
        self.close()

    def _cannot_write(self, error: OSError) -> StorageError:
        return StorageError(f"Cannot write to {self.path}: {error.strerror}. Free some space, then resume the session.")


def is_locked(folder: Path) -> bool:
    """Tell whether the session in this folder has a writer."""
    return is_file_locked(folder / "lock")


def _take_lock(folder: Path) -> int:
    """Lock the session, and write in the lock file who holds it, for others' errors. Return its descriptor."""
    descriptor = os.open(folder / "lock", os.O_RDWR | os.O_CREAT, 0o600)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        holder = os.read(descriptor, _LONGEST_HOLDER_BYTES).decode(errors="replace").strip() or "another process"
        os.close(descriptor)
        raise SessionInUseError(
            f"Session {folder.name} is in use by {holder}. Close it there, or read it with "
            f"`wakeline sessions show {folder.name}`."
        ) from None
    holder = _describe_this_process()
    with suppress(OSError):  # A full disk must not keep the session from opening.
        os.ftruncate(descriptor, 0)
        os.write(descriptor, holder.encode())
    return descriptor


def _describe_this_process() -> str:
    process = f"process {os.getpid()} on {os.uname().nodename}"
    for stream in (0, 2):  # standard input and standard error
        if os.isatty(stream):
            return f"{process}, terminal {os.ttyname(stream)}"
    return process
