"""Widgets that scroll through lines of text, which can be selected with the mouse."""

import asyncio
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from textual import events
from textual.geometry import Offset, Size
from textual.message import Message
from textual.selection import Selection
from textual.strip import Strip

from wakeline.core.locations import Location
from wakeline.tui.drawing.links import FOLLOW_LINK, location_at, with_links
from wakeline.tui.drawing.text import Painter, action_of, line_at, restyle
from wakeline.tui.drawing.wrapping import same_place
from wakeline.tui.widgets.base import Invoked, Scroller
from wakeline.tui.widgets.selecting import line_around, selected_text, word_at
from wakeline.tui.workers import start_worker

NARROWEST_COLUMNS = 8  # Nothing is drawn in less room than this.


@dataclass
class LinkFollowed(Message):
    """The user wants to see a place in a file. If there are several, they have yet to choose."""

    locations: Sequence[Location]


class LineView(Scroller):
    """A view that scrolls, and whose text can be selected with the mouse."""

    def strip_at(self, row: int) -> Strip:
        raise NotImplementedError

    def with_selection(self, row: int, strip: Strip) -> Strip:
        span = self.text_selection.get_span(row) if self.text_selection else None
        if not span:
            return strip
        start, end = span
        if end < 0:  # The selection goes on into the next row.
            end = len(strip.text)
        return restyle(strip, self.palette.selected, start=start, end=end)

    def render_line(self, y: int) -> Strip:
        row = self.scroll_offset.y + y
        return self.finish_line(self.with_selection(row, self.strip_at(row))).apply_offsets(0, row)

    def get_selection(self, selection: Selection) -> tuple[str, str] | None:
        first = selection.start.y if selection.start else self.scroll_offset.y
        last = selection.end.y if selection.end else self.scroll_offset.y + self.size.height - 1
        return selected_text(selection, range(first, last + 1), self.strip_at), "\n"

    def word_under(self, event: events.Click) -> Selection | None:
        """Return the word that a double click there would select. On a button, two clicks are two clicks."""
        widget, place = self.screen.get_widget_and_offset_at(*event.screen_offset)
        if widget is not self or place is None or action_of(event.style):
            return None
        return word_at(place, self.strip_at)

    def on_click(self, event: events.Click) -> None:
        event.prevent_default()  # Textual would select everything on a double click.
        offset = event.get_content_offset(self)
        if offset is None:
            return
        row = self.scroll_offset.y + offset.y
        if event.chain > 1 and (word := self.word_under(event)):
            self.screen.selections = {self: word if event.chain == 2 else line_around(row, self.strip_at)}
            self.post_message(events.TextSelected())
        elif not self.text_selection:
            self.clicked(event, Offset(offset.x, row))

    def clicked(self, event: events.Click, place: Offset) -> None:
        """Act on a click that selects nothing. `place` has its column, and its row among all the view's rows."""

    def row_at(self, place: Offset) -> int:
        """Return the row that is at a place on the screen."""
        return self.scroll_offset.y + place.y - self.content_region.y


class TextView(LineView, can_focus=True):
    """A view of any amount of text, which is laid out on a thread."""

    def __init__(self, painter: Painter | None = None, *, id: str | None = None) -> None:
        super().__init__(id=id)
        self._painter = painter
        self._strips: list[Strip] = []
        self._width = 0
        self._strips_width = 0  # `_width` is ahead of this while the text is being laid out.
        self._to_row: Callable[[], float | None] | None = None  # This waits for the next layout that is finished.

    def show(
        self, painter: Painter, *, from_top: bool = True, to_row: Callable[[], float | None] = lambda: None
    ) -> None:
        """Show what the painter draws. Unless it is shown from the top, `to_row` then says where to scroll to."""
        self._painter = painter
        self._to_row = (lambda: 0) if from_top else to_row
        self.recolour()

    def follow(self, painter: Painter) -> None:
        """Show a text that has grown. A reader who is at its end stays there."""
        at_end = self.scroll_y >= self.max_scroll_y
        self.show(painter, from_top=False, to_row=lambda: len(self._strips) if at_end else None)

    def on_resize(self) -> None:
        if self.scrollable_content_region.width != self._width:
            self.recolour()

    def recolour(self) -> None:
        if self._painter:
            start_worker(self, self._paint(), exclusive_group="latest")

    async def _paint(self) -> None:
        self._width = width = self.scrollable_content_region.width
        painter, palette = self._painter, self.palette
        if not painter or width < NARROWEST_COLUMNS:
            return
        strips = await asyncio.to_thread(lambda: with_links(painter(width, palette)))
        row: float | None = None
        if not self._to_row and width != self._strips_width and self.scroll_offset.y:
            row = await asyncio.to_thread(same_place, self.scroll_offset.y, self._strips, strips)
        self._strips, self._strips_width = strips, width
        self.virtual_size = Size(width, len(strips))
        if self._to_row:
            row, self._to_row = self._to_row(), None
        if row is not None:  # It is forced, and it waits for the layout, as the scrollbar may be yet to appear.
            self.scroll_to(y=row, animate=False, force=True, immediate=row == 0)
        self.refresh(layout=True)
        self.after_paint()

    def clicked(self, event: events.Click, place: Offset) -> None:
        action = action_of(event.style)
        if action != FOLLOW_LINK and action:
            self.post_message(Invoked(action))
        elif location := location_at(self.strip_at(place.y), place.x):
            self.post_message(LinkFollowed([location]))

    def after_paint(self) -> None:
        """Let a subclass act whenever the text has been laid out."""

    def strip_at(self, row: int) -> Strip:
        return line_at(self._strips, row)
