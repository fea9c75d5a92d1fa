"""Plain text as lines of the screen."""

from collections.abc import Callable, Iterable

from rich.cells import cell_len
from rich.segment import Segment
from rich.style import Style
from textual.strip import Strip

from wakeline.core.text import for_terminal, one_line
from wakeline.tui.drawing.colours import Palette
from wakeline.tui.drawing.wrapping import segment_for, start_that_fits, wrap_rows

Painter = Callable[[int, Palette], list[Strip]]  # A painter draws something, given the width and the colours.
BLANK = Strip([])
PLAIN = Style()
BOLD = Style(bold=True)
_ACTION_KEY = "do"  # A button's action is kept in its style's metadata, under this key.
_TIP_KEY = "tip"  # So is what a figure says of itself under the pointer.


def draw_text(text: str, width: int, style: Style = PLAIN, *, indent: str = "", is_code: bool = False) -> list[Strip]:
    margin = [Segment(indent, style)] if indent else []
    rows = wrap_rows(text, max(width - len(indent), 2), is_code=is_code)
    return [Strip([*margin, segment_for(row, style)]) for row in rows]


def fit(text: str, width: int) -> str:
    """Return the text on one line, cut short with an ellipsis if it is too wide."""
    line = for_terminal(one_line(text, max(width, 1) * 2))
    return line if cell_len(line) <= width else start_that_fits(line, max(width - 1, 2)) + "…"


def spread(left: Iterable[Segment], right: Iterable[Segment], width: int) -> Strip:
    """Put the two parts at the ends of one line. If there is too little room, the left one is cut."""
    end = Strip(right)
    return Strip.join([Strip(left).adjust_cell_length(max(width - end.cell_length, 0), PLAIN), end])


def button(text: str, style: Style, action: str, *, tip: str = "") -> Segment:
    """Make text that posts `Invoked(action)` when it is clicked. Actions are ours, never outside text."""
    return explained(text, style + clickable(action), tip)


def explained(text: str, style: Style, tip: str) -> Segment:
    """Make text that shows the tip while the pointer rests on it."""
    return Segment(text, style + Style.from_meta({_TIP_KEY: tip}) if tip else style)


def clickable(action: str) -> Style:
    return Style.from_meta({_ACTION_KEY: action})


def tip_of(style: Style) -> str:
    tip: str = style.meta.get(_TIP_KEY, "")
    return tip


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
