"""Finding a phrase in rows of wrapped text, even where it runs from one row into the next."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterable

from textual.strip import Strip

from wakeline.core.text import for_terminal
from wakeline.tui.drawing.colours import Palette
from wakeline.tui.drawing.text import restyle
from wakeline.tui.drawing.wrapping import Row, continuation_of


def lowered(text: str) -> str:
    """Return the text in lower case, with each character in its place, which `phrases.folded` does not keep."""
    return text.replace("İ", "i").replace("Σ", "σ").lower().replace("ς", "σ")


def pattern_for(phrase: str) -> re.Pattern[str] | None:
    """Match the phrase in `lowered` text, with any white space between its words."""
    words = lowered(for_terminal(phrase)).split()
    return re.compile(r"\s+".join(map(re.escape, words))) if words else None


class JoinedRows:
    """The text that some rows had before it was wrapped, in lower case, and where in it each of them begins."""

    def __init__(self, rows: Iterable[Row]) -> None:
        pieces = []
        self.starts: list[int] = []
        length = 0
        for row in rows:
            separator = "\n" if row.gap is None else " " * row.gap
            self.starts.append(length + len(separator))
            pieces += [separator, row.text]
            length += len(separator) + len(row.text)
        self.text = lowered("".join(pieces))


def row_of(strip: Strip) -> Row:
    """Return the text of a drawn row, without its margin."""
    continuation = continuation_of(strip)
    return Row(strip.text[continuation.start :], continuation.gap) if continuation else Row(strip.text, None)


class Matches:
    """Every match of a pattern in some rows. They go by their index, in the order of the text."""

    def __init__(self, rows: JoinedRows, pattern: re.Pattern[str]) -> None:
        self._row_starts = rows.starts
        self._spans = [match.span() for match in pattern.finditer(rows.text)]

    def __len__(self) -> int:
        return len(self._spans)

    def row_of(self, index: int) -> int:
        start, _ = self._spans[index]
        return bisect_right(self._row_starts, start) - 1

    def first_from(self, row: int) -> int:
        """Return the first match at or below a row, or else the first of all."""
        index = bisect_left(range(len(self)), row, key=self.row_of)
        return index if index < len(self) else 0

    def mark(self, strip: Strip, row: int, *, margin: int, current: int | None, palette: Palette) -> Strip:
        """Mark the matches in a drawn row, whose text comes after `margin` characters."""
        if row >= len(self._row_starts):
            return strip
        row_start = self._row_starts[row]
        row_end = row_start + len(strip.text) - margin
        index = bisect_right(self._spans, row_start, key=lambda span: span[1])
        while index < len(self) and self._spans[index][0] < row_end:
            start, end = self._spans[index]
            style = palette.match if index == current else palette.other_match
            strip = restyle(strip, style, start=max(start - row_start, 0) + margin, end=end - row_start + margin)
            index += 1
        return strip
