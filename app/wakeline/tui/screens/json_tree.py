"""JSON as a tree that folds. Only what is unfolded is ever looked at."""

from collections.abc import Iterator
from functools import lru_cache
from typing import Any, NamedTuple

from rich.segment import Segment
from textual import events
from textual.strip import Strip

from wakeline.core.text import count, to_json
from wakeline.tui.drawing.text import PLAIN, fit, wrap
from wakeline.tui.widgets.row_list import RowList

Place = tuple[str | int, ...]
_LONGEST_SHORT_TEXT = 40


class Row(NamedTuple):
    place: Place
    value: Any
    text: str | None = None  # a line of a string that is unfolded


def _folds(value: Any) -> bool:
    if isinstance(value, str):
        return len(value) > _LONGEST_SHORT_TEXT or "\n" in value
    return isinstance(value, dict | list) and bool(value)


def _children(value: Any) -> list[tuple[str | int, Any]]:
    return list(value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ())


@lru_cache(maxsize=16)
def _wrapped(text: str, width: int) -> list[str]:
    return list(wrap(text, width, words=len(text) < 100_000))


def _glimpse(value: Any, depth: int = 4) -> str:
    """The first few values in it, by which to tell it from its neighbours."""
    if isinstance(value, dict | list):
        return " · ".join(filter(None, (_glimpse(child, depth - 1) for _, child in _children(value)[:3] if depth)))
    return value[:200] if isinstance(value, str) else to_json(value)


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
        self._data, self.cursor = data, 0
        self._opened = {(key,) for key, value in _children(data) if _folds(value) and len(value) < 2000}
        self._lay_out()
        self.scroll_home(animate=False)

    def on_resize(self) -> None:
        self._lay_out()

    def _lay_out(self) -> None:
        self._rows = list(self._below((), self._data))
        self.set_count(len(self._rows))

    def _below(self, place: Place, value: Any) -> Iterator[Row]:
        for key, child in _children(value):
            yield Row(here := (*place, key), child)
            if here in self._opened and isinstance(child, str):
                width = max(self.scrollable_content_region.width - 2 * len(here) - 4, 10)
                yield from (Row(here, child, line) for line in _wrapped(child, width))
            elif here in self._opened:
                yield from self._below(here, child)

    def draw_row(self, index: int, width: int) -> Strip:
        (place, value, text), palette = self._rows[index], self.palette
        indent = "  " * (len(place) - 1)
        if text is not None:
            return Strip([Segment(f"{indent}  │ ", palette.faint), Segment(text, PLAIN)])
        is_open = place in self._opened
        arrow = Segment(indent + ("  " if not _folds(value) else "▾ " if is_open else "▸ "), palette.muted)
        key = Segment(f"{fit(str(place[-1]), 40)}: ", palette.accent)
        room = max(width - arrow.cell_length - key.cell_length, 2)
        if isinstance(value, dict | list):
            size = f"{{{len(value)}}}" if isinstance(value, dict) else f"[{len(value)}]"
            shown = Segment(fit(size if is_open else f"{size} {_glimpse(value)}", room), palette.muted)
        elif is_open:
            shown = Segment(count(len(value), "character"), palette.muted)
        elif isinstance(value, str):  # with its spaces, which `fit` would tidy away
            quoted = next(wrap(to_json(value[:room]), room - 1, words=False))
            shown = Segment(quoted + "…" * (len(quoted) < len(to_json(value[: room + 1]))), palette.good)
        else:
            shown = Segment(to_json(value), palette.warning)
        return Strip([arrow, key, shown])

    def _toggle(self, place: Place) -> None:
        self._opened ^= {place}
        self._lay_out()
        self.move_to(next(at for at, row in enumerate(self._rows) if row.place == place))

    def on_row_list_chosen(self, message: RowList.Chosen) -> None:
        if _folds((row := self._rows[message.index]).value):
            self._toggle(row.place)

    def on_key(self, event: events.Key) -> None:
        if not self._rows or event.key not in ("left", "right"):
            return
        place, value, _ = self._rows[self.cursor]
        if _folds(value) and (place in self._opened) == (event.key == "left"):
            self._toggle(place)
        elif event.key == "left" and len(place) > 1:
            self._toggle(place[:-1])
