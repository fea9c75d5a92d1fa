"""JSON as a tree that folds. Only what is unfolded is laid out."""

import asyncio
import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Any, NamedTuple

from rich.segment import Segment
from textual import events
from textual.strip import Strip

from wakeline.core.text import count, for_terminal, to_json
from wakeline.tui.drawing.text import PLAIN, fit, restyle
from wakeline.tui.drawing.wrapping import Row as WrappedRow
from wakeline.tui.drawing.wrapping import start_that_fits, wrap_rows
from wakeline.tui.screens.inspector.matches import JoinedRows, Matches, lowered
from wakeline.tui.screens.inspector.search_bar import Found
from wakeline.tui.screens.inspector.tree_search import Field, Hit, Place, children_of, fields_of, find_in, value_at
from wakeline.tui.widgets.row_list import RowList
from wakeline.tui.workers import start_worker

_LONGEST_SHORT_TEXT = 40  # A longer string folds.
_LONGEST_KEY = 40
_STRINGS_IN_VIEW = 64
_SLOW_TO_WRAP = 100_000  # A longer string is wrapped on a thread, before a search can unfold it.
_LARGEST_UNFOLDED = 2000  # A value at the top starts unfolded if it has fewer characters or entries than this.
# These limit the summary of a folded object or array.
_SUMMARY_DEPTH = 4
_SUMMARY_CHILDREN = 3
_SUMMARY_CHARACTERS = 200


class Row(NamedTuple):
    place: Place
    value: Any
    line: int | None = None  # This is set if the row is one line of an unfolded string.


def _can_fold(value: Any) -> bool:
    if isinstance(value, str):
        return len(value) > _LONGEST_SHORT_TEXT or "\n" in value
    return isinstance(value, dict | list) and bool(value)


@lru_cache(maxsize=_STRINGS_IN_VIEW)
def _wrapped(text: str, width: int) -> list[WrappedRow]:
    return list(wrap_rows(text, width))


@lru_cache(maxsize=_STRINGS_IN_VIEW)
def _joined(text: str, width: int) -> JoinedRows:
    return JoinedRows(_wrapped(text, width))


@lru_cache(maxsize=_STRINGS_IN_VIEW)
def _matches_in(text: str, width: int, pattern: re.Pattern[str]) -> Matches:
    return Matches(_joined(text, width), pattern)


def _summarise(value: Any, depth: int = _SUMMARY_DEPTH) -> str:
    """Return the first few values within a value, by which to tell it from its neighbours."""
    if isinstance(value, str):
        return value[:_SUMMARY_CHARACTERS]
    if not isinstance(value, dict | list):
        return to_json(value)
    if not depth:
        return ""
    summaries = [_summarise(child, depth - 1) for _, child in children_of(value)[:_SUMMARY_CHILDREN]]
    return " · ".join(summary for summary in summaries if summary)


def _quote(text: str, width: int) -> str:
    """Return the start of a string as JSON, with its spaces, which `fit` would tidy away."""
    quoted = start_that_fits(for_terminal(to_json(text[:width])), width - 1)
    is_cut = len(quoted) < len(to_json(text[: width + 1]))
    return f"{quoted}…" if is_cut else quoted


class JsonTree(RowList):
    def __init__(self) -> None:
        super().__init__("There is nothing here.")
        self._data: Any = None
        self._opened: set[Place] = set()
        self._rows: list[Row] = []
        self._width = 0
        self._pattern: re.Pattern[str] | None = None
        self._fields: list[Field] | None = None  # They are gathered for the first search.
        self._hits: list[Hit] = []
        self._current = 0
        self._opened_by_search: set[Place] = set()

    @property
    def value_at_cursor(self) -> Any:
        return self._rows[self.cursor].value if self._rows else None

    @property
    def shows_cursor(self) -> bool:
        return True

    def show(self, data: Any) -> None:
        self._data = data
        self._fields = None
        self._hits = []
        self._opened_by_search = set()
        self.cursor = 0
        self._opened = {
            (key,) for key, value in children_of(data) if _can_fold(value) and len(value) < _LARGEST_UNFOLDED
        }
        self._lay_out()
        self.go_to_row(0)
        self.search(self._pattern)

    def search(self, pattern: re.Pattern[str] | None) -> None:
        """Unfold to the first match. Whatever is shown next is searched too."""
        self._pattern = pattern
        if self.display:
            start_worker(self, self._search(pattern), exclusive_group="search")

    async def prepare_search(self) -> list[Field]:
        """Do what any search of this data needs, which can begin before there is a phrase."""
        data = self._data
        fields = self._fields
        if fields is None:
            fields = await asyncio.to_thread(list, fields_of(data))
            for field in fields:
                if len(field.text) > _SLOW_TO_WRAP and not field.is_key:
                    await asyncio.to_thread(_joined, value_at(data, field.place), self._text_width(field.place))
        if data is self._data:
            self._fields = fields
        return fields

    async def _search(self, pattern: re.Pattern[str] | None) -> None:
        self._hits = await asyncio.to_thread(find_in, await self.prepare_search(), pattern) if pattern else []
        self._go_to_hit(0)

    def step(self, step: int) -> None:
        if self._hits:
            self._go_to_hit((self._current + step) % len(self._hits))

    def _go_to_hit(self, index: int) -> None:
        self._current = index
        if self._hits:
            self._unfold_to(self._hits[index].field)
            row = self._row_of(self._hits[index])
            if not 0 <= row - self.scroll_offset.y < self.size.height:
                self.go_to_row(row - self.size.height // 3)
            self.move_to(row)
        self.refresh()
        if self.display:
            self.post_message(Found(index, len(self._hits)))

    def _unfold_to(self, field: Field) -> None:
        """Unfold what hides the field, and fold again what was unfolded only for the match before."""
        needed = {field.place[:length] for length in range(1, len(field.place))}
        if not field.is_key and _can_fold(value_at(self._data, field.place)):
            needed.add(field.place)
        by_hand = self._opened - self._opened_by_search
        self._opened_by_search = needed - by_hand
        if by_hand | needed != self._opened:
            self._opened = by_hand | needed
            self._lay_out()

    def _row_of(self, hit: Hit) -> int:
        index = self._index_of(hit.field.place)
        row = self._rows[index]
        if hit.field.is_key or row.place not in self._opened or not isinstance(row.value, str) or not self._pattern:
            return index
        matches = _matches_in(row.value, self._text_width(row.place), self._pattern)
        return index + 1 + matches.row_of(hit.nth) if hit.nth < len(matches) else index

    def _index_of(self, place: Place) -> int:
        return next(index for index, row in enumerate(self._rows) if row.place == place)

    def _text_width(self, place: Place) -> int:
        return max(self.scrollable_content_region.width - 2 * len(place) - 4, 10)

    def on_resize(self) -> None:
        if not self._rows or self.scrollable_content_region.width == self._width:
            return
        place = self._rows[self.cursor].place
        self._lay_out()
        if self._hits:
            self._go_to_hit(self._current)
        else:
            self.move_to(self._index_of(place))

    def _lay_out(self) -> None:
        self._width = self.scrollable_content_region.width
        self._rows = list(self._rows_below((), self._data))
        self.set_count(len(self._rows))

    def _rows_below(self, place: Place, value: Any) -> Iterator[Row]:
        for key, child in children_of(value):
            here = (*place, key)
            yield Row(here, child)
            if here in self._opened and isinstance(child, str):
                yield from (Row(here, child, line) for line in range(len(_wrapped(child, self._text_width(here)))))
            elif here in self._opened:
                yield from self._rows_below(here, child)

    def draw_row(self, index: int, width: int) -> Strip:
        row = self._rows[index]
        palette = self.palette
        indent = "  " * (len(row.place) - 1)
        if row.line is not None:
            return self._draw_line_of_string(row, row.line, margin=f"{indent}  │ ")
        arrow = "  "
        if _can_fold(row.value):
            arrow = "▾ " if row.place in self._opened else "▸ "
        lead = Segment(indent + arrow, palette.muted)
        key = Segment(f"{fit(str(row.place[-1]), _LONGEST_KEY)}: ", palette.accent)
        strip = Strip([lead, key, self._draw_value(row, max(width - lead.cell_length - key.cell_length, 2))])
        is_current = bool(self._hits) and self._hits[self._current].field.place == row.place
        for match in self._pattern.finditer(lowered(strip.text)) if self._pattern else ():
            style = palette.match if is_current else palette.other_match
            strip = restyle(strip, style, start=match.start(), end=match.end())
        return strip

    def _draw_line_of_string(self, row: Row, line: int, *, margin: str) -> Strip:
        width = self._text_width(row.place)
        lines = _wrapped(row.value, width)
        text = lines[line].text if line < len(lines) else ""  # The rows are yet to be laid out for a new width.
        strip = Strip([Segment(margin, self.palette.faint), Segment(text, PLAIN)])
        if not self._pattern or not self._hits:
            return strip
        hit = self._hits[self._current]
        current = hit.nth if hit.field.place == row.place and not hit.field.is_key else None
        matches = _matches_in(row.value, width, self._pattern)
        return matches.mark(strip, line, margin=len(margin), current=current, palette=self.palette)

    def _draw_value(self, row: Row, width: int) -> Segment:
        value = row.value
        is_open = row.place in self._opened
        if isinstance(value, dict | list):
            size = f"{{{len(value)}}}" if isinstance(value, dict) else f"[{len(value)}]"
            return Segment(fit(size if is_open else f"{size} {_summarise(value)}", width), self.palette.muted)
        if is_open:
            return Segment(count(len(value), "character"), self.palette.muted)
        if isinstance(value, str):
            return Segment(_quote(value, width), self.palette.good)
        return Segment(to_json(value), self.palette.warning)

    def _toggle(self, place: Place) -> None:
        self._opened ^= {place}
        self._opened_by_search = set()
        self._lay_out()
        self.move_to(self._index_of(place))

    def on_row_list_chosen(self, message: RowList.Chosen) -> None:
        row = self._rows[message.index]
        if _can_fold(row.value):
            self._toggle(row.place)

    def on_key(self, event: events.Key) -> None:
        if not self._rows or event.key not in ("left", "right"):
            return
        place, value, _ = self._rows[self.cursor]
        toggling_key = "left" if place in self._opened else "right"
        if _can_fold(value) and event.key == toggling_key:
            self._toggle(place)
        elif event.key == "left" and len(place) > 1:
            self._toggle(place[:-1])
