"""The changes to several files as lines of the screen."""

from textual.strip import Strip

from wakeline.core.file_changes import FileDiff
from wakeline.tui.drawing.colours import Palette
from wakeline.tui.drawing.diffs import draw_diff
from wakeline.tui.drawing.moves import moved_files
from wakeline.tui.drawing.text import BLANK, BOLD, draw_text

_MOST_DRAWN_CHARACTERS = 400_000


def draw_diffs(changes: list[FileDiff], width: int, palette: Palette) -> list[Strip]:
    """Draw each file's heading, and its diff for as long as there is room."""
    strips: list[Strip] = []
    room = _MOST_DRAWN_CHARACTERS
    moves = moved_files([change.diff for change in changes])
    for index, change in enumerate(changes):
        strips += draw_text(change.heading, width, BOLD)
        if index in moves:
            remark = f"Its text only moves, between here and {changes[moves[index]].name}."
            strips += [*draw_text(remark, width, palette.secondary), BLANK]
        elif change.diff:
            room -= len(change.diff)
            if room > 0:
                strips += [*draw_diff(change.diff, width, palette), BLANK]
    if room <= 0:
        strips += draw_text("There is too much to draw every diff.", width, palette.warning)
    return strips
