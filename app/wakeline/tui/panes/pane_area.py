"""Laying the panes out: side by side where there is room, and one at a time where there is not."""

import asyncio
from dataclasses import dataclass, replace
from typing import get_args

from rich.segment import Segment
from textual import events
from textual.app import ComposeResult
from textual.containers import Horizontal, Vertical
from textual.geometry import Offset
from textual.message import Message
from textual.strip import Strip
from textual.widgets import Input

from wakeline.tui.drawing.text import PLAIN
from wakeline.tui.panes.layout import PANES, Edge, Layout, load_layout, save_layout
from wakeline.tui.panes.pane import Pane
from wakeline.tui.widgets.base import NARROW_COLUMNS, DrawnWidget
from wakeline.tui.workers import start_worker

_RESIZE_STEP = 0.03  # A key moves a divider by this share of the width or height.
_SAVE_AFTER_S = 0.5
_EMPTY_SIDE_COLUMNS = 26
_EMPTY_PLAN_ROWS = 2
_ROOMY_ROWS = 36  # A screen this tall has rows to spare for margins.


class Divider(DrawnWidget):
    ALLOW_SELECT = False

    @dataclass
    class Dragged(Message):
        edge: Edge
        to: Offset

    def __init__(self, edge: Edge) -> None:
        super().__init__(id=f"{edge}-edge")
        self._edge = edge

    def render_line(self, y: int) -> Strip:
        line = "╍╍╍╍".center(self.size.width) if self._edge == "plan" else "│"  # The next heading has a rule.
        return self.finish_line(Strip([Segment(line, PLAIN)]))

    def on_mouse_down(self) -> None:
        self.capture_mouse()

    def on_mouse_up(self) -> None:
        self.release_mouse()

    def on_mouse_move(self, event: events.MouseMove) -> None:
        event.prevent_default()  # The pointer is to keep its arrows.
        if self.app.mouse_captured is self:
            self.post_message(self.Dragged(self._edge, event.screen_offset))


class PaneArea(Horizontal):
    class Arranged(Message):
        pass

    def __init__(self, panes: list[Pane], *, remember: bool) -> None:
        super().__init__(id="panes")
        self.arrangement = self._saved = load_layout()
        self._remember = remember
        self.panes = {pane.key: pane for pane in panes}
        self._front = "chat"  # This is the one pane that a narrow screen shows.
        self._has_plan = False
        self._has_steps = False
        self._edges = {edge: Divider(edge) for edge in get_args(Edge)}
        self._side = Vertical(self.panes["plan"], self._edges["plan"], self.panes["ledger"])

    def compose(self) -> ComposeResult:
        self._arrange()
        yield from (self.panes["files"], self._edges["files"], self.panes["chat"], self._edges["side"], self._side)

    @property
    def narrow(self) -> bool:
        return self.app.size.width < NARROW_COLUMNS

    @property
    def in_view(self) -> tuple[str, ...]:
        alone = self._front if self.narrow else self.arrangement.maximised
        return (alone,) if alone else self.arrangement.shown_in(self.app.size.width)

    def reveal(self, pane: str) -> None:
        if pane not in self.in_view:
            self._front = pane
            self._arrange(self.arrangement if self.narrow else self.arrangement.showing(pane, self.app.size.width))

    def hide(self, pane: str) -> None:
        self._front = "chat"
        self._arrange(self.arrangement if self.narrow else self.arrangement.hiding(pane, self.app.size.width))

    def note_contents(self, *, has_plan: bool, has_steps: bool) -> None:
        """A pane with nothing in it stays small, unless the user has set its size."""
        if (has_plan, has_steps) != (self._has_plan, self._has_steps):
            self._has_plan = has_plan
            self._has_steps = has_steps
            self._arrange()

    @property
    def _focused_pane(self) -> Pane | None:
        return next((pane for pane in self.panes.values() if pane.has_focus_within), None)

    def has_no_use_for(self, event: events.Key | events.Paste) -> bool:
        """Tell whether the event is text that would be lost in the pane that has the focus."""
        pane = self._focused_pane
        if not pane or not self.screen.is_active or isinstance(self.screen.focused, Input):
            return False
        if isinstance(event, events.Paste):
            return True
        return event.is_printable and not pane.uses_character(event.character or "")

    def toggle(self, pane: str) -> None:
        if pane in self.in_view and not self.narrow:
            self.hide(pane)
        else:
            self.reveal(pane)

    def visit(self, pane: str) -> None:
        """Give a pane the focus or, if it has that already, hide it."""
        if self.panes[pane].has_focus_within:
            self.screen.set_focus(None)
            self.hide(pane)
        else:
            self.reveal(pane)
            self.call_after_refresh(self.panes[pane].enter)

    def maximise(self, pane: str | None = None) -> None:
        """Show one pane alone, by default the one with the focus. If one is alone already, bring the others back."""
        if self.narrow:
            return
        if self.arrangement.maximised:
            pane = None
        elif not pane:
            focused = self._focused_pane
            pane = focused.key if focused else self.in_view[0]
        self._arrange(replace(self.arrangement, maximised=pane))

    def reset(self) -> None:
        self._front = "chat"
        self._arrange(Layout())

    def on_pane_maximise_wanted(self, message: Pane.MaximiseWanted) -> None:
        self.maximise(message.pane)

    def on_pane_hide_wanted(self, message: Pane.HideWanted) -> None:
        self.hide(message.pane)

    def on_pane_resize_wanted(self, message: Pane.ResizeWanted) -> None:
        """Move the pane's divider a step in the direction of the arrow key."""
        layout = self.arrangement
        step = _RESIZE_STEP if message.direction in ("right", "down") else -_RESIZE_STEP
        if message.direction in ("up", "down"):
            self._arrange(layout.resized("plan", layout.plan + step))
        elif message.pane == "files":
            self._arrange(layout.resized("files", layout.files + step))
        else:  # The side column is on the right, so it shrinks as its divider moves right.
            self._arrange(layout.resized("side", layout.side - step))

    def on_divider_dragged(self, message: Divider.Dragged) -> None:
        x, y = message.to - self.content_region.offset
        width, height = self.size
        match message.edge:
            case "files":
                share = x / width
            case "side":
                share = (width - x - 1) / width
            case "plan":
                share = y / height
        self._arrange(self.arrangement.resized(message.edge, share))

    def on_resize(self) -> None:
        self._arrange()

    def _arrange(self, layout: Layout | None = None) -> None:
        if layout:
            self.arrangement = layout
        if not self.narrow:
            self._front = "chat"
        shown = self.in_view
        for name in PANES:
            if name not in shown and self.is_mounted and self.panes[name].has_focus_within:
                self.screen.set_focus(None)
            self.panes[name].display = name in shown
        self._place_dividers(shown)
        self.set_class(self.narrow, "-narrow")
        self.set_class(not self.narrow and self.app.size.height >= _ROOMY_ROWS, "-roomy")
        self.set_class(not self._has_steps and not self.narrow, "-new")
        self.post_message(self.Arranged())
        if self.arrangement != self._saved:
            start_worker(self, self._save_soon(), exclusive_group="saving")

    def _place_dividers(self, shown: tuple[str, ...]) -> None:
        layout = self.arrangement
        width = self.app.size.width
        has_side = "plan" in shown or "ledger" in shown
        is_side_split = "plan" in shown and "ledger" in shown
        self._side.display = has_side
        self._edges["files"].display = "files" in shown and len(shown) > 1
        self._edges["side"].display = has_side and "chat" in shown
        self._edges["plan"].display = is_side_split
        self.panes["files"].styles.width = round(layout.files * width) if len(shown) > 1 else "1fr"
        self._side.styles.width = self._side_columns(shown) if "chat" in shown else "1fr"
        self.panes["plan"].styles.height = self._plan_rows() if is_side_split else "1fr"

    def _side_columns(self, shown: tuple[str, ...]) -> int:
        columns = round(self.arrangement.side * self.app.size.width)
        has_contents = (self._has_plan and "plan" in shown) or (self._has_steps and "ledger" in shown)
        return columns if has_contents or self.arrangement.side != Layout().side else min(columns, _EMPTY_SIDE_COLUMNS)

    def _plan_rows(self) -> int:
        if self._has_plan or self.arrangement.plan != Layout().plan:
            return max(round(self.arrangement.plan * self.size.height), _EMPTY_PLAN_ROWS)
        return _EMPTY_PLAN_ROWS

    async def _save_soon(self) -> None:
        await asyncio.sleep(_SAVE_AFTER_S)
        await asyncio.to_thread(self._save)

    def on_unmount(self) -> None:
        self._save()

    def _save(self) -> None:
        if self._remember and self.arrangement != self._saved:
            self._saved = self.arrangement
            save_layout(self._saved)
