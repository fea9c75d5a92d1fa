"""Deleting the blobs that no session needs, while other processes go on working."""

import fcntl
import time
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from wakeline.config.disk.atomic_write import is_draft
from wakeline.config.disk.private_files import locked
from wakeline.core.errors import StorageError
from wakeline.ledger.blobs import DAMAGED, LEASES, LOCK
from wakeline.ledger.references import DIGEST, References
from wakeline.ledger.stamps import stamps_file
from wakeline.ledger.store import Store
from wakeline.ledger.writer import LEDGER

_OLDEST_DRAFT_S = 3600


class Freed(NamedTuple):
    blob_count: int
    byte_count: int


def prune(store: Store, *, dry_run: bool = False, without: str = "", damaged: Collection[bytes] = ()) -> Freed:
    """Delete the blobs that no session needs.

    `without` is a session that is being deleted, and so needs nothing. Of the blobs that were quarantined as damaged,
    only those named in `damaged` may go.
    """
    folder = store.blobs.folder
    if not folder or not folder.is_dir():
        return Freed(0, 0)
    ledgers = _Ledgers(store, folder.parent / "sessions", without)
    sizes = []
    try:
        ledgers.read_changed()  # This is most of the work, and is done before anyone has to wait.
        with locked(folder / LOCK):
            # The leases come first: whatever a process names in a ledger, it does before its lease ends.
            needed = {digest for lease in (folder / LEASES).glob("*") for digest in _read_lease(lease)}
            ledgers.read_changed()
            needed |= ledgers.references.possible
            quarantined = [blob for blob in folder.glob(f"{DAMAGED}/*") if blob.name.encode() in damaged]
            for blob in (*folder.glob("??/*"), *quarantined):
                if blob.name.encode() not in needed and not _is_being_written(blob):
                    sizes.append(blob.stat().st_size)
                    if not dry_run:
                        blob.unlink()
        in_use = {stamps_file(store.blobs, summary.workspace) for summary in store.sessions() if summary.id != without}
        if not dry_run:
            for file in set(folder.parent.glob("stamps/*.json")) - in_use:
                file.unlink(missing_ok=True)
    except OSError as error:
        raise StorageError(f"Pruning stopped at {error.filename}: {error.strerror}.") from error
    return Freed(len(sizes), sum(sizes))


class _Ledgers:
    """Collects the references in every ledger but one, and reads a ledger again only if its size has changed."""

    def __init__(self, store: Store, sessions_folder: Path, skipped_session: str) -> None:
        self.references = References(store)
        self._sessions_folder = sessions_folder
        self._skipped_session = skipped_session
        self._sizes: dict[Path, int] = {}

    def read_changed(self) -> None:
        for ledger in self._sessions_folder.glob(f"*/{LEDGER}"):
            session_id = ledger.parent.name
            if session_id == self._skipped_session:
                continue
            with suppress(FileNotFoundError):  # It has just been deleted.
                if self._sizes.get(ledger) != ledger.stat().st_size:
                    data = ledger.read_bytes()
                    self._sizes[ledger] = len(data)
                    self.references.add(session_id, data)


def _is_being_written(file: Path) -> bool:
    """Tell a draft that is in use from one that a crash left."""
    try:
        return is_draft(file.name) and time.time() - file.stat().st_mtime < _OLDEST_DRAFT_S
    except FileNotFoundError:  # It has just been renamed.
        return True


def _read_lease(lease: Path) -> list[bytes]:
    """Return the digests in a lease. One whose process has died holds nothing, and is deleted."""
    with suppress(FileNotFoundError), lease.open("rb") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return DIGEST.findall(file.read())
        lease.unlink()
    return []
