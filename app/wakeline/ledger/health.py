"""Checking every ledger and blob of a store against its checksum, and mending what can be mended."""

import threading
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path

from wakeline.config.workspace.workspace import Workspace
from wakeline.core.errors import WakelineError
from wakeline.core.events import RecordsLost
from wakeline.core.secrets import Secrets
from wakeline.ledger.journal import Journal
from wakeline.ledger.references import DIGEST, References
from wakeline.ledger.scanner import Scanner, TooLargeError
from wakeline.ledger.store import Store
from wakeline.ledger.writer import LEDGER, SessionInUseError


@dataclass(frozen=True, slots=True)
class Health:
    blobs: int  # how many were checked
    damaged_blobs: set[str]
    lost_blobs: dict[str, str]  # those that are needed, and damaged or missing; each with a session that needs it
    damaged_ledgers: dict[str, RecordsLost]  # by session, where the ledger does not yet tell of the damage


def examine(store: Store) -> Health:
    assert store.folder and store.blobs.folder
    references = References(store)
    damaged_ledgers = {}
    for summary in store.sessions():
        with suppress(FileNotFoundError, WakelineError):  # It has just been deleted, or is a newer wakeline's.
            damage = store.read(summary.id).damage
            # The last line of a session that is open may be in the middle of being written.
            if damage and not (damage.torn_end and store.in_use(summary.id)):
                damaged_ledgers[summary.id] = damage
            references.add(summary.id, (store.folder_of(summary.id) / LEDGER).read_bytes())
    # The ledgers were read first, so every blob that they name had been written by now.
    stored = {file.name for file in store.blobs.folder.glob("??/*") if DIGEST.fullmatch(file.name.encode())}
    intact = {digest for digest in stored if store.blobs.get(digest) is not None}
    needed = {digest.decode(): session_id for digest, session_id in references.certain.items()}
    lost = {digest: session_id for digest, session_id in needed.items() if digest not in intact}
    return Health(blobs=len(stored), damaged_blobs=stored - intact, lost_blobs=lost, damaged_ledgers=damaged_ledgers)


def mend(store: Store, health: Health) -> None:
    """Store lost contents again from the workspaces that still hold them, and record what stays lost."""
    affected_sessions = set(health.lost_blobs.values())
    workspaces = {
        summary.workspace for summary in store.sessions() if summary.id in affected_sessions and summary.workspace
    }
    for workspace in workspaces:
        with suppress(TooLargeError):
            Scanner(Workspace(Path(workspace)), store.blobs).scan(threading.Event())
    for digest in health.damaged_blobs:
        if store.blobs.get(digest) is None:
            store.blobs.quarantine(digest)
    for session_id in health.damaged_ledgers:
        with suppress(SessionInUseError), closing(Journal.open(store, Secrets(), session_id)):
            pass  # Opening a session appends the account of its damage.
