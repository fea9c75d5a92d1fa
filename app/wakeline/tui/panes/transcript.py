"""The conversation. Only what is on or near the screen is ever drawn; the rest has an estimated height."""

import time
from bisect import bisect_right
from dataclasses import dataclass
from itertools import accumulate

from rich.segment import Segment
from textual import events
from textual.geometry import Region
from textual.message import Message
from textual.selection import Selection
from textual.strip import Strip
from textual.timer import Timer

from wakeline.core.live import Update
from wakeline.host.display.chat import Chat
from wakeline.host.display.items import Call, Item, Notice, Receipt, Reply, source_of
from wakeline.host.display.items import Message as UsersMessage
from wakeline.tui.drawing.chat_items import draw_item, is_cut_short
from wakeline.tui.drawing.text import BLANK, PLAIN, button, marked
from wakeline.tui.input.clipboard import Copy
from wakeline.tui.widgets.base import Invoked
from wakeline.tui.widgets.text_view import LineView

_FRAME_S = 1 / 20
_WHILE_TYPING_S = 0.3
_MOST_KEPT = 400  # drawn items
_WIDEST = 120  # longer lines are hard to read
_MARGIN = 7  # on the right, for an event's number


class Transcript(LineView, can_focus=True):
    """With the focus, the arrows pick an item."""

    @dataclass
    class EventWanted(Message):
        seq: int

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
        self._due: Timer | None = None
        self._keyed_at = self._arranged_at = float("-inf")
        self._pause_s = _FRAME_S
        self._picked: Item | None = None
        self._sought = ""
        self._painted: dict[object, tuple[Strip, Strip]] = {}

    def recoloured(self) -> None:
        self._drawn, self._painted = {}, {}
        self._arrange()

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

    def wipe(self) -> None:
        self.chat.wipe()
        self._arrange()

    def seek(self, text: str, item: Item | None) -> None:
        """Mark `text` wherever it shows, and go to where `item` has it, opening that if need be."""
        self._sought, self._picked = text.lower(), item
        if item and item in self._items:
            self._arrange()
            index = self._items.index(item)
            if not any(self._sought in strip.text.lower() for strip in self._strips(index)):
                self._toggled.add(item)
                del self._drawn[item]
            rows = (row for row, strip in enumerate(self._strips(index)) if self._sought in strip.text.lower())
            self._reveal(index, next(rows, 0))
        self.refresh()

    def _reveal(self, index: int, row: int) -> None:
        self._tops = [0, *accumulate(self._heights)]
        line = self._tops[index] + row - self.scroll_offset.y
        self._arrange(at=(index, row - (line if 0 <= line < self.size.height - 1 else self.size.height // 3)))

    def follow(self) -> None:
        self._at_end = True
        self._arrange()

    def selection_updated(self, selection: Selection | None) -> None:
        self._at_end &= not selection  # What is being selected holds still.
        self.refresh()

    def on_resize(self) -> None:
        self._arrange()

    def watch_scroll_y(self, old_value: float, new_value: float) -> None:
        super().watch_scroll_y(old_value, new_value)
        if not self._arranging and round(old_value) != round(new_value):
            self._at_end = new_value >= self.max_scroll_y
            self._arrange()

    def on_click(self, event: events.Click) -> None:
        offset = event.get_content_offset(self)
        row = self.scroll_offset.y + (offset.y if offset else 0)
        if not offset or self.text_selection or (index := self._index_at(row)) >= len(self._heights):
            return
        item, action = self._items[index], event.style.meta.get("do")
        if action == "event":
            self.post_message(self.EventWanted(item.seq))
        elif action and isinstance(item, Receipt):
            self.post_message(Invoked(action))
        elif action and isinstance(item, Reply):
            from wakeline.tui.drawing.markdown import COPY_CODE

            above = self._strips(index)[: row - self._tops[index]]
            styles = (segment.style for strip in above for segment in strip if segment.style)
            self._copy_code(item, sum(style.meta.get("do") == COPY_CODE for style in styles))
        else:
            self._toggle(index)

    def _copy_code(self, reply: Reply, number: int) -> None:
        from wakeline.tui.drawing.markdown import code_blocks

        for code in code_blocks(reply.text)[number : number + 1]:
            self.post_message(Copy(code))

    def _toggle(self, index: int) -> None:
        item = self._items[index]
        if isinstance(item, UsersMessage) and (item in self._toggled or not is_cut_short(item)):
            self.post_message(Invoked(f"/rewind --to {item.seq}"))
            return
        self._toggled ^= {item}
        self._drawn.pop(item, None)
        self._at_end = False  # what was clicked stays under the pointer
        self.scroll_y = min(self.scroll_y, self._tops[index]) if isinstance(item, Call) else self.scroll_y
        self._arrange()

    def on_focus(self) -> None:
        self._picked = self._picked or next((item for item in reversed(self._items) if not _is_empty(item)), None)

    def on_blur(self) -> None:
        self._picked = self._picked if self._sought else None

    def on_key(self, event: events.Key) -> None:
        if not (item := self._picked) or item not in self._items[: len(self._heights)]:
            return
        index = self._items.index(item)
        if event.key in ("up", "down"):
            beyond = range(index - 1, -1, -1) if event.key == "up" else range(index + 1, len(self._heights))
            index = next((at for at in beyond if not _is_empty(self._items[at])), index)
            self._picked = self._items[index]
            self._reveal(index, 1)
            self.refresh()
        elif event.key == "enter" and isinstance(item, Receipt):
            self.post_message(Invoked(f"/diff #{item.turn}"))
        elif event.key == "enter":
            self._toggle(index)
        elif event.key == "e" and item.seq:
            self.post_message(self.EventWanted(item.seq))
        elif event.key == "c":
            self.post_message(Copy(source_of(item)))
        elif event.key in tuple("123456789") and isinstance(item, Reply):
            self._copy_code(item, int(event.key) - 1)
        else:
            return
        event.stop()

    def strip_at(self, row: int) -> Strip:
        if (index := self._index_at(row)) >= len(self._heights):
            return BLANK
        # Between a change and the next frame, the lines of the last frame are still the right ones to show.
        strips = self._on_screen.get(index) or self._drawn.get(self._items[index], [])
        within = row - self._tops[index]
        return strips[within] if within < len(strips) else BLANK

    def render_line(self, y: int) -> Strip:
        """Only asked for to find the character under the mouse."""
        row = self.scroll_offset.y + y
        return Strip(
            [Segment("  ", PLAIN), *self.strip_at(row).adjust_cell_length(self._width, PLAIN).apply_offsets(0, row)]
        )

    def render_lines(self, crop: Region) -> list[Strip]:
        """Past Textual's own cache, which forgets every line whenever one moves, as all do while a reply streams."""
        earlier, self._painted = self._painted, {}
        top, width, style, filters = (
            self.scroll_offset.y,
            self.outer_size.width,
            self.rich_style,
            self.get_line_filters(),
        )
        strips = []
        for row in range(top + crop.y, top + crop.bottom):
            strip, (picked, seq) = self._with_marks(row), self._margins(row)
            key = id(strip), picked, seq, width, style
            if not (known := earlier.get(key)):
                edge = Segment("▌ " if picked else "  ", self.palette.second)
                number = [button(f"#{seq}".rjust(_MARGIN - 1), self.palette.muted, "event")] if seq else []
                line = Strip([edge, *strip.adjust_cell_length(self._width, PLAIN), *number])
                line = line.adjust_cell_length(width, PLAIN).apply_style(style)
                for line_filter in filters:
                    line = line.apply_filter(line_filter, self.background_colors[1])
                known = strip, line  # the strip is kept so that its id stays its own
            self._painted[key] = known
            strips.append(known[1].crop(crop.x, crop.right))
        if crop.height < self.size.height and len(earlier) < _MOST_KEPT:
            self._painted |= earlier
        return strips

    def _with_marks(self, row: int) -> Strip:
        strip = self.strip_at(row)
        text, at = strip.text.lower() if self._sought else "", 0
        while text and (at := text.find(self._sought, at)) >= 0:
            strip = marked(strip, at, at := at + len(self._sought), self.palette.found)
        return self.with_selection(row, strip)

    def _margins(self, row: int) -> tuple[bool, int]:
        """Whether the row is of the picked item, and the event's number if it is an item's first."""
        if not (strips := self._on_screen.get(index := self._index_at(row))):
            return False, 0
        item, within = self._items[index], row - self._tops[index] - (strips[0] is BLANK)
        return item is self._picked and within >= 0, 0 if within else item.seq

    def _index_at(self, row: int) -> int:
        return bisect_right(self._tops, row) - 1

    def _arrange_soon(self) -> None:
        if not self._due:
            typing = time.monotonic() - self._keyed_at < _WHILE_TYPING_S
            self._due = self.set_timer(max(self._pause_s, _WHILE_TYPING_S * typing), self._arrange)

    def give_way_to_key(self) -> None:
        """While someone types, drawing waits for `catch_up`: just after a key has shown, the next is furthest off."""
        self._keyed_at = time.monotonic()
        if self._due and self._keyed_at - self._arranged_at < 1:  # a key held down must not stop the drawing
            self._due.stop()
            self._due = self.set_timer(_WHILE_TYPING_S, self._arrange)

    def catch_up(self) -> None:
        if self._due and time.monotonic() - self._arranged_at > 2 * self._pause_s:
            self._arrange()

    def _strips(self, index: int) -> list[Strip]:
        item = self._items[index]
        if item not in self._drawn:
            if len(self._drawn) >= _MOST_KEPT:
                del self._drawn[next(iter(self._drawn))]
            strips = draw_item(item, self._width, self.palette, toggled=item in self._toggled)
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

    def _arrange(self, at: tuple[int, int] | None = None) -> None:
        """Draw what is in view and a screen either side. On top goes `at`, an item and its line, or what is there."""
        if self._due:
            self._due.stop()
        self._due, self._arranged_at = None, time.monotonic()
        width, height = self.scrollable_content_region.size
        width = min(width - 2 - _MARGIN, _WIDEST)
        if width < 8 or not height:
            return
        if width != self._width or self._items is not self.chat.items:
            self._drawn.clear()
            self._width = width
        if self._items is not self.chat.items:
            self._items, self._heights, self._tops, self._at_end = self.chat.items, [], [0], True
        anchor = len(self._items) if self._at_end else self._index_at(self.scroll_offset.y)
        within = 0 if self._at_end else self.scroll_offset.y - self._tops[anchor]
        anchor, within = at or (anchor, within)
        self._heights += [2] * (len(self._items) - len(self._heights))
        self._on_screen = {}
        for indexes, room in (
            (range(anchor, len(self._items)), max(within, 0) + 2 * height),
            (range(anchor - 1, -1, -1), 2 * height),
        ):
            for index in indexes:
                self._on_screen[index] = self._strips(index)
                if (room := room - self._heights[index]) <= 0:
                    break
        self._tops = [0, *accumulate(self._heights)]
        self._arranging = True
        try:
            self.set_height(self._tops[-1])
            end = max(self._tops[-1] - height, 0)
            self.scroll_target_y = self.scroll_y = max(min(self._tops[anchor] + within, end), 0)
            self._at_end = self.scroll_y >= end and not self.text_selection
        finally:
            self._arranging = False
        self.refresh()
        # A reply that is slow to draw is drawn less often, which leaves most of the time to the keyboard.
        self._pause_s = min(max(_FRAME_S, 3 * (time.monotonic() - self._arranged_at)), 0.5)


def _is_empty(item: Item) -> bool:
    return not isinstance(item, Call) and not item.text.strip() and not getattr(item, "reasoning", "")
