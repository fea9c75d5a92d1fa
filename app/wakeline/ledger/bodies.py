"""Requests' wire bodies, each stored as its difference from the one before in its thread."""

import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import partial
from typing import NamedTuple

from wakeline.core.events import ModelRequested, Record
from wakeline.core.values import Body
from wakeline.ledger.blobs import Blobs

_LONGEST_INLINE_BYTES = 32_000  # A longer difference goes into a blob.


class SentBody(NamedTuple):
    """The whole body of a request, from which the next one's difference is taken."""

    seq: int  # of the request's record
    data: bytes


class RebuiltRequest(NamedTuple):
    record: Record
    read: Callable[[], bytes | None]  # returns the body, or None if damage has lost it


def diff_body(body: bytes, base: SentBody | None, blobs: Blobs) -> Body:
    """Describe `body` by the head and the tail that it shares with `base`, and what lies between them."""
    base_seq, before = base or (None, b"")
    view = memoryview(body)  # Its slices are not copies.

    def heads_match(known: int, size: int) -> bool:
        return before.startswith(view[known:size], known)

    def tails_match(known: int, size: int) -> bool:
        return before.endswith(view[len(body) - size : len(body) - known], 0, len(before) - known)

    shorter = min(len(body), len(before))
    head = _longest_match(shorter, heads_match)
    tail = _longest_match(shorter - head, tails_match)
    # The middle is stored as text, so it must not begin or end inside a character.
    while 0 < head < len(body) and _continues_a_character(body[head]):
        head -= 1
    while tail and _continues_a_character(body[-tail]):
        tail -= 1
    middle = body[head : len(body) - tail]
    crc32 = zlib.crc32(body)
    if len(middle) > _LONGEST_INLINE_BYTES:
        return Body(base=base_seq, head=head, tail=tail, crc32=crc32, blob=blobs.put(middle, sync=False))
    return Body(base=base_seq, head=head, tail=tail, crc32=crc32, middle=middle.decode(errors="surrogateescape"))


def _continues_a_character(byte: int) -> bool:
    """Tell whether this is a continuation byte of UTF-8."""
    return byte & 0b1100_0000 == 0b1000_0000


def _longest_match(most: int, matches: Callable[[int, int], bool]) -> int:
    """Find the longest size that matches, by bisection. `matches(known, size)` need only compare beyond `known`."""
    known = 0
    while known < most:
        size = (known + most + 1) // 2
        if matches(known, size):
            known = size
        else:
            most = size - 1
    return known


def rebuild_requests(records: Iterable[Record], blobs: Blobs) -> Iterator[RebuiltRequest]:
    """Yield each request. Read its body before taking the next, since a thread's requests share one buffer."""
    buffers: dict[str, bytearray] = {}  # by thread
    for record in records:
        if not isinstance(record.event, ModelRequested):
            continue
        body = record.event.body
        buffer = buffers.setdefault(record.thread, bytearray())
        with suppress(UnicodeEncodeError):  # This is damage, which the checksum then shows.
            middle = blobs.get(body.blob) if body.blob else body.middle.encode(errors="surrogateescape")
            buffer[body.head : max(len(buffer) - body.tail, 0)] = middle or b""
        yield RebuiltRequest(record, partial(_copy_if_intact, buffer, body.crc32))


def _copy_if_intact(buffer: bytearray, crc32: int) -> bytes | None:
    return bytes(buffer) if zlib.crc32(buffer) == crc32 else None


def last_sent_body(records: Iterable[Record], blobs: Blobs) -> SentBody | None:
    """Return the body of the main conversation's last request, or None if there is none or it is damaged."""
    requests = list(rebuild_requests((record for record in records if not record.thread), blobs))
    if not requests:
        return None
    data = requests[-1].read()
    return None if data is None else SentBody(requests[-1].record.seq, data)
