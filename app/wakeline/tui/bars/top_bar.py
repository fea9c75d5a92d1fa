"""The panes' tabs, with the session's title."""

from rich.segment import Segment
from textual.strip import Strip

from wakeline.tui.drawing.text import BOLD, button, fit, spread
from wakeline.tui.panes.layout import PANES
from wakeline.tui.panes.pane_area import PaneArea
from wakeline.tui.widgets.base import Bar

_LINKS = {"Search": "search", "Inspect": "/logs provider", "Menu ^p": "palette", "Help": "/help"}


class TopBar(Bar):
    """A tab for each pane, and the way to everything else."""

    def __init__(self, panes: PaneArea) -> None:
        super().__init__()
        self._panes = panes
        self.session_title = ""

    def draw(self, width: int) -> list[Strip]:
        palette = self.palette
        tabs = []
        for name in PANES:
            style = palette.accent + BOLD if name in self._panes.in_view else palette.muted
            tabs.append(button(f" {name.capitalize()} ", style, f"tab('{name}')"))
        links = [button(f" {label} ", palette.muted, action) for label, action in _LINKS.items()]
        room = width - sum(segment.cell_length for segment in tabs + links) - 4
        title = button(fit(self.session_title or "Sessions", max(room - 2, 2)) + " ▾", palette.muted, "/sessions")
        return [spread([*tabs, Segment(" │ ", palette.faint), title], links, width)]
