"""A list with a cursor, which draws only the rows that are in view."""

from dataclasses import dataclass
from typing import ClassVar

from rich.segment import Segment
from textual import events
from textual.binding import Binding, BindingType
from textual.geometry import Region
from textual.message import Message
from textual.strip import Strip

from wakeline.tui.drawing.text import BLANK, PLAIN, lines
from wakeline.tui.widgets.base import Scroller


class RowList(Scroller, can_focus=True):
    """One line for each of any number of things, and a cursor. Only those in view are drawn."""

    ALLOW_SELECT = False
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "choose", "Open", id="list.choose"),
    ]

    @dataclass
    class Moved(Message):
        index: int

    @dataclass
    class Chosen(Message):
        index: int
        action: str = ""  # of the button in the row, if that is what was clicked

    def __init__(self, empty: str = "", *, click_chooses: bool = True) -> None:
        """`empty` is shown while there are no rows. Without `click_chooses`, that takes a second click."""
        super().__init__()
        self.empty = empty
        self.count = self.cursor = 0
        self._click_chooses = click_chooses
        self._hovered = -1

    def draw_row(self, index: int, width: int) -> Strip:
        raise NotImplementedError

    @property
    def shows_cursor(self) -> bool:
        return self.has_focus or not self.can_focus

    def set_count(self, count: int) -> None:
        self.count, self.cursor = count, max(min(self.cursor, count - 1), 0)
        self.set_height(count)
        self.refresh()

    def move_to(self, index: int) -> None:
        self.cursor = max(min(index, self.count - 1), 0)
        self.call_after_refresh(self._reveal)
        self.refresh()
        if self.count:
            self.post_message(self.Moved(self.cursor))

    def _reveal(self) -> None:
        self.scroll_to_region(Region(0, self.cursor, 1, 1), animate=False, immediate=True, x_axis=False)

    def steer(self, key: str) -> bool:
        """Whether it is a key that moves the cursor."""
        page = max(self.size.height - 1, 1)
        steps = {"up": -1, "down": 1, "pageup": -page, "pagedown": page, "home": -self.count, "end": self.count}
        if key in steps:
            self.move_to(self.cursor + steps[key])
        return key in steps

    def on_key(self, event: events.Key) -> None:
        if self.steer(event.key):
            event.stop()

    def action_choose(self) -> None:
        if self.count:
            self.post_message(self.Chosen(self.cursor))

    def _index_under(self, event: events.MouseEvent) -> int:
        offset = event.get_content_offset(self)
        return index if offset and (index := self.scroll_offset.y + offset.y) < self.count else -1

    def on_click(self, event: events.Click) -> None:
        if (index := self._index_under(event)) >= 0:
            chooses = self._click_chooses or index == self.cursor
            self.move_to(index)
            if chooses:
                self.post_message(self.Chosen(index, event.style.meta.get("do", "")))

    def on_mouse_move(self, event: events.MouseMove) -> None:
        if (index := self._index_under(event)) != self._hovered:
            self._hovered = index
            self.refresh()

    def on_leave(self) -> None:
        self._hovered = -1
        self.refresh()

    def render_line(self, y: int) -> Strip:
        index, width, palette = self.scroll_offset.y + y, self.scrollable_content_region.width, self.palette
        if index >= self.count:
            rows = [] if self.count else lines(self.empty, width, palette.muted, " ")
            return self.finished(rows[y] if y < len(rows) else BLANK)
        here = index == self.cursor and self.shows_cursor
        strip = Strip([Segment("▌" if here else " ", palette.accent), *self.draw_row(index, width - 1)])
        ground = palette.cursor if here else palette.raised if index == self._hovered else PLAIN
        return self.finished(strip.adjust_cell_length(width, PLAIN).apply_style(ground))
