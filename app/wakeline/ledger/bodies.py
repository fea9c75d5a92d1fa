"""Requests' wire bodies, each stored as its difference from the one before in its thread."""

import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress

from wakeline.core.events import ModelRequested, Record
from wakeline.core.values import Body
from wakeline.ledger.blobs import Blobs

_LONGEST_INLINE = 32_000


def difference(body: bytes, base: tuple[int, bytes] | None, blobs: Blobs) -> Body:
    """`base` is the earlier request's seq and bytes."""
    seq, before = base or (None, b"")
    new = memoryview(body)
    most = min(len(body), len(before))
    head = _longest(most, lambda known, size: before.startswith(new[known:size], known))
    tail = _longest(
        most - head,
        lambda known, size: before.endswith(new[len(new) - size : len(new) - known], 0, len(before) - known),
    )
    while 0 < head < len(body) and body[head] & 0xC0 == 0x80:  # not inside a character
        head -= 1
    while tail and body[-tail] & 0xC0 == 0x80:
        tail -= 1
    middle = body[head : len(body) - tail]
    if len(middle) > _LONGEST_INLINE:
        return Body(seq, head, tail, zlib.crc32(body), blob=blobs.put(middle))
    return Body(seq, head, tail, zlib.crc32(body), middle.decode(errors="surrogateescape"))


def _longest(most: int, matches: Callable[[int, int], bool]) -> int:
    known = 0
    while known < most:
        size = (known + most + 1) // 2
        known, most = (size, most) if matches(known, size) else (known, size - 1)
    return known


def rebuilt(records: Iterable[Record], blobs: Blobs) -> Iterator[tuple[Record, Callable[[], bytes | None]]]:
    """Each request, and a function that gives its bytes until the next is drawn, or None if damage has lost them."""
    threads: dict[str, bytearray] = {}
    for record in records:
        if isinstance(record.event, ModelRequested):
            body, current = record.event.body, threads.setdefault(record.thread, bytearray())
            with suppress(UnicodeEncodeError):  # damage, which the checksum then shows
                middle = blobs.get(body.blob) if body.blob else body.middle.encode(errors="surrogateescape")
                current[body.head : max(len(current) - body.tail, 0)] = middle or b""

            def read(crc32: int = body.crc32, current: bytearray = current) -> bytes | None:
                return bytes(current) if zlib.crc32(current) == crc32 else None

            yield record, read


def latest(records: Iterable[Record], blobs: Blobs) -> tuple[int, bytes] | None:
    """Of the conversation itself."""
    last = None
    for last in rebuilt((record for record in records if not record.thread), blobs):  # noqa: B007
        pass
    body = last[1]() if last else None
    return (last[0].seq, body) if last and body is not None else None
