"""Widgets that scroll through lines of text, which can be selected with the mouse."""

import asyncio
from collections.abc import Callable

from textual.geometry import Size
from textual.selection import Selection
from textual.strip import Strip

from wakeline.tui.drawing.text import BLANK, Painter, marked
from wakeline.tui.widgets.base import Scroller
from wakeline.tui.workers import start


class LineView(Scroller):
    """Scrolls, and its text can be selected with the mouse."""

    def strip_at(self, row: int) -> Strip:
        raise NotImplementedError

    def with_selection(self, row: int, strip: Strip) -> Strip:
        if self.text_selection and (span := self.text_selection.get_span(row)):
            return marked(strip, span[0], len(strip.text) if span[1] < 0 else span[1], self.palette.selected)
        return strip

    def render_line(self, y: int) -> Strip:
        row = self.scroll_offset.y + y
        return self.finished(self.with_selection(row, self.strip_at(row))).apply_offsets(0, row)

    def get_selection(self, selection: Selection) -> tuple[str, str] | None:
        first = selection.start.y if selection.start else self.scroll_offset.y
        last = selection.end.y if selection.end else self.scroll_offset.y + self.size.height - 1
        spans = ((self.strip_at(row).text, selection.get_span(row) or (0, 0)) for row in range(first, last + 1))
        return "\n".join(text[start : None if end < 0 else end].rstrip() for text, (start, end) in spans), "\n"

    def text_select_all(self) -> None:
        """Two quick clicks are two clicks."""


class TextView(LineView, can_focus=True):
    """Any amount of text. It is laid out on a thread."""

    def __init__(self, painter: Painter | None = None, *, id: str | None = None) -> None:
        super().__init__(id=id)
        self._painter = painter
        self._strips: list[Strip] = []
        self._width = 0

    def show(
        self, painter: Painter, *, from_top: bool = True, to_row: Callable[[], float | None] = lambda: None
    ) -> None:
        """`to_row` is asked, once it has been laid out, where to scroll to."""
        self._painter = painter
        start(self, self._paint(from_top, to_row), instead_of="earlier")

    def follow(self, painter: Painter) -> None:
        """For text that grows. A reader who is at its end stays there."""
        at_end = self.scroll_y >= self.max_scroll_y
        self.show(painter, from_top=False, to_row=lambda: len(self._strips) if at_end else None)

    def on_resize(self) -> None:
        if self.scrollable_content_region.width != self._width:
            self.recoloured()

    def recoloured(self) -> None:
        if self._painter:
            self.show(self._painter, from_top=False)

    async def _paint(self, from_top: bool, to_row: Callable[[], float | None]) -> None:
        self._width = width = self.scrollable_content_region.width
        if self._painter and width >= 8:
            self._strips = await asyncio.to_thread(self._painter, width, self.palette)
            self.virtual_size = Size(width, len(self._strips))
            if from_top:
                self.scroll_to(y=0, animate=False, immediate=True)
            elif (row := to_row()) is not None:
                self.scroll_to(y=row, animate=False)
            self.refresh(layout=True)
            self.painted()

    def painted(self) -> None:
        """Called whenever the text has been laid out."""

    def strip_at(self, row: int) -> Strip:
        return self._strips[row] if row < len(self._strips) else BLANK
