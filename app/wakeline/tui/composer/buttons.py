"""The Stop and Send buttons above the prompt."""

from rich.segment import Segment
from textual.strip import Strip

from wakeline.tui.drawing.text import BOLD, PLAIN, button, spread
from wakeline.tui.widgets.base import Bar


class PromptButtons(Bar):
    """Each button keeps its place, so that a double click on Send never lands on Stop."""

    def __init__(self) -> None:
        super().__init__()
        self._can_stop = self._has_draft = False

    def show(self, *, can_stop: bool, has_draft: bool) -> None:
        if (can_stop, has_draft) != (self._can_stop, self._has_draft):
            self._can_stop, self._has_draft = can_stop, has_draft
            self.redraw()

    def draw(self, width: int) -> list[Strip]:
        palette = self.palette
        colour = palette.accent + BOLD if self._has_draft else palette.muted
        tip = "Queue the message for the agent's next step" if self._can_stop else "Send the message"
        buttons = [button(" Send ", palette.raised + colour, "send", tip=f"{tip} (Enter)")]
        if self._can_stop:
            stop = button(
                " ■ Stop ", palette.raised + palette.bad + BOLD, "stop", tip="Stop, and keep what is done (Esc)"
            )
            buttons = [stop, Segment(" ", PLAIN), *buttons]
        return [spread([], buttons, width)]
