"""Finding the blobs that sessions refer to."""

import re
from collections.abc import Iterator

from wakeline.core.fold import replay
from wakeline.ledger.blobs import Blobs
from wakeline.ledger.store import Store
from wakeline.ledger.trees import listing_in

# Digests are found by their shape, so that a damaged ledger, or one from a newer wakeline, keeps its blobs too.
DIGEST = re.compile(rb"[0-9a-f]{64}")
_LISTING = re.compile(rb'"(?:checkpoint|history|sealed)":"([0-9a-f]{64})"')
_SURELY_A_BLOB = re.compile(rb'"(?:(?:checkpoint|history|sealed|blob|program)":"|file \d+ |link )([0-9a-f]{64})"')
_SNAPSHOT = re.compile(rb'^\{"seq":(\d+),"time":"[^"]*","type":"snapshot_saved".*$', re.MULTILINE)


class References:
    """Collects the digests of the blobs that are named in each ledger that it is given."""

    def __init__(self, store: Store) -> None:
        self.possible: set[bytes] = set()  # all that could be a blob's digest
        self.certain: dict[bytes, str] = {}  # those that are, each with a session that needs it
        self._store = store
        self._opened: set[bytes] = set()

    def add(self, session_id: str, ledger: bytes) -> None:
        ledger = self._without_deleted_snapshots(ledger, session_id)
        for text in (ledger, *self._listings(ledger, self._store.blobs)):
            digests = DIGEST.findall(text)
            self.possible.update(digests)
            certain = digests if _is_list_of_parts(text) else _SURELY_A_BLOB.findall(text)
            self.certain |= dict.fromkeys(certain, session_id)

    def _without_deleted_snapshots(self, ledger: bytes, session_id: str) -> bytes:
        if not _SNAPSHOT.search(ledger):
            return ledger
        contents = self._store.read(session_id)
        if contents.damage:
            return ledger
        kept = {snapshot.seq for snapshot in replay(contents.records).snapshots}
        return _SNAPSHOT.sub(lambda line: line[0] if int(line[1]) in kept else b"", ledger)

    def _listings(self, ledger: bytes, blobs: Blobs) -> Iterator[bytes]:
        """Yield the text of each blob that names other blobs: a checkpoint, a part of one, or sealed changes."""
        queue = list(set(_LISTING.findall(ledger)))
        for digest in queue:  # The queue grows as it is read.
            if digest not in self._opened:
                self._opened.add(digest)
                text = listing_in(digest.decode(), blobs) or blobs.get(digest.decode()) or b""
                if _is_list_of_parts(text):
                    queue += DIGEST.findall(text)
                yield text


def _is_list_of_parts(text: bytes) -> bool:
    """Tell whether this is a checkpoint's top blob, which holds nothing but the digests of its parts."""
    return text.startswith(b'["')
