"""The panes' tabs, with the session's title."""

from typing import NamedTuple

from rich.segment import Segment
from textual.strip import Strip

from wakeline.tui.drawing.text import BOLD, button, fit, spread
from wakeline.tui.panes.layout import PANES
from wakeline.tui.panes.pane_area import PaneArea
from wakeline.tui.widgets.base import Bar

_SHORTEST_TITLE = 10


class _Link(NamedTuple):
    label: str
    action: str
    tip: str


_SEARCH = _Link("Search", "search", "Search the conversation (Ctrl+F)")
_HELP = _Link("Help", "/help", "The keys and the commands (F1)")
_THEME = _Link("Theme", "/theme", "Choose the colours (Ctrl+T)")
_SETTINGS = _Link("Settings", "/settings", "Models, keys, approvals and budgets")
_INSPECT = _Link("Inspect", "/logs provider", "See exactly what the model was sent (Ctrl+O)")
_LINKS = (_SEARCH, _INSPECT, _THEME, _SETTINGS, _Link("Menu ^p", "palette", "Every command (Ctrl+P)"), _HELP)
_DROPPED_FIRST = (_HELP, _SEARCH, _THEME, _SETTINGS, _INSPECT)  # The menu has them all.


def _links_that_fit(room: int) -> list[_Link]:
    links = list(_LINKS)
    for link in _DROPPED_FIRST:
        if sum(len(kept.label) + 2 for kept in links) > room:
            links.remove(link)
    return links


class TopBar(Bar):
    """A tab for each pane, and the way to everything else."""

    def __init__(self, panes: PaneArea) -> None:
        super().__init__()
        self._panes = panes
        self.session_title = ""

    def draw(self, width: int) -> list[Strip]:
        palette = self.palette
        tabs = []
        for number, name in enumerate(PANES, 2):
            style = palette.accent + BOLD if name in self._panes.in_view else palette.muted
            tabs.append(button(f" {name.capitalize()} ", style, f"tab('{name}')", tip=f"Show or hide it (F{number})"))
        tabs.append(Segment(" │ ", palette.faint))
        room = width - Strip(tabs).cell_length - 3  # The title's arrow and a gap take these.
        links = [
            button(f" {link.label} ", palette.muted, link.action, tip=link.tip)
            for link in _links_that_fit(room - _SHORTEST_TITLE)
        ]
        title = fit(self.session_title or "Sessions", max(room - Strip(links).cell_length, 2))
        sessions = button(f"{title} ▾", palette.muted, "/sessions", tip="Open another session (Ctrl+R)")
        return [spread([*tabs, sessions], links, width)]
