"""Selecting and copying in drawn rows, where one line may take several of them."""

import re
from collections.abc import Callable

from textual.geometry import Offset
from textual.selection import Selection
from textual.strip import Strip

from wakeline.tui.drawing.wrapping import continuation_of

StripAt = Callable[[int], Strip]
_WORD = re.compile(r"[\w~/.-]*[\w/]")  # As in a terminal, a path is one word. A full stop after it is no part of it.


def selected_text(selection: Selection, rows: range, strip_at: StripAt) -> str:
    """Return the text as it was before it was wrapped."""
    pieces = []
    for row in rows:
        strip = strip_at(row)
        start, end = selection.get_span(row) or (0, 0)
        if continuation := continuation_of(strip):
            start = max(start, continuation.start)
        if row != rows.start:
            pieces.append(" " * continuation.gap if continuation else "\n")
        selected = strip.text[start:] if end < 0 else strip.text[start:end]
        pieces.append(selected.rstrip())
    return "".join(pieces)


def word_at(place: Offset, strip_at: StripAt) -> Selection | None:
    """Return the word at a character of a row, with the rest of it if it was too long for one row."""
    words = _WORD.finditer(strip_at(place.y).text)
    word = next((word for word in words if word.start() <= place.x < word.end()), None)
    if not word:
        return None
    start, end = Offset(word.start(), place.y), Offset(word.end(), place.y)
    while (halves := _broken_word(start.y, strip_at)) and halves[1].start() == start.x:
        start = Offset(halves[0].start(), start.y - 1)
    while (halves := _broken_word(end.y + 1, strip_at)) and halves[0].end() == end.x:
        end = Offset(halves[1].end(), end.y + 1)
    return Selection(start, end)


def _broken_word(row: int, strip_at: StripAt) -> tuple[re.Match[str], re.Match[str]] | None:
    """Return the two halves of the word that was broken between this row and the one above, if one was."""
    continuation = continuation_of(strip_at(row))
    if not continuation or continuation.gap:
        return None
    above = strip_at(row - 1).text.rstrip()
    words_above = list(_WORD.finditer(above))
    second_half = _WORD.match(strip_at(row).text, continuation.start)
    if words_above and second_half and not above[words_above[-1].end() :].strip(".-"):
        return words_above[-1], second_half
    return None


def line_around(row: int, strip_at: StripAt) -> Selection:
    """Return all the rows of the line that this row is part of."""
    first = last = row
    while first > 0 and continuation_of(strip_at(first)):
        first -= 1
    while continuation_of(strip_at(last + 1)):
        last += 1
    return Selection(Offset(0, first), Offset(len(strip_at(last).text.rstrip()), last))
