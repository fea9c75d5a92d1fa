"""The panes' tabs, with the session's title."""

from rich.segment import Segment
from textual.strip import Strip

from wakeline.tui.drawing.text import BOLD, button, fit, spread
from wakeline.tui.panes.layout import PANES
from wakeline.tui.panes.pane_area import PaneArea
from wakeline.tui.widgets.base import Bar


class TopBar(Bar):
    """A tab for each pane, and the way to everything else."""

    def __init__(self, bench: PaneArea) -> None:
        super().__init__()
        self._panes = bench
        self.session_title = ""

    def draw(self, width: int) -> list[Strip]:
        palette, shown = self.palette, self._panes.in_view
        tabs = [
            button(
                f" {name.capitalize()} ", palette.accent + BOLD if name in shown else palette.muted, f"tab('{name}')"
            )
            for name in PANES
        ]
        links = {"Search": "search", "Inspect": "/logs provider", "Menu ^p": "palette", "Help": "/help"}
        right = [button(f" {label} ", palette.muted, action) for label, action in links.items()]
        room = width - sum(segment.cell_length for segment in tabs + right) - 4
        title = button(fit(self.session_title or "Sessions", max(room - 2, 2)) + " ▾", palette.muted, "/sessions")
        return [spread([*tabs, Segment(" │ ", palette.faint), title], right, width)]
