"""The keys and the commands."""

from collections.abc import Mapping, Sequence

from rich.segment import Segment
from textual.app import ComposeResult
from textual.strip import Strip

from wakeline.host.slash.command import CommandHelp
from wakeline.tui.drawing.colours import Palette
from wakeline.tui.drawing.text import BLANK, BOLD, PLAIN, draw_text
from wakeline.tui.drawing.wrapping import wrap
from wakeline.tui.keys import KEYS, OTHER_KEYS
from wakeline.tui.screens.dialog import Dialog
from wakeline.tui.widgets.text_view import TextView


def _draw_table(title: str, rows: Mapping[str, str], width: int, palette: Palette) -> list[Strip]:
    column = min(max(width // 3, 22), width // 2)
    strips = draw_text(title, width, BOLD)
    for name, meaning in rows.items():
        label = name
        if len(name) >= column:  # A long name gets a line of its own.
            strips += draw_text(name, width, palette.accent)
            label = ""
        for line in wrap(meaning, width - column):
            strips.append(Strip([Segment(label.ljust(column), palette.accent), Segment(line, PLAIN)]))
            label = ""
    return [*strips, BLANK]


class HelpScreen(Dialog[None]):
    def __init__(self, commands: Sequence[CommandHelp]) -> None:
        super().__init__("Help")
        self._tables = {
            "Anywhere": {key.label: key.help for key in KEYS if key.key},
            **OTHER_KEYS,
            "Commands": {f"/{command.name} {command.usage}".strip(): command.help for command in commands},
        }

    def body(self) -> ComposeResult:
        yield TextView(self._paint)

    def _paint(self, width: int, palette: Palette) -> list[Strip]:
        strips = []
        for title, rows in self._tables.items():
            strips += _draw_table(title, rows, width, palette)
        return strips
