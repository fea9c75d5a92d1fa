"""The small menu that opens at the pointer."""

from rich.cells import cell_len
from rich.segment import Segment
from textual import events
from textual.app import ComposeResult
from textual.geometry import Offset
from textual.screen import ModalScreen
from textual.strip import Strip

from wakeline.tui.drawing.text import PLAIN, fit, spread
from wakeline.tui.widgets.menus import MenuItem
from wakeline.tui.widgets.row_list import RowList

_WIDEST_LABEL = 44
_FRAME_COLUMNS = 8  # These are the border, the cursor, and the gaps beside a key's name.
_FRAME_ROWS = 2


class MenuList(RowList):
    def __init__(self, rows: list[MenuItem | None]) -> None:
        """A row of None is a line between two groups."""
        super().__init__()
        self.rows = rows

    def on_mount(self) -> None:
        self.set_count(len(self.rows))

    def can_rest_on(self, index: int) -> bool:
        return self.rows[index] is not None

    def draw_row(self, index: int, width: int) -> Strip:
        item = self.rows[index]
        if not item:
            return Strip([Segment("─" * (width - 1), self.palette.faint)])
        label = Segment(fit(item.label, _WIDEST_LABEL), PLAIN)
        return spread([label], [Segment(f" {item.key} ", self.palette.muted)], width)

    def on_mouse_move(self, event: events.MouseMove) -> None:
        index = self.index_at(event.screen_offset)
        if index is not None and index != self.cursor:
            self.move_to(index)


class ContextMenu(ModalScreen[MenuItem | None]):
    AUTO_FOCUS = "MenuList"

    def __init__(self, groups: list[list[MenuItem]], place: Offset) -> None:
        super().__init__()
        rows: list[MenuItem | None] = [row for group in groups for row in (None, *group)]
        self._list = MenuList(rows[1:])
        self._place = place
        items = [item for group in groups for item in group]
        self._columns = max(cell_len(fit(item.label, _WIDEST_LABEL)) + len(item.key) for item in items)

    def compose(self) -> ComposeResult:
        """Put the menu at the pointer, or as near as it fits."""
        screen_width, screen_height = self.app.size
        styles = self._list.styles
        styles.width = width = min(self._columns + _FRAME_COLUMNS, screen_width)
        styles.height = height = min(len(self._list.rows) + _FRAME_ROWS, screen_height)
        styles.offset = min(self._place.x, screen_width - width), min(self._place.y, screen_height - height)
        yield self._list

    def _close(self, item: MenuItem | None = None) -> None:
        if self.is_active:  # A second click may already be on its way.
            self.dismiss(item)

    def on_row_list_chosen(self, message: RowList.Chosen) -> None:
        self._close(self._list.rows[message.index])

    def on_key(self, event: events.Key) -> None:
        if event.key == "enter":
            return
        event.stop()
        event.prevent_default()
        self._close(next((item for item in self._list.rows if item and item.key == event.character), None))

    def on_mouse_down(self, event: events.MouseDown) -> None:
        if not self._list.region.contains_point(event.screen_offset):
            self._close()
