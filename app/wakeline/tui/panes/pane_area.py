"""Laying the panes out: side by side where there is room, and one at a time where there is not."""

import asyncio
from dataclasses import dataclass, replace

from rich.segment import Segment
from textual import events
from textual.app import ComposeResult
from textual.containers import Horizontal, Vertical
from textual.geometry import Offset
from textual.message import Message
from textual.strip import Strip
from textual.widgets import Input

from wakeline.tui.drawing.text import PLAIN
from wakeline.tui.panes.layout import PANES, Layout, load_layout, save_layout
from wakeline.tui.panes.pane import Pane
from wakeline.tui.widgets.base import Drawn
from wakeline.tui.workers import start

NARROW = 100
_STEP = 0.03


class Divider(Drawn):
    ALLOW_SELECT = False

    @dataclass
    class Dragged(Message):
        edge: str
        to: Offset

    def __init__(self, edge: str) -> None:
        super().__init__(id=f"{edge}-edge")
        self._edge = edge

    def render_line(self, y: int) -> Strip:
        return self.finished(Strip([Segment("─" * self.size.width if self._edge == "plan" else "│", PLAIN)]))

    def on_mouse_down(self) -> None:
        self.capture_mouse()

    def on_mouse_up(self) -> None:
        self.release_mouse()

    def on_mouse_move(self, event: events.MouseMove) -> None:
        event.prevent_default()  # the pointer keeps its arrows
        if self.app.mouse_captured is self:
            self.post_message(self.Dragged(self._edge, event.screen_offset))


class PaneArea(Horizontal):
    class Arranged(Message):
        pass

    def __init__(self, *panes: Pane, remember: bool) -> None:
        super().__init__()
        self.arrangement = self._saved = load_layout()
        self._remember = remember
        self.panes = {pane.key: pane for pane in panes}
        self._front = "chat"  # when it is narrow
        self._edges = {edge: Divider(edge) for edge in ("files", "side", "plan")}
        self._side = Vertical(self.panes["plan"], self._edges["plan"], self.panes["ledger"])

    def compose(self) -> ComposeResult:
        self._arrange()
        yield from (self.panes["files"], self._edges["files"], self.panes["chat"], self._edges["side"], self._side)

    @property
    def narrow(self) -> bool:
        return self.app.size.width < NARROW

    @property
    def in_view(self) -> tuple[str, ...]:
        alone = self._front if self.narrow else self.arrangement.maximised
        return (alone,) if alone else self.arrangement.shown

    def reveal(self, pane: str) -> None:
        if pane not in self.in_view:
            self._front = pane
            self._arrange(self.arrangement if self.narrow else self.arrangement.showing(pane, True))

    def hide(self, pane: str) -> None:
        self._front = "chat"
        self._arrange(self.arrangement if self.narrow else self.arrangement.showing(pane, False))

    def has_no_use_for(self, event: events.Key | events.Paste) -> bool:
        """Whether it is text that would be lost in the pane that has the focus."""
        pane = next((pane for pane in self.panes.values() if pane.has_focus_within), None)
        if not pane or not self.screen.is_active or isinstance(self.screen.focused, Input):
            return False
        if isinstance(event, events.Paste):
            return True
        return event.is_printable and pane.letters != "all" and (event.character or "") not in pane.letters

    def toggle(self, pane: str) -> None:
        (self.hide if pane in self.in_view and not self.narrow else self.reveal)(pane)

    def visit(self, pane: str) -> None:
        """Give it the focus or, if it has that, hide it."""
        if self.panes[pane].has_focus_within:
            self.screen.set_focus(None)
            self.hide(pane)
        else:
            self.reveal(pane)
            self.call_after_refresh(self.panes[pane].enter)

    def maximise(self, pane: str | None = None) -> None:
        """By default the one with the focus. If one is maximised already, this brings the others back."""
        pane = pane or next((name for name, each in self.panes.items() if each.has_focus_within), self.in_view[0])
        if not self.narrow:
            self._arrange(replace(self.arrangement, maximised=None if self.arrangement.maximised else pane))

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
        step = _STEP if message.direction in ("right", "down") else -_STEP
        if message.direction in ("up", "down"):
            self._arrange(layout.resized("plan", layout.plan + step))
        elif message.pane == "files":
            self._arrange(layout.resized("files", layout.files + step))
        else:  # The side column is on the right, so it shrinks as its divider moves right.
            self._arrange(layout.resized("side", layout.side - step))

    def on_divider_dragged(self, message: Divider.Dragged) -> None:
        (x, y), (width, height) = message.to - self.region.offset, self.size
        shares = {"files": x / width, "side": (width - x - 1) / width, "plan": y / height}
        self._arrange(self.arrangement.resized(message.edge, shares[message.edge]))

    def on_resize(self) -> None:
        self._arrange()

    def _arrange(self, layout: Layout | None = None) -> None:
        self.arrangement = layout = layout or self.arrangement
        shown = self.in_view
        for name in PANES:
            if name not in shown and self.is_mounted and self.panes[name].has_focus_within:
                self.screen.set_focus(None)
            self.panes[name].display = name in shown
        side, width = [name for name in ("plan", "ledger") if name in shown], self.app.size.width
        self._side.display = bool(side)
        self._edges["files"].display = "files" in shown and len(shown) > 1
        self._edges["side"].display = bool(side) and "chat" in shown
        self._edges["plan"].display = len(side) == 2
        self.panes["files"].styles.width = round(layout.files * width) if len(shown) > 1 else "1fr"
        self._side.styles.width = round(layout.side * width) if "chat" in shown else "1fr"
        self.panes["plan"].styles.height = max(round(layout.plan * self.size.height), 2) if len(side) == 2 else "1fr"
        self.set_class(self.narrow, "-narrow")
        self.post_message(self.Arranged())
        if layout != self._saved:
            start(self, self._save_soon(), instead_of="saving")

    async def _save_soon(self) -> None:
        await asyncio.sleep(0.5)
        await asyncio.to_thread(self._save)

    def on_unmount(self) -> None:
        self._save()

    def _save(self) -> None:
        if self._remember and self.arrangement != self._saved:
            self._saved = self.arrangement
            save_layout(self._saved)
