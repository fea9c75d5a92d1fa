"""Reading a ledger file, however damaged."""

from dataclasses import dataclass, field
from pathlib import Path

from wakeline.core.codec import NewerFormatError
from wakeline.core.errors import StorageError, UsageError
from wakeline.core.events import Record, RecordsLost
from wakeline.core.text import count
from wakeline.ledger.lines import OPENING, records_in

_MOST_LOST = 100_000


@dataclass(frozen=True, slots=True)
class Contents:
    records: list[Record] = field(default_factory=list)
    damage: RecordsLost | None = None  # what no record in the ledger has reported yet
    size: int = 0


def read_ledger(path: Path) -> Contents:
    try:
        data = path.read_bytes()
    except OSError as error:
        raise StorageError(f"Cannot read {path}: {error.strerror}.") from error
    records: list[Record] = []
    unread: list[bytes] = []  # since the last record
    try:
        for found in records_in(data):
            if isinstance(found, bytes):
                unread.append(found)
                continue
            # In a line without a checksum, a number that damage has raised would hide every record after it.
            if records and _last_seq(records[-2:-1]) < found.seq < records[-1].seq:
                records.pop()
            if _last_seq(records) < found.seq <= len(data) + _MOST_LOST:
                records.append(found)
                unread.clear()
            else:
                unread.append(OPENING)
    except NewerFormatError:
        raise _too_new(path) from None
    zeroed_end = data.rstrip(b"\n").endswith(b"\0")
    torn = bool(unread) and not zeroed_end and not data.endswith(b"\n")
    # Damage can break a line in pieces, so the later ones count only if they begin as a record does.
    lost_at_end = 1 + sum(line.startswith(OPENING) for line in unread[1:]) if unread or zeroed_end else 0
    return Contents(records, _damage(records, lost_at_end, torn), len(data))


def _last_seq(records: list[Record]) -> int:
    return records[-1].seq if records else 0


def read_on(path: Path, offset: int) -> tuple[list[Record], int]:
    """The whole lines after that many bytes, for following a ledger that is being written, and where they end."""
    try:
        with path.open("rb") as file:
            file.seek(offset)
            data = file.read()
        data = data[: data.rfind(b"\n") + 1]
        return [found for found in records_in(data) if isinstance(found, Record)], offset + len(data)
    except FileNotFoundError:
        return [], offset
    except OSError as error:
        raise StorageError(f"Cannot read {path}: {error.strerror}.") from error
    except NewerFormatError:
        raise _too_new(path) from None


def _too_new(path: Path) -> UsageError:
    return UsageError(f"{path} was written by a newer wakeline. Upgrade wakeline to open it.")


def _damage(records: list[Record], lost_at_end: int, torn: bool) -> RecordsLost | None:
    last = _last_seq(records)
    accounted = {record.seq for record in records}
    accounted.update(seq for record in records if isinstance(record.event, RecordsLost) for seq in record.event.seqs)
    lost = tuple(seq for seq in range(1, last + lost_at_end + 1) if seq not in accounted)
    if not lost:
        return None
    numbers = ", ".join(map(str, lost[:8])) + (", …" if len(lost) > 8 else "")
    what = (
        "its last record was cut short" if torn and len(lost) == 1 else f"{count(len(lost), 'record')} cannot be read"
    )
    text = f"This session's ledger is damaged: {what} (number {numbers}). The other {len(records):,} are intact."
    return RecordsLost(lost, text, torn)
