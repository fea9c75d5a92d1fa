"""The Tokens page: where a request's tokens go, by kind and by source."""

from rich.segment import Segment
from rich.style import Style
from textual.strip import Strip

from wakeline.host.display.inspection import ModelCall
from wakeline.host.display.reports import usage_line
from wakeline.host.display.token_sources import Stretch, largest_first
from wakeline.tui.drawing.colours import Palette
from wakeline.tui.drawing.text import BLANK, BOLD, PLAIN, button, draw_text, fit

SHOW_TEXT = "text"  # This action is followed by a part's index and a place in its text.
_FIGURE_COLUMNS = 17
_MOST_NAME_COLUMNS = 60
_MOST_BAR_COLUMNS = 50
_KIND_NAMES = {"tools": "tool schemas", "results": "tool results", "system": "system prompt"}
_LINK = Style(underline=True)


def tokens_text(call: ModelCall) -> str:
    by_kind, by_source = call.tokens()
    return "\n".join(f"{tokens:>8,}  {name}" for name, tokens in by_kind + by_source)


def paint_tokens(call: ModelCall, width: int, palette: Palette) -> list[Strip]:
    by_kind = call.tokens().by_kind
    total = max(sum(tokens for _, tokens in by_kind), 1)
    name_columns = min((width - _FIGURE_COLUMNS) * 2 // 3, _MOST_NAME_COLUMNS)
    bar_columns = max(min(width - _FIGURE_COLUMNS - name_columns, _MOST_BAR_COLUMNS), 0)

    def draw_row(label: list[Segment], tokens: int) -> Strip:
        figures = Segment(f"{tokens:>9,} {tokens / total:>5.0%}  ", PLAIN)
        filled = round(bar_columns * tokens / total)
        bar = [Segment("━" * filled, palette.accent), Segment("─" * (bar_columns - filled), palette.faint)]
        return Strip([*Strip(label).adjust_cell_length(name_columns, PLAIN), figures, *bar])

    def link_to(source: Stretch) -> list[Segment]:
        times = Segment(f" ({source.pieces})" if source.pieces > 1 else "", palette.muted)
        action = f"{SHOW_TEXT} {source.part} {source.start}"
        return [button(fit(source.name, name_columns - times.cell_length), _LINK, action, tip="Show its text"), times]

    strips = []
    if call.usage:
        strips += draw_text(usage_line(call.usage), width, BOLD)
    if call.usage and not call.usage.estimated:
        strips += draw_text("The total is the server's. It is shared out by length.", width, palette.muted)
    else:
        strips += draw_text("The server gave no count, so these are estimates.", width, palette.muted)
    if miss := call.explain_miss():
        strips += draw_text(miss, width, palette.warning)
    strips.append(BLANK)
    strips += [draw_row([Segment(_KIND_NAMES.get(kind, kind), PLAIN)], tokens) for kind, tokens in by_kind]
    strips += [BLANK, *draw_text("By source, largest first", width, BOLD)]
    strips += [draw_row(link_to(source), source.tokens) for source in largest_first(call.stretches)]
    return strips
