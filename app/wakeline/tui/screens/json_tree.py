"""JSON as a tree that folds. Only what is unfolded is ever looked at."""

from collections.abc import Iterator
from functools import lru_cache
from typing import Any, NamedTuple

from rich.segment import Segment
from textual import events
from textual.strip import Strip

from wakeline.core.text import count, for_terminal, to_json
from wakeline.tui.drawing.text import PLAIN, fit
from wakeline.tui.drawing.wrapping import start_that_fits, wrap
from wakeline.tui.widgets.row_list import RowList

Place = tuple[str | int, ...]  # These are the keys and indexes that lead from the root to a value.
_LONGEST_SHORT_TEXT = 40  # A longer string folds.
_LONGEST_KEY = 40
_LARGEST_UNFOLDED = 2000  # A value at the top starts unfolded if it has fewer characters or entries than this.
# These limit the summary of a folded object or array.
_SUMMARY_DEPTH = 4
_SUMMARY_CHILDREN = 3
_SUMMARY_CHARACTERS = 200


class Row(NamedTuple):
    place: Place
    value: Any
    text: str | None = None  # This is set if the row is one line of an unfolded string.


def _can_fold(value: Any) -> bool:
    if isinstance(value, str):
        return len(value) > _LONGEST_SHORT_TEXT or "\n" in value
    return isinstance(value, dict | list) and bool(value)


def _children(value: Any) -> list[tuple[str | int, Any]]:
    if isinstance(value, dict):
        return list(value.items())
    if isinstance(value, list):
        return list(enumerate(value))
    return []


@lru_cache(maxsize=16)
def _wrapped(text: str, width: int) -> list[str]:
    return list(wrap(text, width))


def _summarise(value: Any, depth: int = _SUMMARY_DEPTH) -> str:
    """Return the first few values within a value, by which to tell it from its neighbours."""
    if isinstance(value, str):
        return value[:_SUMMARY_CHARACTERS]
    if not isinstance(value, dict | list):
        return to_json(value)
    if not depth:
        return ""
    summaries = [_summarise(child, depth - 1) for _, child in _children(value)[:_SUMMARY_CHILDREN]]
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

    @property
    def value_at_cursor(self) -> Any:
        return self._rows[self.cursor].value if self._rows else None

    def show(self, data: Any) -> None:
        self._data = data
        self.cursor = 0
        self._opened = {(key,) for key, value in _children(data) if _can_fold(value) and len(value) < _LARGEST_UNFOLDED}
        self._lay_out()
        self.scroll_home(animate=False)

    def on_resize(self) -> None:
        self._lay_out()

    def _lay_out(self) -> None:
        self._rows = list(self._rows_below((), self._data))
        self.set_count(len(self._rows))

    def _rows_below(self, place: Place, value: Any) -> Iterator[Row]:
        for key, child in _children(value):
            here = (*place, key)
            yield Row(here, child)
            if here in self._opened and isinstance(child, str):
                width = max(self.scrollable_content_region.width - 2 * len(here) - 4, 10)
                yield from (Row(here, child, line) for line in _wrapped(child, width))
            elif here in self._opened:
                yield from self._rows_below(here, child)

    def draw_row(self, index: int, width: int) -> Strip:
        row = self._rows[index]
        palette = self.palette
        indent = "  " * (len(row.place) - 1)
        if row.text is not None:
            return Strip([Segment(f"{indent}  │ ", palette.faint), Segment(row.text, PLAIN)])
        arrow = "  "
        if _can_fold(row.value):
            arrow = "▾ " if row.place in self._opened else "▸ "
        lead = Segment(indent + arrow, palette.muted)
        key = Segment(f"{fit(str(row.place[-1]), _LONGEST_KEY)}: ", palette.accent)
        return Strip([lead, key, self._draw_value(row, max(width - lead.cell_length - key.cell_length, 2))])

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
        self._lay_out()
        self.move_to(next(index for index, row in enumerate(self._rows) if row.place == place))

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
