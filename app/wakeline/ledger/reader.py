"""Reading a ledger file, however damaged."""

from dataclasses import dataclass, field
from pathlib import Path

from wakeline.core.codec import NewerFormatError
from wakeline.core.errors import StorageError, UsageError
from wakeline.core.events import Record, RecordsLost
from wakeline.core.text import count
from wakeline.ledger.lines import RECORD_START, records_in

_MOST_LOST_RECORDS = 100_000  # A number this far above what the file could hold is itself damaged.
_MOST_NUMBERS_SHOWN = 8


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
    try:
        records, unread_end = _records_in_order(data)
    except NewerFormatError:
        raise _too_new(path) from None
    ends_in_zeros = data.rstrip(b"\n").endswith(b"\0")
    is_torn = bool(unread_end) and not ends_in_zeros and not data.endswith(b"\n")
    lost_at_end = 0
    if unread_end or ends_in_zeros:
        # Damage can break a line in pieces, so the later ones count only if they begin as a record does.
        lost_at_end = 1 + sum(line.startswith(RECORD_START) for line in unread_end[1:])
    return Contents(records, _unreported_damage(records, lost_at_end, is_torn=is_torn), len(data))


def _records_in_order(data: bytes) -> tuple[list[Record], list[bytes]]:
    """Return the intact records whose numbers rise, and the lines after the last of them that could not be used."""
    records: list[Record] = []
    unread: list[bytes] = []  # since the last record
    for line in records_in(data):
        if isinstance(line, bytes):
            unread.append(line)
            continue
        # In a line without a checksum, a number that damage has raised would hide every record after it.
        seq_before_last = records[-2].seq if len(records) > 1 else 0
        if records and seq_before_last < line.seq < records[-1].seq:
            records.pop()
        if _last_seq(records) < line.seq <= len(data) + _MOST_LOST_RECORDS:
            records.append(line)
            unread.clear()
        else:
            unread.append(RECORD_START)  # It counts as one lost record.
    return records, unread


def _last_seq(records: list[Record]) -> int:
    return records[-1].seq if records else 0


def read_on(path: Path, offset: int) -> tuple[list[Record], int]:
    """Return the records in the whole lines after `offset`, and where those end. This follows a growing ledger."""
    try:
        with path.open("rb") as file:
            file.seek(offset)
            data = file.read()
        data = data[: data.rfind(b"\n") + 1]
        return [line for line in records_in(data) if isinstance(line, Record)], offset + len(data)
    except FileNotFoundError:
        return [], offset
    except OSError as error:
        raise StorageError(f"Cannot read {path}: {error.strerror}.") from error
    except NewerFormatError:
        raise _too_new(path) from None


def _too_new(path: Path) -> UsageError:
    return UsageError(f"{path} was written by a newer wakeline. Upgrade wakeline to open it.")


def _unreported_damage(records: list[Record], lost_at_end: int, *, is_torn: bool) -> RecordsLost | None:
    """Describe the missing records that no `RecordsLost` in the ledger tells of yet."""
    accounted = {record.seq for record in records}
    accounted.update(seq for record in records if isinstance(record.event, RecordsLost) for seq in record.event.seqs)
    lost = tuple(seq for seq in range(1, _last_seq(records) + lost_at_end + 1) if seq not in accounted)
    if not lost:
        return None
    numbers = ", ".join(map(str, lost[:_MOST_NUMBERS_SHOWN]))
    if len(lost) > _MOST_NUMBERS_SHOWN:
        numbers += ", …"
    if is_torn and len(lost) == 1:
        what = "its last record was cut short"
    else:
        what = f"{count(len(lost), 'record')} cannot be read"
    text = f"This session's ledger is damaged: {what} (number {numbers}). The other {len(records):,} are intact."
    return RecordsLost(lost, text, is_torn)
