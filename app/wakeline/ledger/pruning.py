"""Deleting the blobs that no session needs, while other processes go on working."""

import fcntl
import re
import time
from contextlib import suppress
from pathlib import Path

from wakeline.config.files import locked
from wakeline.config.writing import is_draft
from wakeline.core.errors import StorageError
from wakeline.core.fold import replay
from wakeline.ledger.blobs import LEASES, LOCK
from wakeline.ledger.scanning import stamps_file
from wakeline.ledger.store import Store
from wakeline.ledger.trees import listing_in
from wakeline.ledger.writing import LEDGER

_OLDEST_DRAFT_S = 3600
# Found by their shape, so that a damaged ledger, or one from a newer wakeline, keeps its blobs too.
_DIGEST = re.compile(rb"[0-9a-f]{64}")
_LISTING = re.compile(rb'"(?:checkpoint|sealed)":"([0-9a-f]{64})"')
_SNAPSHOT = re.compile(rb'^\{"seq":(\d+),"time":"[^"]*","type":"snapshot_saved".*$', re.MULTILINE)


def prune(store: Store, *, dry_run: bool = False) -> tuple[int, int]:
    """How many blobs it freed, and their bytes."""
    if not (folder := store.blobs.folder) or not folder.is_dir():
        return 0, 0
    marker, sizes = _Marker(store), []
    try:
        marker.read_ledgers()  # Most of the work, before anyone has to wait.
        with locked(folder / LOCK):
            # The leases first: whatever a process names in a ledger, it does before its lease ends.
            needed = {digest for lease in (folder / LEASES).glob("*") for digest in _leased(lease)}
            marker.read_ledgers()
            needed |= marker.needed
            for blob in folder.glob("??/*"):
                if blob.name.encode() not in needed and not _is_being_written(blob):
                    sizes.append(blob.stat().st_size)
                    if not dry_run:
                        blob.unlink()
        in_use = {stamps_file(store.blobs, summary.workspace) for summary in store.sessions()}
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
            return _DIGEST.findall(file.read())
        lease.unlink()  # Its process has died.
    return []


class _Marker:
    def __init__(self, store: Store) -> None:
        self.needed: set[bytes] = set()
        self._store = store
        self._sizes: dict[Path, int] = {}
        self._opened: set[bytes] = set()

    def read_ledgers(self) -> None:
        assert self._store.folder
        for ledger in self._store.folder.glob(f"sessions/*/{LEDGER}"):
            with suppress(FileNotFoundError):  # It has just been deleted.
                if self._sizes.get(ledger) != ledger.stat().st_size:
                    data = ledger.read_bytes()
                    self._sizes[ledger] = len(data)
                    self._mark(self._without_deleted_snapshots(data, ledger.parent.name))

    def _without_deleted_snapshots(self, data: bytes, session_id: str) -> bytes:
        if not _SNAPSHOT.search(data) or (contents := self._store.read(session_id)).damage:
            return data
        kept = {each.seq for each in replay(contents.records).snapshots}
        return _SNAPSHOT.sub(lambda line: line[0] * (int(line[1]) in kept), data)

    def _mark(self, ledger: bytes) -> None:
        blobs = self._store.blobs
        self.needed.update(_DIGEST.findall(ledger))
        queue = list(set(_LISTING.findall(ledger)))
        for digest in queue:
            if digest not in self._opened:
                self._opened.add(digest)
                listing = listing_in(digest.decode(), blobs)
                named = _DIGEST.findall(listing or blobs.get(digest.decode()) or b"")
                self.needed.update(named)
                queue += named if listing and listing.startswith(b"[") else ()  # a checkpoint's parts
