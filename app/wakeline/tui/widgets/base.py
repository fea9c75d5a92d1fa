"""The widgets on which those that draw their own lines are built."""

from dataclasses import dataclass
from typing import Protocol, cast

from rich.style import Style
from textual import events
from textual.content import Content
from textual.geometry import Region, Size
from textual.message import Message
from textual.scroll_view import ScrollView
from textual.strip import Strip
from textual.widget import Widget

from wakeline.core.text import for_terminal
from wakeline.tui.drawing.colours import Palette
from wakeline.tui.drawing.text import PLAIN, action_of, line_at, tip_of
from wakeline.tui.theme_watcher import ThemeWatcher

NARROW_COLUMNS = 100  # In a narrower terminal, nothing stands side by side.


class _ThemedApp(Protocol):
    theming: ThemeWatcher


@dataclass
class Invoked(Message):
    """The user has clicked a `button` in some drawn text."""

    action: str


class DrawnWidget(Widget):
    """A widget that draws its own lines, in the theme's colours."""

    _width_and_style: tuple[int, Style] | None = None
    _tip = ""

    @property
    def palette(self) -> Palette:
        return cast(_ThemedApp, self.app).theming.palette

    def on_mount(self) -> None:
        self.app.theme_changed_signal.subscribe(self, lambda _: self.recolour())

    def recolour(self) -> None:
        """Draw again, since the theme has changed."""
        self.refresh()

    def render_lines(self, crop: Region) -> list[Strip]:
        self._width_and_style = None
        return super().render_lines(crop)

    def finish_line(self, strip: Strip) -> Strip:
        """Give a line the widget's width and background."""
        if not self._width_and_style:  # These are too slow to work out for each line, or when no line has changed.
            self._width_and_style = self.scrollable_content_region.width, self.rich_style
        width, style = self._width_and_style
        return strip.adjust_cell_length(width, PLAIN).apply_style(style)

    def on_mouse_move(self, event: events.MouseMove) -> None:
        self.styles.pointer = "pointer" if action_of(event.style) else "default"
        self._show_tip(tip_of(event.style))

    def _show_tip(self, tip: str) -> None:
        if tip != self._tip:
            self._tip = tip
            self.tooltip = Content(for_terminal(tip)) if tip else None  # A string would be taken for markup.


class Bar(DrawnWidget):
    """A few lines with buttons in them."""

    ALLOW_SELECT = False

    def __init__(self, *, id: str | None = None) -> None:
        super().__init__(id=id)
        self._drawn: list[Strip] | None = None
        self._drawn_width = 0

    def draw(self, width: int) -> list[Strip]:
        raise NotImplementedError

    def _rows(self, width: int) -> list[Strip]:
        if self._drawn is None or self._drawn_width != width:
            self._drawn = self.draw(width)
            self._drawn_width = width
        return self._drawn

    def redraw(self) -> None:
        """Draw again. It costs a layout only if the number of lines changes, and no refresh if no line does."""
        before = self._drawn
        if before is None:
            self.refresh(layout=True)
            return
        self._drawn = self.draw(self._drawn_width)
        if self._drawn != before:
            self.refresh(layout=len(self._drawn) != len(before))

    def recolour(self) -> None:
        self.redraw()

    def get_content_height(self, container: Size, viewport: Size, width: int) -> int:
        return len(self._rows(width))

    def render_line(self, y: int) -> Strip:
        return self.finish_line(line_at(self._rows(self.size.width), y))

    def on_click(self, event: events.Click) -> None:
        if action := action_of(event.style):
            self.post_message(Invoked(action))


class Scroller(DrawnWidget, ScrollView):
    FOCUS_ON_CLICK = False  # Someone who uses the mouse goes on typing in the prompt.
    _size_at_last_resize = Size()

    def on_resize(self) -> None:
        self._size_at_last_resize = self.outer_size

    def render_lines(self, crop: Region) -> list[Strip]:
        self.check_size()
        return super().render_lines(crop)

    def check_size(self) -> None:
        """Call this whenever the widget is painted."""
        if self._size_at_last_resize != self.outer_size:
            self.call_later(self._resize_if_missed)

    def _resize_if_missed(self) -> None:
        """Post the Resize that Textual leaves out if a widget was looked up just before a layout."""
        if self._size_at_last_resize != self.outer_size:
            self.post_message(events.Resize(self.outer_size, self.virtual_size, self.container_size))

    def go_to_row(self, row: int) -> None:
        self.scroll_to(y=max(row, 0), animate=False, immediate=True, force=True)

    def set_height(self, rows: int) -> None:
        """Set how many rows there are to scroll through. This costs a layout only if the scrollbar comes or goes."""
        if min(rows, self.virtual_size.height) > self.size.height > 0:
            self.set_reactive(Widget.virtual_size, Size(0, rows))
            self.vertical_scrollbar.window_virtual_size = rows
        else:
            self.virtual_size = Size(0, rows)


def rows_for_key(key: str, widget: Widget) -> int:
    """Return how many rows down an arrow or a page key moves in a widget, or 0 for any other key."""
    page = max(widget.size.height - 1, 1)  # One row stays in view.
    return {"up": -1, "down": 1, "pageup": -page, "pagedown": page}.get(key, 0)
