"""A list with a cursor, which draws only the rows that are in view."""

from dataclasses import dataclass
from itertools import chain
from typing import ClassVar

from rich.segment import Segment
from textual import events
from textual.binding import Binding, BindingType
from textual.geometry import Offset, Region
from textual.message import Message
from textual.strip import Strip

from wakeline.tui.drawing.text import BLANK, PLAIN, action_of, draw_text, line_at
from wakeline.tui.widgets.base import Scroller, rows_for_key
from wakeline.tui.widgets.menus import MenuItem


class RowList(Scroller, can_focus=True):
    """A list of any length, with one line for each entry."""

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
        action: str = ""  # This is set if a button in the row was clicked.

    def __init__(self, empty: str = "", *, click_chooses: bool = True) -> None:
        """`empty` is shown while there are no rows. Without `click_chooses`, choosing a row takes two clicks."""
        super().__init__()
        self.empty = empty
        self.count = self.cursor = 0
        self._click_chooses = click_chooses
        self._hovered: int | None = None

    def draw_row(self, index: int, width: int) -> Strip:
        raise NotImplementedError

    def can_rest_on(self, index: int) -> bool:
        """Tell whether the cursor can be on a row. It passes over one that is only a heading."""
        return True

    def menu_for(self, index: int) -> list[MenuItem]:
        """Return what a right click on a row offers."""
        return []

    def menu_at(self, place: Offset) -> list[MenuItem]:
        index = self.index_at(place)
        if index is None:
            return []
        self.move_to(index)
        return self.menu_for(index)

    @property
    def shows_cursor(self) -> bool:
        return self.has_focus or not self.can_focus

    def is_pointed_at(self, index: int) -> bool:
        """Tell whether a row has the pointer or the cursor."""
        return index == self._hovered or (index == self.cursor and self.shows_cursor)

    def set_count(self, count: int) -> None:
        self.count = count
        self.cursor = max(min(self.cursor, count - 1), 0)
        self.set_height(count)
        self.refresh()

    def move_to(self, index: int) -> None:
        self.cursor = self._nearest_resting_place(max(min(index, self.count - 1), 0))
        self.call_after_refresh(self._reveal)
        self.refresh()
        if self.count:
            self.post_message(self.Moved(self.cursor))

    def _nearest_resting_place(self, index: int) -> int:
        """Look on in the direction that the cursor is going, and then the other way."""
        below, above = range(index, self.count), range(min(index, self.count - 1), -1, -1)
        rows = chain(above, below) if index < self.cursor else chain(below, above)
        return next(filter(self.can_rest_on, rows), index)

    def _reveal(self) -> None:
        has_heading = 0 < self.cursor < self.count and not self.can_rest_on(self.cursor - 1)
        rows = Region(0, self.cursor - 1, 1, 2) if has_heading else Region(0, self.cursor, 1, 1)
        self.scroll_to_region(rows, animate=False, immediate=True, x_axis=False)

    def move_by_key(self, key: str) -> bool:
        """Move the cursor if this is a key that does so, and tell whether it was."""
        if key == "home":
            self.move_to(0)
        elif key == "end":
            self.move_to(self.count - 1)
        elif rows := rows_for_key(key, self):
            self.move_to(self.cursor + rows)
        else:
            return False
        return True

    def on_key(self, event: events.Key) -> None:
        if self.move_by_key(event.key):
            event.stop()

    def action_choose(self) -> None:
        if self.count:
            self.post_message(self.Chosen(self.cursor))

    def index_at(self, place: Offset) -> int | None:
        """Return the row at a place on the screen, if the cursor can be on it."""
        if not self.content_region.contains_point(place):
            return None
        index = self.scroll_offset.y + place.y - self.content_region.y
        return index if index < self.count and self.can_rest_on(index) else None

    def on_click(self, event: events.Click) -> None:
        index = self.index_at(event.screen_offset)
        if index is None:
            return
        chooses = self._click_chooses or index == self.cursor
        self.move_to(index)
        if chooses:
            self.post_message(self.Chosen(index, action_of(event.style)))

    def on_mouse_move(self, event: events.MouseMove) -> None:
        index = self.index_at(event.screen_offset)
        if index != self._hovered:
            self._hovered = index
            self.refresh()

    def on_leave(self) -> None:
        self._hovered = None
        self.refresh()

    def render_line(self, y: int) -> Strip:
        index = self.scroll_offset.y + y
        width = self.scrollable_content_region.width
        palette = self.palette
        if not self.count:
            return self.finish_line(line_at(draw_text(self.empty, width, palette.muted, indent=" "), y))
        if index >= self.count:
            return self.finish_line(BLANK)
        has_cursor = index == self.cursor and self.shows_cursor
        if has_cursor:
            background = palette.cursor
        elif index == self._hovered:
            background = palette.raised
        else:
            background = PLAIN
        strip = Strip([Segment("▌" if has_cursor else " ", palette.accent), *self.draw_row(index, width - 1)])
        return self.finish_line(strip.adjust_cell_length(width, PLAIN).apply_style(background))
