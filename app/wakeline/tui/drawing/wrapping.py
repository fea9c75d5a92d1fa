"""Breaking lines into rows that fit. A row that goes on from the one above is marked, so a copy can rejoin them."""

import re
from bisect import bisect_right
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from rich.cells import cell_len, chop_cells
from rich.segment import Segment
from rich.style import Style
from textual.strip import Strip

from wakeline.core.text import for_terminal

_MOST_CHARACTERS_A_CELL = 4  # Combining marks take no room. Text that is denser than this is not measured.
_GAP_KEY = "gap"  # A row that goes on from the one above has this in its style's metadata.
_SPACES = re.compile(" *")
_UP_TO_PUNCTUATION = re.compile(r".*[,;:/=(\[{.|&-]")


class Row(NamedTuple):
    text: str
    gap: int | None  # So many spaces were left out where the line broke. It is None for a line's first row.


class Continuation(NamedTuple):
    """Where a drawn row takes up the line of the row above."""

    start: int  # The characters before this are a margin.
    gap: int


def start_that_fits(line: str, width: int, start: int = 0) -> str:
    """Return as much of a line from `start` as fits, and at least one character."""
    if line[start : start + width + 1].isascii():  # Measuring is slow, so ASCII is only counted.
        return line[start : start + width]
    return chop_cells(line[start : start + _MOST_CHARACTERS_A_CELL * width], width)[0] or line[start]


def wrap_rows(text: str, width: int, *, is_code: bool = False) -> Iterator[Row]:
    """Wrap text between words, cheaply enough for thousands of lines.

    Code loses no character: the space at which it breaks begins the next row, where it can be seen.
    """
    for line in for_terminal(text).expandtabs(4).split("\n"):
        yield from _rows_of(line, width, is_code=is_code)


def wrap(text: str, width: int, *, is_code: bool = False) -> Iterator[str]:
    return (row.text for row in wrap_rows(text, width, is_code=is_code))


def _rows_of(line: str, width: int, *, is_code: bool) -> Iterator[Row]:
    start = 0
    gap = None
    while True:
        row = start_that_fits(line, width, start)
        if start + len(row) < len(line):
            row = _up_to_a_break(row, following=line[start + len(row)], is_code=is_code)
        yield Row(row, gap)
        start += len(row)
        spaces = None if is_code else _SPACES.match(line, start)
        gap = len(spaces[0]) if spaces else 0
        start += gap
        if start >= len(line):
            return


def _up_to_a_break(row: str, *, following: str, is_code: bool) -> str:
    """Cut a full row back to the end of a word. In code, punctuation serves if that would waste half of the row."""
    words = (row + following).rpartition(" ")[0].rstrip(" ")
    if is_code and len(words) < len(row) // 2:
        punctuated = _UP_TO_PUNCTUATION.match(row)
        if punctuated and punctuated.end() > len(words):
            return punctuated[0]
    return words or row


def wrap_strip(strip: Strip, width: int, *, is_code: bool = True) -> list[Strip]:
    """Break a line that is too wide into rows, keeping its styles."""
    if strip.cell_length <= width:
        return [strip]
    rows = list(_rows_of(strip.text, max(width, 2), is_code=is_code))
    if len(strip) == 1:
        [only_segment] = strip
        return [Strip([segment_for(row, only_segment.style or Style())]) for row in rows]
    cuts = []
    column = 0
    for row in rows:
        start = column + (row.gap or 0)
        column = start + cell_len(row.text)
        cuts += [start, column]
    pieces = strip.divide(cuts)[1::2]  # The pieces between these are the gaps.
    return [
        piece if row.gap is None else piece.apply_style(_mark(row.gap)) for piece, row in zip(pieces, rows, strict=True)
    ]


def segment_for(row: Row, style: Style) -> Segment:
    return Segment(row.text, style if row.gap is None else style + _mark(row.gap))


@lru_cache(maxsize=64)
def _mark(gap: int) -> Style:
    return Style.from_meta({_GAP_KEY: gap})


def continuation_of(strip: Strip) -> Continuation | None:
    """Tell how a drawn row goes on from the one above. Return None if it begins a line."""
    start = 0
    for segment in strip:
        if segment.style and (gap := segment.style.meta.get(_GAP_KEY)) is not None:
            return Continuation(start, gap)
        start += len(segment.text)
    return None


def same_place(row: int, before: list[Strip], after: list[Strip]) -> int:
    """Return where a row of some lines is, now that they have been wrapped to another width."""
    old_starts, new_starts = _line_starts(before), _line_starts(after)
    line = bisect_right(old_starts, row) - 1
    if not 0 <= line < min(len(old_starts), len(new_starts)) - 1:
        return row
    share = (row - old_starts[line]) / (old_starts[line + 1] - old_starts[line])
    return new_starts[line] + int(share * (new_starts[line + 1] - new_starts[line]))


def _line_starts(strips: list[Strip]) -> list[int]:
    """Return the first row of each line, and then the number of rows."""
    return [*(row for row, strip in enumerate(strips) if not continuation_of(strip)), len(strips)]
