"""Plain text as lines of the screen."""

import re
from collections.abc import Callable, Iterable, Iterator

from rich.cells import cell_len, chop_cells
from rich.segment import Segment
from rich.style import Style
from textual.strip import Strip

from wakeline.core.text import for_terminal, one_line
from wakeline.tui.drawing.colours import Palette

Painter = Callable[[int, Palette], list[Strip]]  # given the width
BLANK = Strip([])
PLAIN = Style()
BOLD = Style(bold=True)


def _chop(line: str, width: int) -> list[str]:
    """Measuring is slow, so only the rows that need it are measured."""
    rows, at = [], 0
    while at < len(line):
        plain = line[at : at + width + 1].isascii()
        row = line[at : at + width] if plain else chop_cells(line[at : at + 4 * width], width)[0] or line[at]
        rows.append(row)
        at += len(row)
    return rows or [""]


def wrap(text: str, width: int, *, words: bool = True) -> Iterator[str]:
    """Cheap enough for thousands of lines. Without `words` it breaks anywhere, as a terminal does."""
    for line in for_terminal(text).expandtabs(4).split("\n"):
        measure = len if line.isascii() else cell_len
        if len(line) <= 4 * width and measure(line) <= width:
            yield line
        elif not words:
            yield from _chop(line, width)
        else:
            row = ""
            for word in re.findall(r" *[^ ]+", line):
                if row and (len(word) > 4 * width or measure(row + word) > width):
                    yield row
                    row, word = "", word.lstrip(" ")
                row += word
                if len(row) > 4 * width or measure(row) > width:
                    *full, row = _chop(row, width)
                    yield from full
            yield row


def lines(text: str, width: int, style: Style = PLAIN, indent: str = "", *, words: bool = True) -> list[Strip]:
    return [Strip([Segment(indent + line, style)]) for line in wrap(text, max(width - len(indent), 2), words=words)]


def fit(text: str, width: int) -> str:
    """On one line, and no wider than that."""
    line = for_terminal(one_line(text, max(width, 1) * 2))
    return line if cell_len(line) <= width else _chop(line, max(width - 1, 2))[0] + "…"


def spread(left: Iterable[Segment], right: Iterable[Segment], width: int) -> Strip:
    """One at each end of a line. It is the left that gives way."""
    end = Strip(right)
    return Strip.join([Strip(left).adjust_cell_length(max(width - end.cell_length, 0), PLAIN), end])


def button(text: str, style: Style, action: str) -> Segment:
    """A click on it posts `Invoked(action)`. Actions are ours, never outside text."""
    return Segment(text, style + Style.from_meta({"do": action}))


def marked(strip: Strip, start: int, end: int, style: Style) -> Strip:
    """With `style` over those characters."""
    text = strip.text
    left, right = cell_len(text[:start]), cell_len(text[:end])
    if left >= right:
        return strip
    middle = Segment.apply_style(strip.crop(left, right), post_style=style)
    return Strip.join([strip.crop(0, left), Strip(middle), strip.crop(right, strip.cell_length)])
