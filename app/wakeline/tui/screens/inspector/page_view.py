"""A page of text that can be searched, and the lines that stay above it."""

import asyncio
import re
from dataclasses import dataclass

from textual.message import Message
from textual.strip import Strip

from wakeline.tui.drawing.text import Painter
from wakeline.tui.screens.inspector.matches import JoinedRows, Matches, row_of
from wakeline.tui.screens.inspector.search_bar import Found
from wakeline.tui.widgets.base import Bar
from wakeline.tui.widgets.text_view import TextView
from wakeline.tui.workers import start_worker


class PageHeading(Bar):
    _painter: Painter | None = None

    def show(self, painter: Painter | None) -> None:
        self._painter = painter
        self.display = painter is not None
        self.redraw()

    def draw(self, width: int) -> list[Strip]:
        return self._painter(width, self.palette) if self._painter else []


class PageView(TextView):
    @dataclass
    class Scrolled(Message):
        pass

    def __init__(self) -> None:
        super().__init__()
        self._pattern: re.Pattern[str] | None = None
        self._joined: JoinedRows | None = None  # It is made for the first search of the rows that are drawn.
        self._matches: Matches | None = None
        self._current = 0

    @property
    def drawn_width(self) -> int:
        return self._strips_width

    @property
    def rows_in_view(self) -> range:
        return range(self.scroll_offset.y, self.scroll_offset.y + self.size.height)

    def watch_scroll_y(self, old_value: float, new_value: float) -> None:
        super().watch_scroll_y(old_value, new_value)
        self.post_message(self.Scrolled())

    def after_paint(self) -> None:
        self._joined = self._matches = None
        self.call_after_refresh(lambda: self.search(self._pattern))  # By then it has scrolled to where it opens.

    def search(self, pattern: re.Pattern[str] | None) -> None:
        """Go to the first match from the top of the view. Whatever is shown next is searched too."""
        self._pattern = pattern
        start_worker(self, self._search(pattern), exclusive_group="search")

    async def prepare_search(self) -> JoinedRows:
        """Do what any search of this page needs, which can begin before there is a phrase."""
        strips = self._strips
        joined = self._joined or await asyncio.to_thread(JoinedRows, map(row_of, strips))
        if strips is self._strips:
            self._joined = joined
        return joined

    async def _search(self, pattern: re.Pattern[str] | None) -> None:
        strips = self._strips
        matches = await asyncio.to_thread(Matches, await self.prepare_search(), pattern) if pattern else None
        if strips is not self._strips:  # Another search follows.
            return
        self._matches = matches
        self._go_to_match(matches.first_from(self.scroll_offset.y) if matches else 0)

    def step(self, step: int) -> None:
        if self._matches:
            self._go_to_match((self._current + step) % len(self._matches))

    def _go_to_match(self, index: int) -> None:
        self._current = index
        if self._matches and (row := self._matches.row_of(index)) not in self.rows_in_view:
            self.go_to_row(row - self.size.height // 3)
        self.refresh()
        if self.display:
            self.post_message(Found(index, len(self._matches or ())))

    def with_selection(self, row: int, strip: Strip) -> Strip:
        if self._matches:
            margin = len(strip.text) - len(row_of(strip).text)
            strip = self._matches.mark(strip, row, margin=margin, current=self._current, palette=self.palette)
        return super().with_selection(row, strip)
