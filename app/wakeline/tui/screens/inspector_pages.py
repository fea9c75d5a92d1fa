"""The inspector's pages. Each can be drawn, and copied as text."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

from rich.segment import Segment
from textual.strip import Strip

from wakeline.core import events as e
from wakeline.core.codec import encode
from wakeline.core.text import short_count, to_json
from wakeline.host.display.inspection import ModelCall
from wakeline.host.display.reports import usage_line
from wakeline.host.display.request_parts import Part
from wakeline.tui.drawing.code import draw_code
from wakeline.tui.drawing.colours import Palette
from wakeline.tui.drawing.diffs import draw_changes, draw_diff
from wakeline.tui.drawing.text import BLANK, BOLD, PLAIN, Painter, draw_text, fit

_LARGEST_PARTS = 15
_NAME_COLUMNS = 24
_CHARACTERS_A_TOKEN = 4
_LATE_KINDS = {"tools": 1, "parameters": 2}  # These parts are shown after the conversation, in this order.
_KIND_NAMES = {"tools": "tool schemas", "results": "tool results", "system": "system prompt"}


@dataclass(frozen=True)
class Page:
    text: Callable[[], str]
    paint: Painter | None = None  # Without a painter, the page shows `data` as a tree.
    data: Any = None
    ending: str = "txt"  # The page is saved in a file with this ending.


def _tree_page(data: Any) -> Page:
    return Page(lambda: to_json(data, indent=2), data=data, ending="json")


def event_pages(record: e.Record) -> dict[str, Page]:
    pages = {"Event": _tree_page(encode(record))}
    if diff := _diff_in(record.event):
        pages["Diff"] = Page(lambda: diff, partial(draw_diff, diff), ending="diff")
    return pages


def _diff_in(event: e.Event) -> str:
    match event:
        case e.ApprovalRequested(effect="edit"):
            return event.preview
        case e.CallFinished():
            return event.diff
    return ""


def call_pages(call: ModelCall) -> dict[str, Page]:
    if call.raw is None:
        lost = "This request cannot be rebuilt, because a record or a blob that it needs was lost."
        lost_page = Page(lambda: lost, lambda width, _: draw_text(lost, width))
        return {"Text": lost_page, "Response": _tree_page(call.response)}
    return {
        "Text": _text_page(call),
        "Request": _tree_page(call.body),
        "Response": _tree_page(call.response),
        "Raw": _raw_page(call, call.raw),
        "Tokens": Page(partial(_tokens_text, call), partial(_paint_tokens, call)),
        "Diff": _diff_page(call),
    }


def _text_page(call: ModelCall) -> Page:
    first, *others = call.parts
    parts = [*others, *_reply_parts(call), first]
    parts.sort(key=lambda part: _LATE_KINDS.get(part.kind, 0))
    return Page(lambda: "\n\n".join(f"## {part.title}\n{part.text}" for part in parts), partial(_paint_parts, parts))


def _raw_page(call: ModelCall, raw: str) -> Page:
    request = call.record.event
    assert isinstance(request, e.ModelRequested)

    def paint(width: int, palette: Palette) -> list[Strip]:
        return [
            *draw_text(f"POST {request.url}", width, BOLD),
            *draw_text(raw, width, is_code=True),
            BLANK,
            *draw_text("The response, put together from its stream", width, BOLD),
            *draw_code(to_json(call.response), "json", width, palette),
        ]

    return Page(lambda: raw, paint, ending="json")


def _diff_page(call: ModelCall) -> Page:
    compare = cache(call.compare)  # Comparing is slow, so it waits until the page is wanted.

    def paint(width: int, palette: Palette) -> list[Strip]:
        comparison = compare()
        verdict = draw_text(comparison.verdict, width, palette.good if comparison.appends_only else palette.warning)
        return [*verdict, BLANK, *draw_changes(comparison.lines, width, palette)]

    return Page(lambda: "\n".join([compare().verdict, *compare().lines]), paint, ending="diff")


def _tokens_text(call: ModelCall) -> str:
    by_kind, by_part = call.tokens()
    return "\n".join(f"{tokens:>8,}  {name}" for name, tokens in by_kind + by_part)


def _reply_parts(call: ModelCall) -> list[Part]:
    if not call.outcome:
        return []
    match call.outcome.event:
        case e.ModelReplied() as reply:
            return [Part(kind="reply", title="the reply", text=_reply_text(reply), tokens=reply.usage.output_tokens)]
        case e.ReplyCut(text=text):
            return [Part(kind="reply", title="the reply, cut off", text=text, tokens=len(text) // _CHARACTERS_A_TOKEN)]
        case e.ModelFailed(error=error):
            return [Part(kind="reply", title="the failure", text=error, tokens=0)]
    return []


def _reply_text(reply: e.ModelReplied) -> str:
    lines = []
    if reply.reasoning:
        lines.append(f"[reasoning: {reply.reasoning}]")
    if reply.text:
        lines.append(reply.text)
    lines += [f"→ {call.name} {to_json(call.arguments)}" for call in reply.calls]
    return "\n".join(lines)


def _paint_parts(parts: list[Part], width: int, palette: Palette) -> list[Strip]:
    colours = {"user": palette.secondary, "results": palette.good, "assistant": palette.accent, "reply": palette.accent}
    strips: list[Strip] = []
    for part in parts:
        title = f"{fit(part.title, width - 20)} "
        size = f" ~{short_count(part.tokens)} tokens" if part.tokens else ""
        head = Segment(title, BOLD + colours.get(part.kind, palette.warning))
        rule = Segment("─" * (width - head.cell_length - len(size)), palette.faint)
        strips += [Strip([head, rule, Segment(size, palette.muted)]), *draw_text(part.text, width), BLANK]
    return strips


def _paint_tokens(call: ModelCall, width: int, palette: Palette) -> list[Strip]:
    by_kind, by_part = call.tokens()
    total = max(sum(tokens for _, tokens in by_kind), 1)
    bar_columns = max(min(width - 42, 50), 0)

    def draw_row(name: str, tokens: int) -> Strip:
        label = Strip([Segment(fit(_KIND_NAMES.get(name, name), _NAME_COLUMNS), PLAIN)])
        figures = Segment(f"{tokens:>9,} {tokens / total:>5.0%}  ", PLAIN)
        filled = round(bar_columns * tokens / total)
        bar = [Segment("━" * filled, palette.accent), Segment("─" * (bar_columns - filled), palette.faint)]
        return Strip([*label.adjust_cell_length(_NAME_COLUMNS, PLAIN), figures, *bar])

    strips = []
    if call.usage:
        strips += draw_text(usage_line(call.usage), width, BOLD)
    if call.usage and not call.usage.estimated:
        strips += draw_text("The total is the server's. It is shared out by length.", width, palette.muted)
    else:
        strips += draw_text("Estimated at four characters a token.", width, palette.muted)
    strips.append(BLANK)
    strips += [draw_row(name, tokens) for name, tokens in by_kind]
    strips += [BLANK, *draw_text("The largest parts", width, BOLD)]
    strips += [draw_row(name, tokens) for name, tokens in by_part[:_LARGEST_PARTS]]
    return strips
