"""A view of lines with a cursor on one of them, or on a range."""

import asyncio
from bisect import bisect_right
from collections.abc import Callable
from dataclasses import dataclass
from itertools import accumulate

from rich.segment import Segment
from textual import events
from textual.geometry import Offset, Size
from textual.message import Message
from textual.selection import Selection
from textual.strip import Strip

from wakeline.tui.drawing.colours import Palette
from wakeline.tui.drawing.text import PLAIN, action_of, line_at
from wakeline.tui.widgets.base import Invoked, rows_for_key
from wakeline.tui.widgets.menus import MenuItem
from wakeline.tui.widgets.text_view import NARROWEST_COLUMNS, LineView
from wakeline.tui.workers import start_worker

LinePainter = Callable[[int, Palette], list[list[Strip]]]  # It draws the rows that each line takes.


class CursorView(LineView, can_focus=True):
    """Shift with an arrow or a click, or dragging the mouse, makes the cursor a range."""

    @dataclass
    class Moved(Message):
        """The cursor or the view has moved, or the lines have been drawn anew."""

    @dataclass
    class Chosen(Message):
        """The user has pressed Enter, or clicked the cursor's line again."""

    def __init__(self) -> None:
        super().__init__()
        self.cursor = 0
        self._anchor = 0  # The range goes from here to the cursor.
        self._painter: LinePainter | None = None
        self._drawn_by: LinePainter | None = None
        self._strips: list[Strip] = []
        self._tops = [0]  # This has the first row of each line, and then the height of them all.
        self._width = 0
        self._must_reveal = False

    @property
    def picked(self) -> range:
        return range(min(self._anchor, self.cursor), max(self._anchor, self.cursor) + 1)

    @property
    def is_drawn(self) -> bool:
        """Whether the latest lines are those on the screen."""
        return self._painter is not None and self._drawn_by is self._painter

    @property
    def shows_end(self) -> bool:
        return self.is_drawn and self.scroll_offset.y + self.size.height >= len(self._strips)

    def show(self, painter: LinePainter, *, cursor: int | None = None) -> None:
        """Show what the painter draws. Without a `cursor`, the cursor and the view stay where they are."""
        self._painter = painter
        if cursor is not None:
            self.cursor = self._anchor = cursor
            self._must_reveal = True
        self.recolour()

    def recolour(self) -> None:
        start_worker(self, self._paint(), exclusive_group="latest")

    def on_resize(self) -> None:
        if self.scrollable_content_region.width != self._width:
            self.recolour()

    async def _paint(self) -> None:
        self._width = width = self.scrollable_content_region.width
        painter = self._painter
        if not painter or width < NARROWEST_COLUMNS:
            return
        lines = await asyncio.to_thread(painter, width - 1, self.palette)
        self._strips = [row for rows in lines for row in rows]
        self._tops = [0, *accumulate(map(len, lines))]
        self._drawn_by = painter
        self.cursor, self._anchor = self._within(self.cursor), self._within(self._anchor)
        self.virtual_size = Size(width, len(self._strips))
        if self._must_reveal:
            self._must_reveal = False
            self.go_to_row(self._tops[self.cursor] - self.size.height // 3)
        self.refresh(layout=True)
        self.post_message(self.Moved())

    def _within(self, line: int) -> int:
        return max(min(line, len(self._tops) - 2), 0)

    def _line_at(self, row: int) -> int:
        return self._within(bisect_right(self._tops, row) - 1)

    def move_to(self, line: int, *, extend: bool = False, to_top: bool = False) -> None:
        self.cursor = self._within(line)
        if not extend:
            self._anchor = self.cursor
        first_row, end_row = self._tops[self.cursor], self._tops[min(self.cursor + 1, len(self._tops) - 1)]
        if to_top or first_row < self.scroll_offset.y:
            self.go_to_row(first_row)
        elif end_row > self.scroll_offset.y + self.size.height:
            self.go_to_row(min(end_row - self.size.height, first_row))
        self.refresh()
        self.post_message(self.Moved())

    def watch_scroll_y(self, old_value: float, new_value: float) -> None:
        super().watch_scroll_y(old_value, new_value)
        if new_value >= self.max_scroll_y:
            self.post_message(self.Moved())

    def on_key(self, event: events.Key) -> None:
        key = event.key.removeprefix("shift+")
        extend = key != event.key
        if key == "enter":
            self.post_message(self.Chosen())
        elif key in ("home", "end"):
            self.move_to(0 if key == "home" else len(self._tops), extend=extend)
        elif rows := rows_for_key(key, self):
            if abs(rows) > 1:
                self.go_to_row(self.scroll_offset.y + rows)
            line = self.cursor + rows if abs(rows) == 1 else self._line_at(self._tops[self.cursor] + rows)
            self.move_to(line, extend=extend)
        else:
            return
        event.stop()
        event.prevent_default()

    def menu_at(self, place: Offset) -> list[MenuItem]:
        """Move the cursor there, since what the screen offers is for the cursor's line."""
        line = self._line_at(self.row_at(place))
        if self.is_drawn and line not in self.picked:
            self.move_to(line)
        return []

    def clicked(self, event: events.Click, place: Offset) -> None:
        if not self.is_drawn:
            return
        line = self._line_at(place.y)
        was_picked = line in self.picked
        if action := action_of(event.style):
            self.move_to(line)
            self.post_message(Invoked(action))
        elif was_picked and not event.shift:
            self.post_message(self.Chosen())
        else:
            self.move_to(line, extend=event.shift)

    def selection_updated(self, selection: Selection | None) -> None:
        if selection and selection.start and selection.end:
            self._anchor, self.cursor = self._line_at(selection.start.y), self._line_at(selection.end.y)
        self.refresh()

    def strip_at(self, row: int) -> Strip:
        return line_at(self._strips, row)

    def render_line(self, y: int) -> Strip:
        row = self.scroll_offset.y + y
        is_picked = row < len(self._strips) and self._line_at(row) in self.picked
        text = self.with_selection(row, self.strip_at(row)).adjust_cell_length(max(self._width - 1, 0), PLAIN)
        line = Strip([Segment("▌" if is_picked else " ", self.palette.accent), *text.apply_offsets(0, row)])
        return self.finish_line(line.apply_style(self.palette.cursor) if is_picked else line)
