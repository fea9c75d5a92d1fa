"""A picture of coloured squares in a row, whose order a model cannot know without seeing it."""

import struct
import zlib
from collections.abc import Sequence

COLOURS = {
    "red": (225, 0, 0),
    "green": (0, 170, 0),
    "blue": (0, 60, 255),
    "yellow": (255, 230, 0),
    "purple": (140, 0, 180),
    "black": (0, 0, 0),
}
_WHITE = bytes((255, 255, 255))
_SQUARE_PIXELS = 64
_GAP_PIXELS = 16
_PLAIN_RGB = bytes((8, 2, 0, 0, 0))  # In a PNG's header: eight bits each of red, green and blue, and no interlacing.


def squares_png(colours: Sequence[str]) -> bytes:
    gap = _WHITE * _GAP_PIXELS
    through_squares = gap + b"".join(bytes(COLOURS[name]) * _SQUARE_PIXELS + gap for name in colours)
    width = len(through_squares) // len(_WHITE)
    margin = [_WHITE * width] * _GAP_PIXELS
    rows = [*margin, *[through_squares] * _SQUARE_PIXELS, *margin]
    header = struct.pack(">II", width, len(rows)) + _PLAIN_RGB
    pixels = zlib.compress(b"".join(b"\0" + row for row in rows))  # A row begins with its filter, here none.
    return b"\x89PNG\r\n\x1a\n" + _chunk(b"IHDR", header) + _chunk(b"IDAT", pixels) + _chunk(b"IEND", b"")


def _chunk(kind: bytes, data: bytes) -> bytes:
    return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))
