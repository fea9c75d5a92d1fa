"""Small widgets that panels, panes and screens share."""

from collections.abc import Sequence
from dataclasses import dataclass

from textual.content import Content
from textual.message import Message
from textual.strip import Strip
from textual.widgets import Input, Static, TextArea

from wakeline.core.text import for_terminal
from wakeline.tui.drawing.text import BOLD, button
from wakeline.tui.widgets.base import Bar

_KEY_NAMES = {
    "escape": "esc",
    "delete": "del",
    "left_square_bracket": "[",
    "right_square_bracket": "]",
    "left": "←",
    "right": "→",
}


def key_name(key: str) -> str:
    return _KEY_NAMES.get(key, key).replace("ctrl+", "^")


def plain_text(text: str, classes: str = "") -> Static:
    return Static(for_terminal(text), markup=False, classes=classes)


def text_field(placeholder: str, value: str = "", *, id: str | None = None, password: bool = False) -> Input:
    widget = Input(for_terminal(value), for_terminal(placeholder), id=id, password=password, compact=True)
    widget.cursor_blink = False  # A blink would wake an idle app twice a second.
    return widget


def text_editor(text: str) -> TextArea:
    editor = TextArea(text, highlight_cursor_line=False, compact=True)
    editor.cursor_blink = editor.match_cursor_bracket = False
    return editor


class Choice(Static):
    """A button of one line, which names its key."""

    ALLOW_SELECT = False

    @dataclass
    class Chosen(Message):
        key: str

    def __init__(self, key: str, label: str, *, shown_key: str = "") -> None:
        name = shown_key or key_name(key)
        super().__init__(Content.assemble((name, "bold $primary"), " ", for_terminal(label)))
        self.key = key

    def on_click(self) -> None:
        self.post_message(self.Chosen(self.key))


class Tabs(Bar):
    """A row of names, one of which is current. A click posts `Invoked` with the name."""

    def __init__(self, names: Sequence[str], current: str, *, numbered: bool = False) -> None:
        super().__init__()
        self.names = list(names)
        self.current = current
        self._numbered = numbered

    def select(self, name: str) -> None:
        self.current = name
        self.redraw()

    def neighbour(self, step: int) -> str:
        """Return the name after the current one, or before it if `step` is -1, going round at the ends."""
        return self.names[(self.names.index(self.current) + step) % len(self.names)]

    def name_for_key(self, key: str) -> str | None:
        """Return the name that a digit or Tab picks, or None for any other key."""
        if key == "tab":
            return self.neighbour(1)
        for number, name in enumerate(self.names, 1):
            if key == str(number):
                return name
        return None

    def draw(self, width: int) -> list[Strip]:
        palette = self.palette
        rows = [Strip([])]
        for number, name in enumerate(self.names, 1):
            style = palette.accent + palette.cursor + BOLD if name == self.current else palette.muted
            label = f" {number} {name} " if self._numbered else f" {name} "
            tab = Strip([button(label, style, name)])
            if rows[-1].cell_length + tab.cell_length > width:
                rows.append(Strip([]))
            rows[-1] = Strip.join([rows[-1], tab])
        return rows
