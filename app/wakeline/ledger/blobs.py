"""Contents stored once, by hash."""

import fcntl
import hashlib
import os
import sys
import threading
from collections.abc import Collection, Iterable, Iterator, Set
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from weakref import WeakSet

from wakeline.config.disk.atomic_write import drafting, write_new
from wakeline.config.disk.private_files import make_private_folder, make_private_folder_unsynced, sync_folder
from wakeline.core.errors import StorageError

DAMAGED = "damaged"
LEASES = "leases"
LOCK = "lock"
_MOST_SYNCED_ONE_BY_ONE = 300  # With more blobs than this, it is quicker to sync the whole disk.


@dataclass(frozen=True, slots=True)
class _Lease:
    """A file that lists the blobs in use. It stays locked while its session is open."""

    path: Path
    descriptor: int
    prune_lock: int  # the descriptor of the lock that a prune holds while it deletes


class Blobs:
    """A blob is in use before any ledger names it, so each open session lists those that it uses in a lease."""

    def __init__(self, folder: Path | None) -> None:
        """Keep the blobs in `folder`, or in memory if it is None."""
        self.folder = folder
        self._memory: dict[str, bytes] = {}
        self._lease: _Lease | None = None
        self._lease_lock = threading.Lock()
        self._unsynced: set[str] = set()
        self._new_folders: set[Path] = set()  # Their parents have yet to be synced.
        self._sessions: WeakSet[Blobs] = WeakSet()

    def for_session(self) -> "Blobs":
        """Return the same blobs under a lease of their own, so that a closed session's can be deleted at once."""
        blobs = Blobs(self.folder)
        blobs._memory = self._memory
        self._sessions.add(blobs)
        return blobs

    def path(self, digest: str) -> str:
        return f"{self.folder}/{digest[:2]}/{digest}"

    def put(self, data: bytes, *, sync: bool = True) -> str:
        """Store the data, even over a damaged copy, and return its digest. Until synced, a power cut may lose it."""
        digest = hashlib.sha256(data).hexdigest()
        if self.folder is None:
            self._memory[digest] = data
            return digest
        with self._as_storage_error():
            self._add_to_lease([digest])
            if self._read(digest) != data:
                self._write(Path(self.path(digest)), data)
                self._unsynced.add(digest)
        if sync:
            self.sync([digest])
        return digest

    def hold(self, digests: Set[str]) -> set[str]:
        """Keep these blobs from being pruned until `close`. Return those that are stored and intact."""
        if self.folder is not None:
            with self._as_storage_error():
                self._add_to_lease(digests)
        return {digest for digest in digests if self.get(digest) is not None}

    def sync(self, digests: Collection[str]) -> None:
        paths = {Path(self.path(digest)) for digest in digests if digest and self.folder}
        new_folders = self._new_folders.copy()
        with self._as_storage_error():
            if self.folder and len(paths) > _MOST_SYNCED_ONE_BY_ONE:
                _sync_disk_of(self.folder)
            else:
                for path in (*paths, *{path.parent for path in (*paths, *new_folders)}):
                    with suppress(FileNotFoundError):
                        sync_folder(path)
        self._unsynced.difference_update(digests)
        self._new_folders -= new_folders

    def sync_all(self) -> None:
        """Make all that has been stored so far survive a power cut."""
        self.sync(self._unsynced.copy())

    def get(self, digest: str) -> bytes | None:
        """Return a blob's contents, or None if it is lost or damaged."""
        if self.folder is None:
            return self._memory.get(digest)
        data = self._read(digest)
        return data if data is not None and hashlib.sha256(data).hexdigest() == digest else None

    def quarantine(self, digest: str) -> None:
        """Move a damaged blob out of the store. Most of its bytes may still be of use to a person."""
        assert self.folder
        with self._as_storage_error(), suppress(FileNotFoundError):
            make_private_folder(self.folder / DAMAGED)
            Path(self.path(digest)).replace(self.folder / DAMAGED / digest)

    def close(self) -> None:
        for session in list(self._sessions):
            session.close()
        with self._lease_lock:
            if self._lease:
                with suppress(OSError):
                    self._lease.path.unlink()
                os.close(self._lease.descriptor)
                os.close(self._lease.prune_lock)
                self._lease = None

    def _read(self, digest: str) -> bytes | None:
        try:
            with open(self.path(digest), "rb", buffering=0) as file:  # noqa: PTH123
                return file.readall()
        except (OSError, ValueError):  # A damaged digest may be no path at all.
            return None

    def _write(self, path: Path, data: bytes) -> None:
        self._new_folders.update(make_private_folder_unsynced(path.parent))
        with drafting(path) as draft:
            write_new(draft, data, sync=False)

    def _add_to_lease(self, digests: Iterable[str]) -> None:
        """List the digests in the lease, so that no later prune deletes them. This waits for one that is deleting."""
        assert self.folder
        with self._lease_lock:
            if self._lease:
                prune_lock = self._lease.prune_lock
            else:
                self._new_folders.update(make_private_folder_unsynced(self.folder / LEASES))
                prune_lock = os.open(self.folder / LOCK, os.O_RDWR | os.O_CREAT, 0o600)
            fcntl.flock(prune_lock, fcntl.LOCK_SH)
            try:
                if not self._lease:
                    path = self.folder / LEASES / os.urandom(8).hex()
                    descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600)
                    self._lease = _Lease(path, descriptor, prune_lock)
                    fcntl.flock(descriptor, fcntl.LOCK_EX)
                unwritten = "".join(f"{digest}\n" for digest in digests).encode()
                while unwritten:
                    written = os.write(self._lease.descriptor, unwritten)
                    unwritten = unwritten[written:]
            finally:
                fcntl.flock(prune_lock, fcntl.LOCK_UN)

    @contextmanager
    def _as_storage_error(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise StorageError(f"Cannot write to {self.folder}: {error.strerror}.") from error


def _sync_disk_of(folder: Path) -> None:
    if sys.platform != "linux":
        os.sync()
        return
    import ctypes  # Python has no call for one disk alone, and another disk may be slow.

    descriptor = os.open(folder, os.O_RDONLY)
    try:
        if ctypes.CDLL(None, use_errno=True).syncfs(descriptor):
            raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    finally:
        os.close(descriptor)
