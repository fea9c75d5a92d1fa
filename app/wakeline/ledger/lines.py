"""Reading the lines of a ledger, and checking each against its checksum."""

import json
import re
import zlib
from collections.abc import Iterator

from wakeline.core.codec import EVENT_TYPES, FORMAT, NewerFormatError, decode
from wakeline.core.events import Record

RECORD_START = b'{"seq":'
_CHECKSUM = re.compile(rb',"crc":"([0-9a-f]{8})"\}\Z')
_CHECKSUM_BYTES = len(b',"crc":"12345678"}')
_AFTER_CHECKSUM = re.compile(rb'(?<=,"crc":"[0-9a-f]{8}"\})')
_FORMAT_WITHOUT_CHECKSUMS = 1


def records_in(data: bytes) -> Iterator[Record | bytes]:
    """Yield each intact record, and the bytes of each line that holds none. This may raise NewerFormatError."""
    reader = _LineReader()
    # Zeroed blocks can swallow the newline between two records, so they separate records too.
    for line in data.replace(b"\0", b"\n").splitlines():
        if record := reader.read(line):
            yield record
            continue
        # Other damage can join two lines, or leave rubbish in front of an intact record.
        pieces = [piece for piece in _AFTER_CHECKSUM.split(line) if piece.strip()]
        for piece in pieces:
            rest = piece[max(piece.rfind(RECORD_START), 0) :]
            record = reader.read(rest) if rest != line else None
            yield record or piece


def _has_right_checksum(line: bytes) -> bool:
    checksum = _CHECKSUM.search(line[-_CHECKSUM_BYTES:])
    return checksum is not None and int(checksum[1], 16) == zlib.crc32(line[:-_CHECKSUM_BYTES])


class _LineReader:
    def __init__(self) -> None:
        self._later_formats: set[int] = set()  # those that a line without a right checksum has claimed

    def read(self, line: bytes) -> Record | None:
        try:
            data = json.loads(line)
            if _has_right_checksum(line) or (data["v"] == _FORMAT_WITHOUT_CHECKSUMS and "crc" not in data):
                return decode(data)
            if data["v"] > FORMAT:
                self._raise_if_newer_format(data["v"], data["type"])
        except (KeyError, TypeError, ValueError, AttributeError, RecursionError):
            pass
        return None

    def _raise_if_newer_format(self, claimed: int, event_type: str) -> None:
        """Tell a later format, which may have other checksums, from one line whose version digit is damaged."""
        if event_type not in EVENT_TYPES or claimed in self._later_formats:
            raise NewerFormatError
        self._later_formats.add(claimed)
