"""A list of options to choose from, each with a label and a detail."""

from dataclasses import dataclass

from rich.segment import Segment
from textual.strip import Strip

from wakeline.tui.drawing.text import BOLD, PLAIN, fit
from wakeline.tui.widgets.row_list import RowList


@dataclass(frozen=True, slots=True)
class Option:
    value: str
    label: str
    detail: str = ""
    current: bool = False

    @property
    def width(self) -> int:
        return Segment(self.label).cell_length + 2 * self.current


class Options(RowList, can_focus=False):
    """A list that is steered from a field beside it."""

    def __init__(self, empty: str = "", *, click_chooses: bool = True) -> None:
        super().__init__(empty, click_chooses=click_chooses)
        self.options: list[Option] = []
        self._column = 0  # of the details. A few long labels reach past it.

    @property
    def highlighted(self) -> Option | None:
        return self.options[self.cursor] if self.options else None

    def show(self, options: list[Option], cursor: int = 0) -> None:
        self.options = options
        widths = sorted(option.width for option in options[:500] if option.detail)
        self._column = max((width for width in widths if width <= 2 * widths[len(widths) // 2]), default=0)
        self.set_count(len(options))
        self.move_to(cursor)

    def draw_row(self, index: int, width: int) -> Strip:
        option, palette = self.options[index], self.palette
        room = min(self._column, width * 3 // 5) if option.detail else width - 1
        if option.width > self._column:
            room = max(room, min(option.width, width - len(option.detail) - 3))
        label = Segment(fit(option.label, room - 2 * option.current), BOLD if index == self.cursor else PLAIN)
        left = Strip([label, Segment(" ✓" * option.current, palette.good)]).adjust_cell_length(room, PLAIN)
        return Strip([*left, Segment("  " + fit(option.detail, max(width - room - 3, 2)), palette.muted)])
