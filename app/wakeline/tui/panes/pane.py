"""What every pane has: a heading with buttons, and the keys that resize it."""

from dataclasses import dataclass
from functools import partial
from typing import ClassVar

from rich.segment import Segment
from textual.binding import Binding, BindingType
from textual.containers import Vertical
from textual.geometry import Offset
from textual.message import Message
from textual.strip import Strip
from textual.widget import Widget

from wakeline.tui.drawing.text import BOLD, button, fit, spread
from wakeline.tui.widgets.base import Bar, Invoked
from wakeline.tui.widgets.menus import MenuItem


class Heading(Bar):
    def __init__(self, pane: "Pane") -> None:
        super().__init__()
        self._pane = pane

    def draw(self, width: int) -> list[Strip]:
        palette = self.palette
        colour = palette.accent if self._pane.has_focus_within else palette.muted
        title = Segment(self._pane.key.capitalize(), BOLD + colour)
        remark = fit(self._pane.remark, max(width - 16, 2))
        rule = Segment("─" * width, palette.accent if self._pane.has_focus_within else palette.faint)
        buttons = [
            button(" □ ", palette.muted, "maximise", tip="Maximise this pane, or restore (F6)"),
            button(" × ", palette.muted, "hide", tip="Hide this pane. Its tab brings it back"),
        ]
        return [spread([title, Segment(f"  {remark} " if remark else " ", palette.muted), rule], buttons, width)]


class Pane(Vertical):
    key = ""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("escape", "app.to_prompt", "Back to the prompt", id="pane.leave"),
        *(Binding(f"alt+{arrow}", f"resize('{arrow}')", priority=True) for arrow in ("left", "right", "up", "down")),
    ]

    @dataclass
    class MaximiseWanted(Message):
        pane: str

    @dataclass
    class HideWanted(Message):
        pane: str

    @dataclass
    class ResizeWanted(Message):
        pane: str
        direction: str  # The name of the arrow key that was pressed.

    def __init__(self, *body: Widget) -> None:
        self.remark = ""
        self._heading = Heading(self)
        super().__init__(self._heading, *body, id=self.key)

    def uses_character(self, character: str) -> bool:
        """Tell whether typing this does something here. Any other character is the start of a message."""
        return False

    def enter(self) -> None:
        """Take the focus."""
        self.children[-1].focus()

    def set_remark(self, text: str) -> None:
        self.remark = text
        self._heading.redraw()

    def menu_at(self, place: Offset) -> list[MenuItem]:
        if not self._heading.region.contains_point(place):
            return []
        return [
            MenuItem("Maximise, or restore", partial(self.post_message, self.MaximiseWanted(self.key)), "F6"),
            MenuItem("Hide", partial(self.post_message, self.HideWanted(self.key))),
            MenuItem("Put the panes back as at first", partial(self.post_message, Invoked("reset_layout"))),
        ]

    def on_descendant_focus(self) -> None:
        self._heading.redraw()

    def on_descendant_blur(self) -> None:
        self._heading.redraw()

    def on_invoked(self, message: Invoked) -> None:
        if message.action == "maximise":
            message.stop()
            self.post_message(self.MaximiseWanted(self.key))
        elif message.action == "hide":
            message.stop()
            self.post_message(self.HideWanted(self.key))

    def action_resize(self, direction: str) -> None:
        self.post_message(self.ResizeWanted(self.key, direction))
