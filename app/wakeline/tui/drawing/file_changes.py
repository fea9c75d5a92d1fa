"""The changes to several files as lines of the screen."""

from textual.strip import Strip

from wakeline.host.display.file_changes import FileChange
from wakeline.tui.drawing.colours import Palette
from wakeline.tui.drawing.diffs import draw_diff
from wakeline.tui.drawing.text import BLANK, BOLD, lines

_MOST_DRAWN = 400_000  # characters of diffs


def draw_diffs(diffs: list[FileChange], width: int, palette: Palette) -> list[Strip]:
    strips: list[Strip] = []
    room = _MOST_DRAWN
    for each in diffs:
        strips += lines(each.heading, width, BOLD)
        if each.diff and (room := room - len(each.diff)) > 0:
            strips += [*draw_diff(each.diff, width, palette), BLANK]
    return strips + lines("There is too much to draw every diff.", width, palette.warning) * (room <= 0)
