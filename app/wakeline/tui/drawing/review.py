"""A changed file as lines of the screen, with its buttons and the user's comments."""

from collections.abc import Sequence

from rich.segment import Segment
from textual.strip import Strip

from wakeline.core.file_changes import ChangedFile, Hunk
from wakeline.host.changes.comments import Comment, rows_of
from wakeline.tui.drawing.colours import Palette
from wakeline.tui.drawing.diffs import draw_each_change
from wakeline.tui.drawing.text import BOLD, PLAIN, button, draw_text, fit, spread
from wakeline.tui.drawing.wrapping import wrap

_MARKS = {"created": "A", "changed": "M", "deleted": "D", "renamed": "R"}


def draw_review(
    file: ChangedFile, comments: Sequence[Comment], width: int, palette: Palette, *, can_take_back: bool
) -> list[list[Strip]]:
    """Return the rows of the file's heading, and then those of each of its diff's lines."""
    buttons = [*_button("o", "Open", palette), *(_button("X", "Take back file", palette) if can_take_back else ())]
    first, *rest = wrap(file.heading, max(width - Strip(buttons).cell_length - 1, 8))
    heading = [spread([Segment(first, BOLD)], buttons, width), *(Strip([Segment(row, BOLD)]) for row in rest)]
    lines = draw_each_change(file.lines, width, palette, language=file.name) if file.hunks else []
    row = 0
    for hunk in file.hunks:
        lines[row] = _draw_hunk_heading(hunk, len(file.hunks), width, palette, can_take_back=can_take_back)
        row += len(hunk.lines)
    for comment in comments:
        rows = rows_of(comment, file)
        (lines[rows[-1]] if rows else heading).extend(_draw_comment(comment, width, palette))
    return [heading, *lines]


def _button(key: str, label: str, palette: Palette) -> list[Segment]:
    return [
        Segment(" ", PLAIN),
        button(f" {key}", palette.raised + palette.accent + BOLD, key),
        button(f" {label} ", palette.raised, key),
    ]


def _draw_hunk_heading(hunk: Hunk, total: int, width: int, palette: Palette, *, can_take_back: bool) -> list[Strip]:
    label = [Segment(f"Hunk {hunk.number or 1} of {total} ", palette.muted), Segment("─" * width, palette.faint)]
    rows = [spread(label, _button("x", "Take back hunk", palette) if can_take_back else [], width)]
    if hunk.caution:
        rows += draw_text(f"This may not be the agent's alone: {hunk.caution}.", width, palette.warning)
    return rows


def _draw_comment(comment: Comment, width: int, palette: Palette) -> list[Strip]:
    bar = button("▎ ", palette.raised + palette.secondary, "m")
    rows = wrap(comment.text, width - 3)
    return [Strip([bar, button(row, palette.raised, "m")]).extend_cell_length(width, palette.raised) for row in rows]


def draw_file_row(file: ChangedFile, width: int, palette: Palette) -> Strip:
    """Draw a file's line in a list: what happened to it, its name, and its counts."""
    styles = {"created": palette.good, "deleted": palette.bad}
    mark = Segment(f"{_MARKS[file.verb]} ", styles.get(file.verb, palette.warning))
    counts = []
    if file.added:
        counts.append(Segment(f" +{file.added}", palette.good))
    if file.removed:
        counts.append(Segment(f" -{file.removed}", palette.bad))
    room = max(width - 2 - Strip(counts).cell_length, 4)
    name = f"{file.old_name} → {file.name}" if file.old_name else file.name
    if len(name) > room:  # The end of a path says the most.
        name = f"…{name[1 - room :]}"
    return spread([mark, Segment(fit(name, room), PLAIN)], counts, width)
