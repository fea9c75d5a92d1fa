"""Asking every session's ledger who wrote the lines of a file. This reads the disk."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from wakeline.core import events as e
from wakeline.core.codec import EVENT_TYPES
from wakeline.core.errors import UsageError, WakelineError
from wakeline.core.file_changes import Author
from wakeline.core.text import to_json
from wakeline.engine.changes.blame import STEP_EVENTS, Step, authors_in, blame, steps_in
from wakeline.engine.changes.lineage import Origin
from wakeline.engine.rewind.changes import LARGEST_SHOWN_BYTES, as_text
from wakeline.ledger.journal import Journal, unsealed
from wakeline.ledger.lines import records_in
from wakeline.ledger.store import Store
from wakeline.ledger.writer import LEDGER

_TYPE_WITHIN_BYTES = 100  # A line gives its type after its number and its time.
_STEP_TYPES = [f'"{name}"'.encode() for name, kind in EVENT_TYPES.items() if kind in STEP_EVENTS]


def authors_of(path: Path, store: Store, journal: Journal | None = None) -> list[Author | None]:
    """Return the author of each line of a file, or None where we know of none. `journal` is an open session's."""
    text = _read(path)
    blobs = journal.blobs if journal else store.blobs
    steps = list(_stored_steps(path, store, without=journal.id if journal else ""))
    if journal:
        records = [journal.unsealed(record) for record in list(journal.records)]
        steps += steps_in(journal.id, records, Path(journal.state.workspace))
    origins = blame(path, text, sorted(steps, key=lambda step: step.time), blobs)

    authors: dict[Origin, Author] = {}
    for session_id in {origin.session_id for origin in origins if origin}:
        with suppress(WakelineError):  # The session has just been deleted.
            is_open = journal and journal.id == session_id
            authors |= authors_in(session_id, records if is_open else store.read(session_id).records)
    return [authors.get(origin) if origin else None for origin in origins]


def _read(path: Path) -> str:
    try:
        if not path.is_file():
            raise UsageError(f"{path} is {'not a file' if path.exists() else 'not there'}.")
        with path.open("rb") as file:
            text = as_text(file.read(LARGEST_SHOWN_BYTES + 1))
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}.") from error
    if text is None:
        raise UsageError(f"{path} is binary or over 1 MB, so its lines are not followed.")
    return text


def _stored_steps(path: Path, store: Store, *, without: str) -> Iterator[Step]:
    for summary in store.sessions():
        if summary.id == without:
            continue
        try:
            ledger = (store.folder_of(summary.id) / LEDGER).read_bytes()
        except OSError:  # The session has just been deleted.
            continue
        # A session that works elsewhere can reach the file only through a mount, and then names it in full.
        if path.is_relative_to(summary.workspace) or _as_stored(str(path)) in ledger:
            records = [unsealed(record, store.blobs) for record in _step_records(ledger)]
            yield from steps_in(summary.id, records, Path(summary.workspace))


def _as_stored(text: str) -> bytes:
    return to_json(text).encode(errors="replace")


def _step_records(ledger: bytes) -> list[e.Record]:
    """Read only the records that blame needs, as there may be thousands of ledgers."""
    lines = [line for line in ledger.split(b"\n") if any(name in line[:_TYPE_WITHIN_BYTES] for name in _STEP_TYPES)]
    return [record for record in records_in(b"\n".join(lines)) if isinstance(record, e.Record)]
