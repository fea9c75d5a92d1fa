"""The widgets on which those that draw their own lines are built."""

from dataclasses import dataclass
from typing import Protocol, cast

from rich.style import Style
from textual import events
from textual.geometry import Region, Size
from textual.message import Message
from textual.scroll_view import ScrollView
from textual.strip import Strip
from textual.widget import Widget

from wakeline.tui.drawing.colours import Palette
from wakeline.tui.drawing.text import BLANK, PLAIN
from wakeline.tui.theme_watcher import ThemeWatcher


class _ThemedApp(Protocol):
    theming: ThemeWatcher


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
