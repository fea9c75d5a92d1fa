"""Plain text as lines of the screen."""

import re
from collections.abc import Callable, Iterable, Iterator

from rich.cells import cell_len, chop_cells
from rich.segment import Segment
from rich.style import Style
from textual.strip import Strip

from wakeline.core.text import for_terminal, one_line
from wakeline.tui.drawing.colours import Palette

Painter = Callable[[int, Palette], list[Strip]]  # A painter draws something, given the width and the colours.
BLANK = Strip([])
PLAIN = Style()
BOLD = Style(bold=True)
_ACTION_KEY = "do"  # A button's action is kept in its style's metadata, under this key.
_MOST_CHARACTERS_A_CELL = 4  # Combining marks take no room. Text that is denser than this is not measured.


def _chop(line: str, width: int) -> list[str]:
    """Cut a line into rows of the given width. Measuring is slow, so ASCII is only counted."""
    rows = []
    start = 0
    while start < len(line):
        if line[start : start + width + 1].isascii():
            row = line[start : start + width]
        else:
            enough = line[start : start + _MOST_CHARACTERS_A_CELL * width]
            row = chop_cells(enough, width)[0] or line[start]
        rows.append(row)
        start += len(row)
    return rows or [""]


def wrap(text: str, width: int, *, words: bool = True) -> Iterator[str]:
    """Wrap text, cheaply enough for thousands of lines. Without `words`, break anywhere, as a terminal does."""
    longest = _MOST_CHARACTERS_A_CELL * width
    for line in for_terminal(text).expandtabs(4).split("\n"):
        measure = len if line.isascii() else cell_len
        if len(line) <= longest and measure(line) <= width:
            yield line
        elif words:
            yield from _wrap_at_words(line, width, measure)
        else:
            yield from _chop(line, width)


def _wrap_at_words(line: str, width: int, measure: Callable[[str], int]) -> Iterator[str]:
    longest = _MOST_CHARACTERS_A_CELL * width
    row = ""
    for word in re.findall(r" *[^ ]+", line):
        if row and (len(word) > longest or measure(row + word) > width):
            yield row
            row = word.lstrip(" ")
        else:
            row += word
        if len(row) > longest or measure(row) > width:
            *full_rows, row = _chop(row, width)
            yield from full_rows
    yield row


def draw_text(text: str, width: int, style: Style = PLAIN, *, indent: str = "", words: bool = True) -> list[Strip]:
    rows = wrap(text, max(width - len(indent), 2), words=words)
    return [Strip([Segment(indent + row, style)]) for row in rows]


def fit(text: str, width: int) -> str:
    """Return the text on one line, cut short with an ellipsis if it is too wide."""
    line = for_terminal(one_line(text, max(width, 1) * 2))
    return line if cell_len(line) <= width else _chop(line, max(width - 1, 2))[0] + "…"


def spread(left: Iterable[Segment], right: Iterable[Segment], width: int) -> Strip:
    """Put the two parts at the ends of one line. If there is too little room, the left one is cut."""
    end = Strip(right)
    return Strip.join([Strip(left).adjust_cell_length(max(width - end.cell_length, 0), PLAIN), end])


def button(text: str, style: Style, action: str) -> Segment:
    """Make text that posts `Invoked(action)` when it is clicked. Actions are ours, never outside text."""
    return Segment(text, style + clickable(action))


def clickable(action: str) -> Style:
    return Style.from_meta({_ACTION_KEY: action})


def action_of(style: Style) -> str:
    """Return the action of the button that has this style, or "" if it is not a button's."""
    action: str = style.meta.get(_ACTION_KEY, "")
    return action


def restyle(strip: Strip, style: Style, *, start: int, end: int) -> Strip:
    """Lay a style over the characters from `start` up to `end`."""
    text = strip.text
    left = cell_len(text[:start])
    right = cell_len(text[:end])
    if left >= right:
        return strip
    middle = Segment.apply_style(strip.crop(left, right), post_style=style)
    return Strip.join([strip.crop(0, left), Strip(middle), strip.crop(right, strip.cell_length)])


def line_at(strips: list[Strip], index: int) -> Strip:
    """Return one of the lines, or a blank one beyond their end."""
    return strips[index] if index < len(strips) else BLANK
