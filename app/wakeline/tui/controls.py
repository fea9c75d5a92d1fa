"""Small widgets that panels, panes and screens share."""

from collections.abc import Sequence
from dataclasses import dataclass

from rich.segment import Segment
from rich.style import Style
from textual.content import Content
from textual.message import Message
from textual.strip import Strip
from textual.widgets import Input, Static

from wakeline.core.text import for_terminal
from wakeline.tui.lines import Bar, RowList
from wakeline.tui.text import BOLD, PLAIN, button, fit

_KEY_NAMES = {"escape": "esc", "delete": "del", "left_square_bracket": "[", "right_square_bracket": "]"}


def plain(text: str, classes: str = "") -> Static:
    return Static(for_terminal(text), markup=False, classes=classes)


def field(placeholder: str, value: str = "", *, id: str | None = None, password: bool = False) -> Input:
    widget = Input(for_terminal(value), for_terminal(placeholder), id=id, password=password, compact=True)
    widget.cursor_blink = False  # a blink would wake an idle app twice a second
    return widget


class Choice(Static):
    """A button of one line, which names its key."""

    ALLOW_SELECT = False

    @dataclass
    class Chosen(Message):
        key: str

    def __init__(self, key: str, label: str, *, shown_key: str = "") -> None:
        name = shown_key or _KEY_NAMES.get(key, key).replace("ctrl+", "^")
        super().__init__(Content.assemble((name, "bold $primary"), " ", for_terminal(label)))
        self.key = key

    def on_click(self) -> None:
        self.post_message(self.Chosen(self.key))


class Tabs(Bar):
    """One of a few names. A click posts `Invoked` with the name."""

    def __init__(self, names: Sequence[str], current: str, *, numbered: bool = False) -> None:
        super().__init__()
        self.names = list(names)
        self.current = current
        self._numbered = numbered

    def select(self, name: str) -> None:
        self.current = name
        self.redraw()

    def beside(self, step: int) -> str:
        return self.names[(self.names.index(self.current) + step) % len(self.names)]

    def draw(self, width: int) -> list[Strip]:
        palette, rows = self.palette, [Strip([])]
        for number, name in enumerate(self.names, 1):
            style = palette.accent + palette.cursor + Style(bold=True) if name == self.current else palette.muted
            tab = Strip([button(f" {number} {name} " if self._numbered else f" {name} ", style, name)])
            if rows[-1].cell_length + tab.cell_length > width:
                rows.append(Strip([]))
            rows[-1] = Strip.join([rows[-1], tab])
        return rows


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
