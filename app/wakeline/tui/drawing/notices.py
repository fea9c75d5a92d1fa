"""A notice, such as a review's finding, as lines of the screen."""

from rich.segment import Segment
from textual.strip import Strip

from wakeline.host.display.items import Notice
from wakeline.tui.drawing.colours import Palette
from wakeline.tui.drawing.text import PLAIN, button, draw_text


def draw_notice(notice: Notice, width: int, palette: Palette) -> list[Strip]:
    """Draw the text, with its buttons at the end of the last line if there is room, and otherwise below."""
    styles = {"info": palette.muted, "warning": palette.warning, "error": palette.bad, "output": PLAIN}
    strips = draw_text(notice.text, width, styles[notice.level])
    if not notice.buttons:
        return strips
    segments = []
    for label, command in notice.buttons:
        segments += [Segment(" ", PLAIN), button(f" {label} ", palette.raised + palette.accent, command)]
    joined = Strip([*strips[-1], *segments])
    if joined.cell_length <= width:
        return [*strips[:-1], joined]
    return [*strips, Strip(segments[1:])]
