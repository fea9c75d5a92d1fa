"""The widgets on which those that draw their own lines are built."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar, Protocol, cast

from rich.segment import Segment
from rich.style import Style
from textual import events
from textual.binding import Binding, BindingType
from textual.geometry import Region, Size
from textual.message import Message
from textual.scroll_view import ScrollView
from textual.selection import Selection
from textual.strip import Strip
from textual.widget import Widget

from wakeline.tui.colours import Palette
from wakeline.tui.text import BLANK, PLAIN, Painter, lines, marked
from wakeline.tui.theme_watcher import Theming
from wakeline.tui.workers import start


class _ThemedApp(Protocol):
    theming: Theming


@dataclass
class Invoked(Message):
    """A click on a `text.button`."""

    action: str


class Drawn(Widget):
    _ground: tuple[int, Style] | None = None

    @property
    def palette(self) -> Palette:
        return cast(_ThemedApp, self.app).theming.palette

    def on_mount(self) -> None:
        self.app.theme_changed_signal.subscribe(self, lambda _: self.recoloured())

    def recoloured(self) -> None:
        self.refresh()

    def render_lines(self, crop: Region) -> list[Strip]:
        self._ground = None
        return super().render_lines(crop)

    def finished(self, strip: Strip) -> Strip:
        # Too slow to work out for each line, or when none has changed.
        width, style = self._ground = self._ground or (self.scrollable_content_region.width, self.rich_style)
        return strip.adjust_cell_length(width, PLAIN).apply_style(style)

    def on_mouse_move(self, event: events.MouseMove) -> None:
        self.styles.pointer = "pointer" if "do" in event.style.meta else "default"


class Bar(Drawn):
    """A few lines with buttons in them."""

    ALLOW_SELECT = False

    def __init__(self, *, id: str | None = None) -> None:
        super().__init__(id=id)
        self._drawn: tuple[int, list[Strip]] | None = None

    def draw(self, width: int) -> list[Strip]:
        raise NotImplementedError

    def _rows(self, width: int) -> list[Strip]:
        if not self._drawn or self._drawn[0] != width:
            self._drawn = width, self.draw(width)
        return self._drawn[1]

    def redraw(self) -> None:
        """Costs a layout only when the number of lines changes, and nothing when they are all as they were."""
        before, self._drawn = self._drawn, None
        if not before or (now := self._rows(before[0])) != before[1]:
            self.refresh(layout=not before or len(now) != len(before[1]))

    def recoloured(self) -> None:
        self.redraw()

    def get_content_height(self, container: Size, viewport: Size, width: int) -> int:
        return len(self._rows(width))

    def render_line(self, y: int) -> Strip:
        rows = self._rows(self.size.width)
        return self.finished(rows[y] if y < len(rows) else BLANK)

    def on_click(self, event: events.Click) -> None:
        if action := event.style.meta.get("do"):
            self.post_message(Invoked(action))


class Scroller(Drawn, ScrollView):
    FOCUS_ON_CLICK = False  # Someone who uses the mouse goes on typing in the prompt.
    _told_size = Size()

    def on_resize(self) -> None:
        self._told_size = self.outer_size

    def render_lines(self, crop: Region) -> list[Strip]:
        if self._told_size != self.outer_size:
            self.call_later(self._resize_if_missed)
        return super().render_lines(crop)

    def _resize_if_missed(self) -> None:
        """Textual sends no Resize if anything looked a widget up between its mounting and the next layout."""
        if self._told_size != self.outer_size:
            self.post_message(events.Resize(self.outer_size, self.virtual_size, self.container_size))

    def set_height(self, rows: int) -> None:
        """Of all that there is to scroll through. The screen is laid out again only if the scrollbar comes or goes."""
        if min(rows, self.virtual_size.height) > self.size.height > 0:
            self.set_reactive(Widget.virtual_size, Size(0, rows))
            self.vertical_scrollbar.window_virtual_size = rows
        else:
            self.virtual_size = Size(0, rows)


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


class RowList(Scroller, can_focus=True):
    """One line for each of any number of things, and a cursor. Only those in view are drawn."""

    ALLOW_SELECT = False
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "choose", "Open", id="list.choose"),
    ]

    @dataclass
    class Moved(Message):
        index: int

    @dataclass
    class Chosen(Message):
        index: int
        action: str = ""  # of the button in the row, if that is what was clicked

    def __init__(self, empty: str = "", *, click_chooses: bool = True) -> None:
        """`empty` is shown while there are no rows. Without `click_chooses`, that takes a second click."""
        super().__init__()
        self.empty = empty
        self.count = self.cursor = 0
        self._click_chooses = click_chooses
        self._hovered = -1

    def draw_row(self, index: int, width: int) -> Strip:
        raise NotImplementedError

    @property
    def shows_cursor(self) -> bool:
        return self.has_focus or not self.can_focus

    def set_count(self, count: int) -> None:
        self.count, self.cursor = count, max(min(self.cursor, count - 1), 0)
        self.set_height(count)
        self.refresh()

    def move_to(self, index: int) -> None:
        self.cursor = max(min(index, self.count - 1), 0)
        self.call_after_refresh(self._reveal)
        self.refresh()
        if self.count:
            self.post_message(self.Moved(self.cursor))

    def _reveal(self) -> None:
        self.scroll_to_region(Region(0, self.cursor, 1, 1), animate=False, immediate=True, x_axis=False)

    def steer(self, key: str) -> bool:
        """Whether it is a key that moves the cursor."""
        page = max(self.size.height - 1, 1)
        steps = {"up": -1, "down": 1, "pageup": -page, "pagedown": page, "home": -self.count, "end": self.count}
        if key in steps:
            self.move_to(self.cursor + steps[key])
        return key in steps

    def on_key(self, event: events.Key) -> None:
        if self.steer(event.key):
            event.stop()

    def action_choose(self) -> None:
        if self.count:
            self.post_message(self.Chosen(self.cursor))

    def _index_under(self, event: events.MouseEvent) -> int:
        offset = event.get_content_offset(self)
        return index if offset and (index := self.scroll_offset.y + offset.y) < self.count else -1

    def on_click(self, event: events.Click) -> None:
        if (index := self._index_under(event)) >= 0:
            chooses = self._click_chooses or index == self.cursor
            self.move_to(index)
            if chooses:
                self.post_message(self.Chosen(index, event.style.meta.get("do", "")))

    def on_mouse_move(self, event: events.MouseMove) -> None:
        if (index := self._index_under(event)) != self._hovered:
            self._hovered = index
            self.refresh()

    def on_leave(self) -> None:
        self._hovered = -1
        self.refresh()

    def render_line(self, y: int) -> Strip:
        index, width, palette = self.scroll_offset.y + y, self.scrollable_content_region.width, self.palette
        if index >= self.count:
            rows = [] if self.count else lines(self.empty, width, palette.muted, " ")
            return self.finished(rows[y] if y < len(rows) else BLANK)
        here = index == self.cursor and self.shows_cursor
        strip = Strip([Segment("▌" if here else " ", palette.accent), *self.draw_row(index, width - 1)])
        ground = palette.cursor if here else palette.raised if index == self._hovered else PLAIN
        return self.finished(strip.adjust_cell_length(width, PLAIN).apply_style(ground))
