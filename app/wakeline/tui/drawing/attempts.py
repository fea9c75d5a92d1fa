"""A model call and its replays, side by side."""

from collections.abc import Sequence
from itertools import zip_longest
from typing import NamedTuple

from rich.segment import Segment
from rich.style import Style
from textual.strip import Strip

from wakeline.core.costs import cost_text
from wakeline.core.text import count, duration_text, short_count, to_json
from wakeline.host.replays.attempts import Attempt
from wakeline.tui.drawing.code import draw_code
from wakeline.tui.drawing.colours import Palette
from wakeline.tui.drawing.markdown import COPY_CODE, draw_markdown
from wakeline.tui.drawing.text import BLANK, BOLD, PLAIN, action_of, button, draw_text, explained, fit, spread

OPEN_ATTEMPT = "attempt"  # These two actions are followed by the seq of the call's request.
COPY_ATTEMPT = "copy-attempt"
_NARROWEST_COLUMN = 34
_GAP = " │ "
_FORM_TIPS = {
    "original": "The call as it was made",
    "as it was": "The recorded request was sent, with only the model's name changed if it is another",
    "edited": "You edited the request",
    "rebuilt": "The request was made again from the events, in the form that this model takes",
    "rebuilt after a refusal": "The model refused the recorded request, so it was made again from the events",
}


class Coming(NamedTuple):
    """A replay that has no outcome yet, or a place for one."""

    model: str
    status: str
    text: str = ""


def columns_that_fit(width: int) -> int:
    return max((width + len(_GAP)) // (_NARROWEST_COLUMN + len(_GAP)), 2)


def paint_attempts(shown: Sequence[Attempt | Coming], width: int, palette: Palette) -> list[Strip]:
    column_width = max((width - len(_GAP) * (len(shown) - 1)) // len(shown), 8)
    columns = [_draw_column(attempt, column_width, palette) for attempt in shown]
    gap = Strip([Segment(_GAP, palette.faint)])
    rows = []
    for cells in zip_longest(*columns, fillvalue=BLANK):
        first, *others = (cell.adjust_cell_length(column_width, PLAIN) for cell in cells)
        rows.append(Strip.join([first, *(strip for cell in others for strip in (gap, cell))]))
    return rows


def _draw_column(attempt: Attempt | Coming, width: int, palette: Palette) -> list[Strip]:
    rule = Strip([Segment("─" * width, palette.faint)])
    if isinstance(attempt, Coming):
        model = Strip([Segment(fit(attempt.model, width), palette.accent + BOLD)])
        status = draw_text(attempt.status, width, palette.muted)
        return [model, BLANK, BLANK, rule, *status, *draw_text(attempt.text, width)]
    return [*_draw_heading(attempt, width, palette), rule, *_draw_reply(attempt, width, palette)]


def _draw_heading(attempt: Attempt, width: int, palette: Palette) -> list[Strip]:
    call = attempt.call
    usage = attempt.usage
    link = palette.accent + Style(underline=True)
    number = button(f"Call {call.number}", link, f"{OPEN_ATTEMPT} {call.seq}", tip="Open it in the inspector")
    form = explained(f" {attempt.form}", palette.muted, _FORM_TIPS[attempt.form])
    about = "~" if usage.estimated else ""
    tokens = f"  {about}{short_count(usage.input_tokens)} in, {short_count(usage.output_tokens)} out"
    took = f"  {duration_text(call.duration_s)}" if call.duration_s else ""
    figures = [
        explained(cost_text(usage, exact=True) or "free", BOLD, "What this call cost"),
        explained(tokens, palette.muted, f"Tokens sent and written. {usage.cached_tokens:,} came from a cache"),
        explained(took, palette.muted, "The time from sending the request to the end of the reply"),
    ]
    return [
        Strip([Segment(fit(call.model, width), palette.accent + BOLD)]),
        spread([number, form], [button(" copy", palette.muted, f"{COPY_ATTEMPT} {call.seq}")], width),
        Strip(figures if call.was_answered or usage.cost_usd else []),
    ]


def _draw_reply(attempt: Attempt, width: int, palette: Palette) -> list[Strip]:
    blocks = [draw_text(notice, width, palette.warning) for notice in attempt.notices]
    if attempt.reasoning.strip():
        blocks.append(draw_text(f"Reasoning ({count(len(attempt.reasoning.split()), 'word')})", width, palette.muted))
    if attempt.text.strip():
        blocks.append([_without_copy_button(row) for row in draw_markdown(attempt.text, width, palette)])
    for call in attempt.tool_calls:
        title = f"→ {call.name}" if attempt.form == "original" else f"→ {call.name} (not run)"
        arguments = draw_code(to_json(call.arguments, indent=1), "json", width, palette)
        blocks.append([*draw_text(title, width, palette.secondary + BOLD), *arguments])
    if attempt.error:
        blocks.append(draw_text(attempt.error, width, palette.bad))
    return [row for block in blocks for row in (*block, BLANK)][:-1]


def _without_copy_button(row: Strip) -> Strip:
    """Take the button off a block of code. The column has its own."""
    return Strip(
        Segment(" " * segment.cell_length, Style(bgcolor=segment.style.bgcolor))
        if segment.style and action_of(segment.style) == COPY_CODE
        else segment
        for segment in row
    )
