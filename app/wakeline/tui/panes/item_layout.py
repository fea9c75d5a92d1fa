"""Where each item of the conversation lies. Until an item has to be drawn, its height is an estimate."""

from bisect import bisect_right
from itertools import accumulate
from typing import NamedTuple

from textual.strip import Strip

from wakeline.host.display.items import Call, Item, Notice, Reply
from wakeline.tui.drawing.chat_items import draw_item
from wakeline.tui.drawing.colours import Palette
from wakeline.tui.drawing.links import with_links
from wakeline.tui.drawing.text import BLANK, line_at
from wakeline.tui.drawing.welcome import Welcome

_MOST_KEPT = 400  # No more drawn items than this are cached.
_ESTIMATED_ROWS = 2  # This is the height of an item that has never been drawn.


class Position(NamedTuple):
    """A row of the conversation, counted from the top of an item."""

    item_index: int
    row: int


class ItemLayout:
    """The rows are as `arrange` last left them. `items` is the chat's own list, and may have grown since."""

    def __init__(self, items: list[Item]) -> None:
        self.items = items
        self.width = 0
        self.tops = [0]  # This has the first row of each item, and then the height of them all.
        self.on_screen: dict[int, list[Strip]] = {}
        self._heights: list[int] = []
        self._drawn: dict[Item, list[Strip]] = {}
        self._expanded: dict[Item, bool] = {}  # The user has opened or folded each of these by itself.
        self._expands_calls = False

    @property
    def placed_count(self) -> int:
        """How many of the items have been given rows."""
        return len(self._heights)

    def index_at(self, row: int) -> int:
        return bisect_right(self.tops, row) - 1

    def position_of(self, row: int) -> Position:
        index = self.index_at(row)
        return Position(index, row - self.tops[index])

    def strip_at(self, row: int) -> Strip:
        index = self.index_at(row)
        if index >= self.placed_count:
            return BLANK
        # Between a change and the next frame, the lines of the last frame are still the right ones to show.
        strips = self.on_screen.get(index) or self._drawn.get(self.items[index], [])
        return line_at(strips, row - self.tops[index])

    def is_expanded(self, item: Item) -> bool:
        return self._expanded.get(item, self._expands_calls and isinstance(item, Call))

    def set_expanded(self, item: Item, is_expanded: bool) -> None:
        self._expanded[item] = is_expanded
        self.forget_drawing(item)

    def toggle_all_calls(self) -> None:
        """Open every call, those to come too, or else fold them all again."""
        self._expands_calls = not self._expands_calls
        self._expanded = {item: is_open for item, is_open in self._expanded.items() if not isinstance(item, Call)}
        self.forget_all_drawings()

    def forget_drawing(self, item: Item) -> None:
        self._drawn.pop(item, None)

    def forget_all_drawings(self) -> None:
        self._drawn.clear()

    def set_width(self, width: int) -> None:
        if width != self.width:
            self.width = width
            self.forget_all_drawings()

    def replace_items(self, items: list[Item]) -> None:
        self.items = items
        self.tops = [0]
        self._heights = []
        self.forget_all_drawings()

    def arrange(self, top: Position, height: int, palette: Palette) -> None:
        """Draw what a view of that height shows with `top` on top, and a screen either side."""
        self._heights += [_ESTIMATED_ROWS] * (len(self.items) - self.placed_count)
        self.on_screen = {}
        self._draw_items(range(top.item_index, len(self.items)), palette, rows=max(top.row, 0) + 2 * height)
        self._draw_items(range(top.item_index - 1, -1, -1), palette, rows=2 * height)
        self.update_tops()

    def update_tops(self) -> None:
        self.tops = [0, *accumulate(self._heights)]

    def strips(self, index: int, palette: Palette) -> list[Strip]:
        """Return an item's lines, drawing them if they are not cached, and note its true height."""
        item = self.items[index]
        if item not in self._drawn:
            if len(self._drawn) >= _MOST_KEPT:
                oldest = next(iter(self._drawn))
                del self._drawn[oldest]
            strips = with_links(draw_item(item, self.width, palette, expanded=self.is_expanded(item)))
            if strips and not self._joins_previous(index):
                strips = [BLANK, *strips]
            self._drawn[item] = strips
        self._heights[index] = len(self._drawn[item])
        return self._drawn[item]

    def _draw_items(self, indexes: range, palette: Palette, *, rows: int) -> None:
        """Draw these items, in order, until they fill so many rows."""
        for index in indexes:
            self.on_screen[index] = self.strips(index, palette)
            rows -= self._heights[index]
            if rows <= 0:
                break

    def _joins_previous(self, index: int) -> bool:
        """Tell whether an item has no gap above it. Calls that follow each other stand together, as do notices."""
        item = self.items[index]
        # A reply that only made calls is empty, so the item before that one counts.
        earlier = [other for other in self.items[max(index - 2, 0) : index] if not is_empty(other)]
        if not earlier:
            return False
        previous = earlier[-1]
        if isinstance(item, Notice) and isinstance(previous, Notice):
            return "output" not in (item.level, previous.level) and not isinstance(previous, Welcome)
        return isinstance(item, Call) and isinstance(previous, Call)


def is_empty(item: Item) -> bool:
    if isinstance(item, Call) or (isinstance(item, Reply) and item.reasoning):
        return False
    return not item.text.strip()
