"""The conversation. Only what is on or near the screen is ever drawn; the rest has an estimated height."""

import time
from bisect import bisect_right
from itertools import accumulate

from textual import events
from textual.geometry import Size
from textual.strip import Strip

from wakeline.core.live import Update
from wakeline.host.chat import Call, Chat, Item, Notice
from wakeline.tui.drawing import BLANK, draw_item
from wakeline.tui.lines import LineView

_FRAME_S = 1 / 30
_MOST_KEPT = 400  # drawn items


class Transcript(LineView, can_focus=False):
    def __init__(self) -> None:
        super().__init__()
        self.chat = Chat()
        self._items = self.chat.items  # the list that the heights belong to
        self._heights: list[int] = []
        self._tops = [0]
        self._drawn: dict[Item, list[Strip]] = {}
        self._on_screen: dict[int, list[Strip]] = {}
        self._toggled: set[Item] = set()
        self._width = 0
        self._at_end = True
        self._arranging = False
        self._due = False
        self._pause_s = _FRAME_S

    def on_mount(self) -> None:
        self.app.theme_changed_signal.subscribe(self, lambda _: self.call_after_refresh(self._redraw))

    def load(self, chat: Chat) -> None:
        self.chat, self._at_end = chat, True
        self._arrange()

    def apply(self, update: Update) -> None:
        known = len(self.chat.items)
        if changed := self.chat.apply(update):
            self._drawn.pop(changed, None)
        if changed or len(self.chat.items) != known:
            self._arrange_soon()

    def add(self, item: Item) -> None:
        self.chat.add(item)
        self._arrange_soon()

    def follow(self) -> None:
        self._at_end = True
        self._arrange()

    def on_resize(self) -> None:
        self._arrange()

    def watch_scroll_y(self, old_value: float, new_value: float) -> None:
        super().watch_scroll_y(old_value, new_value)
        if not self._arranging and round(old_value) != round(new_value):
            self._at_end = new_value >= self.max_scroll_y
            self._arrange()

    def on_click(self, event: events.Click) -> None:
        offset = event.get_content_offset(self)
        if offset and (index := self._index_at(self.scroll_offset.y + offset.y)) < len(self._heights):
            item = self._items[index]
            self._toggled ^= {item}
            self._drawn.pop(item, None)
            self._at_end = False  # what was clicked stays under the pointer
            self.scroll_y = min(self.scroll_y, self._tops[index]) if isinstance(item, Call) else self.scroll_y
            self._arrange()

    def render_line(self, y: int) -> Strip:
        row = self.scroll_offset.y + y
        index = self._index_at(row)
        if index >= len(self._heights):
            return self.finished(BLANK)
        # Between a change and the next frame, the lines of the last frame are still the right ones to show.
        strips = self._on_screen.get(index, [])
        within = row - self._tops[index]
        return self.finished(strips[within] if within < len(strips) else BLANK)

    def _index_at(self, row: int) -> int:
        return bisect_right(self._tops, row) - 1

    def _redraw(self) -> None:
        self._drawn.clear()
        self._arrange()

    def _arrange_soon(self) -> None:
        if not self._due:
            self._due = True
            self.set_timer(self._pause_s, self._arrange)

    def _strips(self, index: int) -> list[Strip]:
        item = self._items[index]
        if item not in self._drawn:
            if len(self._drawn) >= _MOST_KEPT:
                del self._drawn[next(iter(self._drawn))]
            strips = draw_item(item, self._width, self.palette(), toggled=item in self._toggled)
            self._drawn[item] = [BLANK] * (bool(strips) and not self._joins_previous(index)) + strips
        self._heights[index] = len(self._drawn[item])
        return self._drawn[item]

    def _joins_previous(self, index: int) -> bool:
        """Calls that follow each other stand together, as do notices."""
        kind = type(self._items[index])
        before = (item for item in self._items[max(index - 2, 0) : index][::-1] if not _is_empty(item))
        previous = next(before, None)
        plain_notices = all(
            isinstance(each, Notice) and each.level != "output" for each in (previous, self._items[index])
        )
        return type(previous) is kind and (kind is Call or plain_notices)

    def _arrange(self) -> None:
        """Draw what is in view and a screen either side, keeping the top line, or the end, where it is."""
        self._due = False
        width, height = self.scrollable_content_region.size
        if width < 8 or not height:
            return
        began = time.monotonic()
        if width != self._width or self._items is not self.chat.items:
            self._drawn.clear()
            self._width = width
        if self._items is not self.chat.items:
            self._items, self._heights, self._tops, self._at_end = self.chat.items, [], [0], True
        anchor = len(self._items) if self._at_end else self._index_at(self.scroll_offset.y)
        within = 0 if self._at_end else self.scroll_offset.y - self._tops[anchor]
        self._heights += [2] * (len(self._items) - len(self._heights))
        self._on_screen = {}
        for indexes, room in (
            (range(anchor, len(self._items)), within + 2 * height),
            (range(anchor - 1, -1, -1), 2 * height),
        ):
            for index in indexes:
                self._on_screen[index] = self._strips(index)
                if (room := room - self._heights[index]) <= 0:
                    break
        self._tops = [0, *accumulate(self._heights)]
        self._arranging = True
        try:
            self.virtual_size = Size(width, self._tops[-1])
            end = max(self._tops[-1] - height, 0)
            self.scroll_target_y = self.scroll_y = min(self._tops[anchor] + within, end)
            self._at_end = self.scroll_y >= end
        finally:
            self._arranging = False
        self.refresh()
        # A reply that is slow to draw is drawn less often, which leaves most of the time to the keyboard.
        self._pause_s = min(max(_FRAME_S, 3 * (time.monotonic() - began)), 0.5)


def _is_empty(item: Item) -> bool:
    return not isinstance(item, Call) and not item.text.strip() and not getattr(item, "reasoning", "")
