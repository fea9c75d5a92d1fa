"""The widget that shows the conversation. Only what is on or near the screen is ever drawn."""

import re
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

from rich.segment import Segment
from textual import events
from textual.geometry import Offset, Region
from textual.message import Message
from textual.selection import Selection
from textual.strip import Strip
from textual.timer import Timer

from wakeline.core.live import Update
from wakeline.host.display.chat import Chat
from wakeline.host.display.items import Call, Item, Notice, Receipt, Reply, text_to_copy
from wakeline.host.display.items import Message as UsersMessage
from wakeline.tui.drawing.chat_items import is_cut_short
from wakeline.tui.drawing.links import FOLLOW_LINK, location_at
from wakeline.tui.drawing.text import BLANK, PLAIN, action_of, button, restyle
from wakeline.tui.input.click_guard import DOUBLE_CLICK_S
from wakeline.tui.input.clipboard import Copy
from wakeline.tui.panes.draw_pacer import DrawPacer
from wakeline.tui.panes.item_layout import ItemLayout, Position, is_empty
from wakeline.tui.panes.item_menu import locations_in, offers_for
from wakeline.tui.widgets.base import Invoked
from wakeline.tui.widgets.menus import MenuItem
from wakeline.tui.widgets.text_view import LineView, LinkFollowed

_MOST_KEPT = 400  # No more painted lines than this are cached.
_NARROWEST_COLUMNS = 8
_WIDEST_COLUMNS = 120  # Longer lines are hard to read.
_LEFT_MARGIN = 2  # The picked item has a bar here.
_RIGHT_MARGIN = 7  # An item's event number is shown here.
_SEQ_TIP = "The number of its event in the ledger. Click to go there."


class _Margins(NamedTuple):
    """What is shown on either side of a row."""

    is_picked: bool = False
    seq: int = 0  # Only an item's first row has its event's number.


class _PaintedLine(NamedTuple):
    source: Strip  # It is kept so that its id, by which the line is cached, stays its own.
    line: Strip


class Transcript(LineView, can_focus=True):
    """While the transcript has the focus, the arrow keys pick an item."""

    @dataclass
    class EventWanted(Message):
        seq: int

    def __init__(self) -> None:
        super().__init__()
        self.chat = Chat()
        self.pacer = DrawPacer(self, self._arrange)
        self._item_layout = ItemLayout(self.chat.items)
        self._picked: Item | None = None
        self._search_text = ""
        self._at_end = True  # The view follows the end of the conversation.
        self._arranging = False
        self._click_timer: Timer | None = None
        self._painted: dict[object, _PaintedLine] = {}

    def recolour(self) -> None:
        self._item_layout.forget_all_drawings()
        self._painted = {}
        self._arrange()

    def load(self, chat: Chat) -> None:
        self.chat = chat
        self._at_end = True
        self._arrange()

    def apply(self, update: Update) -> None:
        known = len(self.chat.items)
        if changed := self.chat.apply(update):
            self._item_layout.forget_drawing(changed)
        for moved in self.chat.items[self.chat.first_new :]:
            self._item_layout.forget_drawing(moved)
        if changed or len(self.chat.items) != known:
            self.pacer.draw_soon()

    def add(self, item: Item) -> None:
        self.chat.add(item)
        self.pacer.draw_soon()

    def redraw(self, item: Item) -> None:
        self._item_layout.forget_drawing(item)
        self.pacer.draw_soon()

    def wipe(self) -> None:
        self.chat.wipe()
        self._arrange()

    def toggle_all_calls(self) -> None:
        top = self._present_top()
        self._item_layout.toggle_all_calls()
        self._arrange(top=Position(top.item_index, 0))

    def seek(self, text: str, item: Item | None) -> None:
        """Mark `text` wherever it shows, and go to where `item` has it, expanding that if need be."""
        self._search_text = text.lower()
        self._picked = item
        if item and item in self._item_layout.items:
            self._arrange()
            index = self._item_layout.items.index(item)
            if self._first_matching_row(index) is None:
                self._item_layout.set_expanded(item, True)
            self._reveal(index, self._first_matching_row(index) or 0)
        self.refresh()

    def _first_matching_row(self, index: int) -> int | None:
        for row, strip in enumerate(self._item_layout.strips(index, self.palette)):
            if self._search_text in strip.text.lower():
                return row
        return None

    def _reveal(self, index: int, row: int) -> None:
        """Bring a row of an item into view, a third of the way down. If it is in view already, it stays put."""
        self._item_layout.update_tops()
        y = self._item_layout.tops[index] + row - self.scroll_offset.y
        if not 0 <= y < self.size.height - 1:
            y = self.size.height // 3
        self._arrange(top=Position(index, row - y))

    def follow(self) -> None:
        self._at_end = True
        self._arrange()

    def selection_updated(self, selection: Selection | None) -> None:
        if selection:  # What is being selected holds still.
            self._at_end = False
        self.refresh()

    def on_resize(self) -> None:
        self._arrange()

    def watch_scroll_y(self, old_value: float, new_value: float) -> None:
        super().watch_scroll_y(old_value, new_value)
        if not self._arranging and round(old_value) != round(new_value):
            self._at_end = new_value >= self.max_scroll_y
            self._arrange()

    def _index_of_item_at(self, row: int) -> int | None:
        index = self._item_layout.index_at(row)
        return index if 0 <= index < self._item_layout.placed_count else None

    def menu_at(self, place: Offset) -> list[MenuItem]:
        index = self._index_of_item_at(self.row_at(place))
        search = MenuItem("Search the conversation", partial(self.post_message, Invoked("search")), "^f")
        if index is None:
            return [search]
        item = self._item_layout.items[index]
        menu = [MenuItem(label, partial(self.post_message, message)) for label, message in offers_for(item)]
        if isinstance(item, Call):
            menu.insert(
                0, MenuItem("Fold" if self._item_layout.is_expanded(item) else "Open", partial(self._toggle, item))
            )
        return [*menu, search]

    def clicked(self, event: events.Click, place: Offset) -> None:
        row = place.y
        index = self._index_of_item_at(row)
        if index is None:
            return
        item = self._item_layout.items[index]
        action = action_of(event.style)
        if action == "event":
            self.post_message(self.EventWanted(item.seq))
        elif action == FOLLOW_LINK:
            if location := location_at(self.strip_at(row), place.x - _LEFT_MARGIN):
                self.post_message(LinkFollowed([location]))
        elif action and isinstance(item, Receipt | Call | Notice):
            self.post_message(Invoked(action))
        elif action and isinstance(item, Reply):
            rows_above = self._item_layout.strips(index, self.palette)[: row - self._item_layout.tops[index]]
            self._copy_code(item, _count_copy_buttons(rows_above))
        elif (isinstance(item, Call) and self._margins(row).seq) or not self.word_under(event):
            self._toggle(item)  # A call's heading stays where it is.
        else:  # This may be the first half of a double click, whose word must not move.
            self._click_timer = self.set_timer(DOUBLE_CLICK_S, partial(self._toggle, item))

    def on_mouse_down(self) -> None:
        if self._click_timer:
            self._click_timer.stop()

    def _copy_code(self, reply: Reply, block_index: int) -> None:
        from wakeline.tui.drawing.markdown import code_blocks

        blocks = code_blocks(reply.text)
        if block_index < len(blocks):
            self.post_message(Copy(blocks[block_index]))

    def _toggle(self, item: Item) -> None:
        if item not in self._item_layout.items[: self._item_layout.placed_count]:  # The chat has been replaced since.
            return
        index = self._item_layout.items.index(item)
        is_expanded = self._item_layout.is_expanded(item)
        if isinstance(item, UsersMessage) and (is_expanded or not is_cut_short(item)):
            self.post_message(Invoked(f"/rewind --to {item.seq}"))
            return
        self._item_layout.set_expanded(item, not is_expanded)
        self._at_end = False  # What was clicked stays under the pointer.
        if isinstance(item, Call):
            self.scroll_y = min(self.scroll_y, self._item_layout.tops[index])
        self._arrange()

    def on_focus(self) -> None:
        if not self._picked:
            self._picked = next((item for item in reversed(self._item_layout.items) if not is_empty(item)), None)

    def on_blur(self) -> None:
        if not self._search_text:
            self._picked = None

    def _pick_first_of(self, indexes: range, *, default: int) -> None:
        index = next((index for index in indexes if not is_empty(self._item_layout.items[index])), default)
        self._picked = self._item_layout.items[index]
        self._reveal(index, 1)
        self.refresh()

    def on_key(self, event: events.Key) -> None:
        item = self._picked
        if not item or item not in self._item_layout.items[: self._item_layout.placed_count]:
            return
        index = self._item_layout.items.index(item)
        if event.key == "up":
            self._pick_first_of(range(index - 1, -1, -1), default=index)
        elif event.key == "down":
            self._pick_first_of(range(index + 1, self._item_layout.placed_count), default=index)
        elif event.key == "enter" and isinstance(item, Receipt):
            self.post_message(Invoked(f"/diff #{item.turn}"))
        elif event.key == "enter":
            self._toggle(item)
        elif event.key == "e" and item.seq:
            self.post_message(self.EventWanted(item.seq))
        elif event.key == "o":
            self.post_message(LinkFollowed(locations_in(item)))
        elif event.key == "c":
            self.post_message(Copy(text_to_copy(item)))
        elif event.key in tuple("123456789") and isinstance(item, Reply):
            self._copy_code(item, int(event.key) - 1)
        else:
            return
        event.stop()

    def strip_at(self, row: int) -> Strip:
        return self._item_layout.strip_at(row)

    def render_line(self, y: int) -> Strip:
        """Return a bare line. Textual asks for one only to find the character under the mouse."""
        row = self.scroll_offset.y + y
        text = self.strip_at(row).adjust_cell_length(self._item_layout.width, PLAIN).apply_offsets(0, row)
        return Strip([Segment(" " * _LEFT_MARGIN, PLAIN), *text])

    def render_lines(self, crop: Region) -> list[Strip]:
        """Paint with a cache of our own. Textual's forgets every line when one moves, as all do in a streamed reply."""
        self.check_size()
        earlier = self._painted
        self._painted = {}
        top = self.scroll_offset.y
        width = self.outer_size.width
        style = self.rich_style
        filters = self.get_line_filters()
        strips = []
        for row in range(top + crop.y, top + crop.bottom):
            strip = self._with_marks(row)
            margins = self._margins(row)
            key = id(strip), margins, width, style
            painted = earlier.get(key)
            if not painted:
                line = self._with_margins(strip, margins).adjust_cell_length(width, PLAIN).apply_style(style)
                for line_filter in filters:
                    line = line.apply_filter(line_filter, self.background_colors[1])
                painted = _PaintedLine(strip, line)
            self._painted[key] = painted
            strips.append(painted.line.crop(crop.x, crop.right))
        if crop.height < self.size.height and len(earlier) < _MOST_KEPT:  # The other lines are still on the screen.
            self._painted |= earlier
        return strips

    def _with_margins(self, strip: Strip, margins: _Margins) -> Strip:
        bar = Segment("▌ " if margins.is_picked else "  ", self.palette.secondary)
        segments = [bar, *strip.adjust_cell_length(self._item_layout.width, PLAIN)]
        if margins.seq:
            segments.append(
                button(f"#{margins.seq}".rjust(_RIGHT_MARGIN - 1), self.palette.muted, "event", tip=_SEQ_TIP)
            )
        return Strip(segments)

    def _with_marks(self, row: int) -> Strip:
        """Return a row with the search's matches and the selection marked."""
        strip = self.strip_at(row)
        if self._search_text:
            for match in re.finditer(re.escape(self._search_text), strip.text.lower()):
                strip = restyle(strip, self.palette.match, start=match.start(), end=match.end())
        return self.with_selection(row, strip)

    def _margins(self, row: int) -> _Margins:
        index = self._item_layout.index_at(row)
        strips = self._item_layout.on_screen.get(index)
        if not strips:
            return _Margins()
        first_row = self._item_layout.tops[index]
        if strips[0] is BLANK:  # This is the gap above the item.
            first_row += 1
        item = self._item_layout.items[index]
        above = self._item_layout.items[index - 1] if index else None
        continues_above = isinstance(item, Notice) and isinstance(above, Notice) and above.seq == item.seq
        has_number = row == first_row and not continues_above
        return _Margins(is_picked=item is self._picked and row >= first_row, seq=item.seq if has_number else 0)

    def _arrange(self, top: Position | None = None) -> None:
        """Draw what is in view and a screen either side, with `top` on top. By default the view stays where it is."""
        self.pacer.drawing_began()
        width, height = self.scrollable_content_region.size
        width = min(width - _LEFT_MARGIN - _RIGHT_MARGIN, _WIDEST_COLUMNS)
        if width < _NARROWEST_COLUMNS or not height:
            return
        self._item_layout.set_width(width)
        if self._item_layout.items is not self.chat.items:
            self._item_layout.replace_items(self.chat.items)
            self._at_end = True
        if top is None:
            top = self._present_top()
        self._item_layout.arrange(top, height, self.palette)
        self._put_on_top(top, height)
        self.refresh()
        self.pacer.drawing_ended()

    def _present_top(self) -> Position:
        if self._at_end:
            return Position(len(self._item_layout.items), 0)
        return self._item_layout.position_of(self.scroll_offset.y)

    def _put_on_top(self, top: Position, height: int) -> None:
        self._arranging = True  # This scrolling is not the user's.
        try:
            self.set_height(self._item_layout.tops[-1])
            end = max(self._item_layout.tops[-1] - height, 0)
            self.scroll_target_y = self.scroll_y = max(min(self._item_layout.tops[top.item_index] + top.row, end), 0)
            self._at_end = self.scroll_y >= end and not self.text_selection
        finally:
            self._arranging = False


def _count_copy_buttons(strips: list[Strip]) -> int:
    from wakeline.tui.drawing.markdown import COPY_CODE

    styles = (segment.style for strip in strips for segment in strip if segment.style)
    return sum(action_of(style) == COPY_CODE for style in styles)
