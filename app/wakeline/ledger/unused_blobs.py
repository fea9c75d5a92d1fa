"""Deleting the blobs that no session needs, while other processes go on working."""

import fcntl
import time
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from wakeline.config.atomic_write import is_draft
from wakeline.config.files import locked
from wakeline.core.errors import StorageError
from wakeline.ledger.blobs import DAMAGED, LEASES, LOCK
from wakeline.ledger.references import DIGEST, References
from wakeline.ledger.scanner import stamps_file
from wakeline.ledger.store import Store
from wakeline.ledger.writer import LEDGER

_OLDEST_DRAFT_S = 3600


def prune(
    store: Store, *, dry_run: bool = False, without: str = "", damaged: Collection[bytes] = ()
) -> tuple[int, int]:
    """Give how many blobs it freed, and their bytes.

    `without` is a session that is being deleted, and so needs nothing. Of the blobs that were set aside as damaged,
    only those named in `damaged` may go.
    """
    if not (folder := store.blobs.folder) or not folder.is_dir():
        return 0, 0
    references, sizes = References(store), []
    ledger_sizes: dict[Path, int] = {}

    def read_ledgers() -> None:
        for ledger in folder.parent.glob(f"sessions/*/{LEDGER}"):
            if ledger.parent.name == without:
                continue
            with suppress(FileNotFoundError):  # It has just been deleted.
                if ledger_sizes.get(ledger) != ledger.stat().st_size:
                    data = ledger.read_bytes()
                    ledger_sizes[ledger] = len(data)
                    references.add(ledger.parent.name, data)

    try:
        read_ledgers()  # Most of the work, before anyone has to wait.
        with locked(folder / LOCK):
            # The leases first: whatever a process names in a ledger, it does before its lease ends.
            needed = {digest for lease in (folder / LEASES).glob("*") for digest in _leased(lease)}
            read_ledgers()
            needed |= references.possible
            set_aside = [blob for blob in folder.glob(f"{DAMAGED}/*") if blob.name.encode() in damaged]
            for blob in (*folder.glob("??/*"), *set_aside):
                if blob.name.encode() not in needed and not _is_being_written(blob):
                    sizes.append(blob.stat().st_size)
                    if not dry_run:
                        blob.unlink()
        in_use = {stamps_file(store.blobs, summary.workspace) for summary in store.sessions() if summary.id != without}
        for file in () if dry_run else set(folder.parent.glob("stamps/*.json")) - in_use:
            file.unlink(missing_ok=True)
    except OSError as error:
        raise StorageError(f"Pruning stopped at {error.filename}: {error.strerror}.") from error
    return len(sizes), sum(sizes)


def _is_being_written(file: Path) -> bool:
    """Tell a draft that is in use from one that a crash left."""
    try:
        return is_draft(file.name) and time.time() - file.stat().st_mtime < _OLDEST_DRAFT_S
    except FileNotFoundError:  # It has just been renamed.
        return True


def _leased(lease: Path) -> list[bytes]:
    with suppress(FileNotFoundError), lease.open("rb") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return DIGEST.findall(file.read())
        lease.unlink()  # Its process has died.
    return []
