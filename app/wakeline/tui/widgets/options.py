"""A list of options to choose from, each with a label and a detail."""

from dataclasses import dataclass

from rich.segment import Segment
from textual.strip import Strip

from wakeline.tui.drawing.text import BOLD, PLAIN, fit, spread
from wakeline.tui.widgets.row_list import RowList

_MOST_MEASURED = 500  # The first options are enough to place the column of details.
_SHORT_LABEL = 16  # A label up to this long never reaches past that column.


@dataclass(frozen=True, slots=True)
class Option:
    value: str
    label: str
    detail: str = ""
    current: bool = False
    is_heading: bool = False
    sample: tuple[Segment, ...] = ()  # This is drawn at the end of its row.

    @classmethod
    def heading(cls, title: str) -> "Option":
        """Make the title of a group of options. It cannot be chosen."""
        return cls("", title, is_heading=True)

    @property
    def tick(self) -> str:
        return " ✓" if self.current else ""

    @property
    def width(self) -> int:
        return Segment(self.label).cell_length + len(self.tick)


class Options(RowList, can_focus=False):
    """A list whose cursor is moved from a field beside it, which keeps the focus."""

    def __init__(self, empty: str = "", *, click_chooses: bool = True) -> None:
        super().__init__(empty, click_chooses=click_chooses)
        self.options: list[Option] = []
        self._detail_column = 0  # A few long labels reach past it.

    @property
    def highlighted(self) -> Option | None:
        return self.options[self.cursor] if self.options else None

    def show(self, options: list[Option], cursor: int = 0) -> None:
        self.options = options
        widths = sorted(option.width for option in options[:_MOST_MEASURED] if option.detail)
        median = widths[len(widths) // 2] if widths else 0
        self._detail_column = max((width for width in widths if width <= max(2 * median, _SHORT_LABEL)), default=0)
        self.set_count(len(options))
        self.move_to(cursor)

    def can_rest_on(self, index: int) -> bool:
        return not self.options[index].is_heading

    def draw_row(self, index: int, width: int) -> Strip:
        option = self.options[index]
        if option.is_heading:
            title = Segment(f"{fit(option.label, width - 2)} ", self.palette.accent + BOLD)
            return Strip([title, Segment("─" * (width - title.cell_length - 1), self.palette.faint)])
        room = min(self._detail_column, width * 3 // 5) if option.detail else width - 1
        if option.width > self._detail_column:  # A long label may take whatever its detail leaves.
            room = max(room, min(option.width, width - len(option.detail) - 3))
        label = Segment(fit(option.label, room - len(option.tick)), BOLD if index == self.cursor else PLAIN)
        left = Strip([label, Segment(option.tick, self.palette.good)]).adjust_cell_length(room, PLAIN)
        detail = fit(option.detail, max(width - room - 3, 2))
        return spread([*left, Segment(f"  {detail}", self.palette.muted)], option.sample, width)


def index_of_current(options: list[Option]) -> int:
    """Return the place of the option that is marked as current, or else of the first."""
    return next((index for index, option in enumerate(options) if option.current), 0)
