"""The base of widgets that draw their own lines in the theme's colours."""

from typing import ClassVar

from rich.segment import Segment
from rich.style import Style
from textual.geometry import Size
from textual.scroll_view import ScrollView
from textual.strip import Strip

from wakeline.tui.drawing import Palette, draw_diff, wrap

_COLOURS = ("muted", "accent", "good", "warning", "bad")


class LineView(ScrollView):
    COMPONENT_CLASSES: ClassVar[set[str]] = {f"lines--{name}" for name in (*_COLOURS, "message")}

    def palette(self) -> Palette:
        colours = {name: Style(color=self.get_component_rich_style(f"lines--{name}").color) for name in _COLOURS}
        message = Style(bgcolor=self.get_component_rich_style("lines--message").bgcolor)
        return Palette(**colours, message=message, dark=self.app.current_theme.dark)

    def finished(self, strip: Strip) -> Strip:
        return strip.adjust_cell_length(self.scrollable_content_region.width, Style()).apply_style(self.rich_style)


class Preview(LineView, can_focus=False):
    """A diff or a command, whole, however long."""

    def __init__(self, text: str, *, is_diff: bool) -> None:
        super().__init__()
        self._text = text
        self._is_diff = is_diff
        self._strips: list[Strip] = []
        self.styles.height = max(text.count("\n") + 1 - 2 * is_diff, 1)

    def on_resize(self) -> None:
        width = max(self.scrollable_content_region.width, 4)
        if self._is_diff:
            self._strips = draw_diff(self._text, width, self.palette())
        else:
            self._strips = [Strip([Segment(line, Style())]) for line in wrap(self._text, width, words=False)]
        self.virtual_size = Size(width, len(self._strips))
        self.styles.height = max(len(self._strips), 1)

    def render_line(self, y: int) -> Strip:
        row = self.scroll_offset.y + y
        return self.finished(self._strips[row] if row < len(self._strips) else Strip([]))
