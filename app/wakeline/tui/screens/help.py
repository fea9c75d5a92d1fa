"""The keys and the commands."""

from collections.abc import Mapping, Sequence

from rich.segment import Segment
from textual.app import ComposeResult
from textual.strip import Strip

from wakeline.host.slash.command import CommandHelp
from wakeline.tui.drawing.colours import Palette
from wakeline.tui.drawing.text import BLANK, BOLD, PLAIN, lines, wrap
from wakeline.tui.keys import KEYS, OTHER_KEYS
from wakeline.tui.screens.dialog import Dialog
from wakeline.tui.widgets.text_view import TextView


def _table(title: str, rows: Mapping[str, str], width: int, palette: Palette) -> list[Strip]:
    column = min(max(width // 3, 22), width // 2)
    strips = lines(title, width, BOLD)
    for name, meaning in rows.items():
        if len(name) >= column:
            strips, name = strips + lines(name, width, palette.accent), ""
        for at, row in enumerate(wrap(meaning, width - column)):
            strips.append(Strip([Segment(("" if at else name).ljust(column), palette.accent), Segment(row, PLAIN)]))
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
        yield TextView(
            lambda width, palette: [row for pair in self._tables.items() for row in _table(*pair, width, palette)]
        )
