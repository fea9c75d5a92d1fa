"""The list of the sessions screen, whose rows can show what a search has found."""

from collections.abc import Mapping

from rich.segment import Segment
from textual.strip import Strip

from wakeline.core.phrases import Snippet, end_of
from wakeline.core.text import for_terminal
from wakeline.tui.drawing.text import BOLD, PLAIN, fit
from wakeline.tui.widgets.options import Options

_LABEL_SHARE = 0.35  # The label has this much of a row, and the snippet has the rest.
_LEAD_SHARE = 0.25  # What comes before the match has at most this much of the snippet's room.


class SessionList(Options):
    def __init__(self) -> None:
        super().__init__("Looking…", click_chooses=False)
        self.snippets: Mapping[str, Snippet] = {}  # These are by session.

    def draw_row(self, index: int, width: int) -> Strip:
        option = self.options[index]
        snippet = self.snippets.get(option.value)
        if not snippet:
            return super().draw_row(index, width)
        palette = self.palette
        room = int(width * _LABEL_SHARE)
        label = Segment(fit(option.label, room - len(option.tick)), BOLD if index == self.cursor else PLAIN)
        left = Strip([label, Segment(option.tick, palette.good)]).adjust_cell_length(room + 2, PLAIN)
        lead = end_of(snippet.before, int((width - room) * _LEAD_SHARE))
        found = [
            Segment(for_terminal(lead), palette.muted),
            Segment(for_terminal(snippet.match), palette.match),
            Segment(for_terminal(snippet.after), palette.muted),
        ]
        return Strip([*left, *found]).adjust_cell_length(width - 1, PLAIN)
