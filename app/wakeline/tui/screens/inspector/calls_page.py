"""The Calls page: a table of every model call in the session."""

from typing import NamedTuple

from rich.segment import Segment
from textual.strip import Strip

from wakeline.core.costs import cost_text
from wakeline.core.text import for_terminal, short_count
from wakeline.core.values import Usage
from wakeline.host.display.call_list import ListedCall
from wakeline.host.display.event_summaries import thread_name
from wakeline.host.display.inspection import ModelCall
from wakeline.host.display.reports import local_time, usage_line
from wakeline.tui.drawing.colours import Palette
from wakeline.tui.drawing.text import BLANK, BOLD, PLAIN, clickable, draw_text, explained, fit

OPEN_CALL = "call"  # This action is followed by the seq of the call's request.


class _Column(NamedTuple):
    title: str
    width: int
    tip: str


_FIGURES = (
    _Column("In", 7, "Tokens sent, the cached ones included"),
    _Column("Cached", 10, "The share of them that came from the provider's cache"),
    _Column("Out", 7, "Tokens in the reply, its reasoning included"),
    _Column("Cost", 9, "What the call cost. A question mark is for a price that is not known"),
    _Column("First", 7, "The time from sending the request to the first token of the reply"),
    _Column("Took", 7, "The time from sending the request to the end of the reply"),
)
_NUMBER_COLUMNS = 6
_LEAD_COLUMNS = 15  # These hold the number and the time.
_MOST_MODEL_COLUMNS = 44


def calls_text(call: ModelCall) -> str:
    rows = [["Call", "Time", "Model", *(column.title for column in _FIGURES)]]
    rows += [[str(each.number), _time_of(each), model_of(each), *_figures_of(each)] for each in call.calls]
    return "\n".join("\t".join(row) for row in rows)


def paint_column_titles(width: int, palette: Palette) -> list[Strip]:
    lead = Segment("Call  Time     Model".ljust(_LEAD_COLUMNS + _model_columns(width)), palette.muted)
    titles = [explained(column.title.rjust(column.width), palette.muted, column.tip) for column in _FIGURES]
    return [Strip([lead, *titles])]


def paint_calls(call: ModelCall, width: int, palette: Palette) -> list[Strip]:
    """Draw a row for each call, and their total. If this call missed the cache, the reason follows its row."""
    strips = [_draw_row(each, width, palette, is_current=each.number == call.number) for each in call.calls]
    if miss := call.explain_miss():
        strips[call.number : call.number] = draw_text(miss, width, palette.warning, indent=" " * _NUMBER_COLUMNS)
    total = sum((each.usage for each in call.calls), Usage())
    return [*strips, BLANK, *draw_text(f"In all: {usage_line(total)}", width, BOLD)]


def _model_columns(width: int) -> int:
    return max(min(width - _LEAD_COLUMNS - sum(column.width for column in _FIGURES), _MOST_MODEL_COLUMNS), 4)


def _draw_row(call: ListedCall, width: int, palette: Palette, *, is_current: bool) -> Strip:
    model_columns = _model_columns(width)
    name = for_terminal(model_of(call))
    if len(name) > model_columns:  # The provider's name tells the least.
        name = name.replace(f"{call.model.rpartition('/')[0]}/", "", 1)
    segments = [
        Segment("▌" if is_current else " ", palette.accent),
        Segment(f"{call.number:<4} {_time_of(call)} ", palette.muted),
        *Strip([Segment(fit(name, model_columns), PLAIN)]).adjust_cell_length(model_columns, PLAIN),
    ]
    for column, figure in zip(_FIGURES, _figures_of(call), strict=True):
        style = PLAIN if call.was_answered else palette.bad
        if column.title == "Cached" and call.missed_tokens:
            style = palette.warning + BOLD
        segments.append(Segment(figure.rjust(column.width), style))
    background = palette.cursor if is_current else PLAIN
    return Strip(segments).apply_style(background + clickable(f"{OPEN_CALL} {call.seq}"))


def model_of(call: ListedCall) -> str:
    thread = call.thread
    return f"[{thread_name(thread)}] {call.model}" if thread else call.model


def _time_of(call: ListedCall) -> str:
    return local_time(call.time, "%H:%M:%S")


def _figures_of(call: ListedCall) -> list[str]:
    usage = call.usage
    cost = "?" if usage.unpriced else cost_text(usage, exact=True)
    took = _seconds(call.duration_s)
    if not call.was_answered:
        return ["", call.ending, "", cost, "", took]
    about = "~" if usage.estimated else ""
    cached = "" if usage.estimated else f"{usage.cached_tokens / max(usage.input_tokens, 1):.0%}"
    return [
        about + short_count(usage.input_tokens),
        f"miss {cached}" if call.missed_tokens else cached,
        about + short_count(usage.output_tokens),
        cost,
        _seconds(call.first_token_s),
        took,
    ]


def _seconds(seconds: float | None) -> str:
    if seconds is None:
        return ""
    return f"{seconds:.1f} s" if seconds < 100 else f"{seconds:.0f} s"
