"""A file's lines, with the request that led to each beside it."""

from collections.abc import Sequence

from rich.segment import Segment
from textual.strip import Strip

from wakeline.core.file_changes import Author
from wakeline.tui.drawing.code import draw_numbered_code
from wakeline.tui.drawing.colours import Palette
from wakeline.tui.drawing.text import PLAIN, fit

_WIDEST_MARGIN = 36


def draw_blame(
    code: str, language: str, authors: Sequence[Author | None], width: int, palette: Palette
) -> list[list[Strip]]:
    """Return the rows that each line takes. A request is named where the lines of its step begin."""
    margin = min(width // 4, _WIDEST_MARGIN)
    lines = draw_numbered_code(code, language, width - margin, palette)
    previous = None
    for rows, author in zip(lines, authors, strict=True):
        for index, row in enumerate(rows):
            label = ""
            if author:
                label = "│" if author == previous else f"┌ {fit(author.request or author.model, margin - 3)}"
            beside = Strip([Segment(label, palette.secondary)]).adjust_cell_length(margin, PLAIN)
            rows[index] = Strip([*beside, *row])
            previous = author
    return lines
