"""The list of a request's messages, beside its text."""

from rich.segment import Segment
from textual.strip import Strip

from wakeline.core.text import short_count
from wakeline.tui.drawing.text import PLAIN, explained, fit, spread
from wakeline.tui.screens.inspector.text_page import Section, colour_of
from wakeline.tui.widgets.row_list import RowList


class Outline(RowList, can_focus=False):
    def __init__(self) -> None:
        super().__init__()
        self.sections: list[Section] = []

    def show(self, sections: list[Section]) -> None:
        self.sections = sections
        self.set_count(len(sections))

    def draw_row(self, index: int, width: int) -> Strip:
        section = self.sections[index]
        part = section.part
        palette = self.palette
        size = Segment(f" {short_count(part.tokens)} " if part.tokens else "", palette.muted)
        mark = explained("+", palette.accent, "New in this request") if section.is_new else Segment(" ", PLAIN)
        room = width - size.cell_length - 1
        title = Segment(fit(_short_title(section), room), colour_of(part, palette))
        room -= title.cell_length + 1
        summary = Segment(f" {fit(section.summary, room)}" if room > 2 else "", PLAIN)
        return spread([mark, title, summary], [size], width)


def _short_title(section: Section) -> str:
    """Leave out the role where the colour and the summary say it."""
    number, dot, _ = section.part.title.partition(". ")
    return f"{number}." if dot and section.summary else section.part.title
