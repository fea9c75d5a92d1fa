"""Reading a ledger file, however damaged."""

import json
from dataclasses import dataclass, field
from pathlib import Path

from wakeline.core.codec import NewerFormatError, decode
from wakeline.core.errors import StorageError, UsageError
from wakeline.core.events import Record, RecordsLost
from wakeline.core.text import count

_OPENING = b'{"seq":'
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
    unread_at_end = 0
    try:
        # Zeroed blocks can swallow the newline between two records, so they separate records too.
        for line in data.replace(b"\0", b"\n").splitlines():
            record = _parse(line)
            # A number that damage has raised would hide every record after it.
            if record and records and (records[-2].seq if records[1:] else 0) < record.seq < records[-1].seq:
                records.pop()
            if record and (records[-1].seq if records else 0) < record.seq <= len(data) + _MOST_LOST:
                records.append(record)
                unread_at_end = 0
            elif line.strip():
                unread_at_end += 1
    except NewerFormatError:
        raise _too_new(path) from None
    zeroed_end = data.rstrip(b"\n").endswith(b"\0")
    torn = unread_at_end > 0 and not zeroed_end and not data.endswith(b"\n")
    return Contents(records, _damage(records, unread_at_end or zeroed_end, torn), len(data))


def read_on(path: Path, offset: int) -> tuple[list[Record], int]:
    """The whole lines after that many bytes, for following a ledger that is being written, and where they end."""
    try:
        with path.open("rb") as file:
            file.seek(offset)
            data = file.read()
        data = data[: data.rfind(b"\n") + 1]
        return list(filter(None, map(_parse, data.replace(b"\0", b"\n").splitlines()))), offset + len(data)
    except FileNotFoundError:
        return [], offset
    except OSError as error:
        raise StorageError(f"Cannot read {path}: {error.strerror}.") from error
    except NewerFormatError:
        raise _too_new(path) from None


def _too_new(path: Path) -> UsageError:
    return UsageError(f"{path} was written by a newer wakeline. Upgrade wakeline to open it.")


def _parse(line: bytes) -> Record | None:
    # Other damage can leave rubbish in front of an intact record.
    for start in {0, max(line.rfind(_OPENING), 0)}:
        try:
            return decode(json.loads(line[start:]))
        except (KeyError, TypeError, ValueError, AttributeError, RecursionError):
            continue
    return None


def _damage(records: list[Record], lost_at_end: int, torn: bool) -> RecordsLost | None:
    last = records[-1].seq if records else 0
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
