"""The inspector's pages. Each can be drawn, and copied as text."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

from rich.segment import Segment
from rich.style import Style
from textual.strip import Strip

from wakeline.core import events as e
from wakeline.core.codec import encode
from wakeline.core.text import to_json
from wakeline.host.display.inspection import ModelCall
from wakeline.tui.drawing.code import draw_code
from wakeline.tui.drawing.colours import Palette
from wakeline.tui.drawing.diffs import draw_changes, draw_diff
from wakeline.tui.drawing.text import BLANK, BOLD, Painter, button, draw_text
from wakeline.tui.screens.inspector.calls_page import calls_text, paint_calls, paint_column_titles
from wakeline.tui.screens.inspector.text_page import TextPage
from wakeline.tui.screens.inspector.tokens_page import paint_tokens, tokens_text

CHOOSE_BASE = "compare"


@dataclass(frozen=True)
class Page:
    text: Callable[[], str]
    paint: Painter | None = None  # Without a painter, the page shows `data` as a tree.
    data: Any = None
    ending: str = "txt"  # The page is saved in a file with this ending.
    heading: Painter | None = None  # What this draws does not scroll.
    outlined: TextPage | None = None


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
    calls_page = Page(partial(calls_text, call), partial(paint_calls, call), ending="tsv", heading=paint_column_titles)
    if call.raw is None:
        lost = "This request cannot be rebuilt, because a record or a blob that it needs was lost."
        lost_page = Page(lambda: lost, lambda width, _: draw_text(lost, width))
        return {"Text": lost_page, "Response": _tree_page(call.response), "Calls": calls_page}
    text_page = TextPage(call)
    return {
        "Text": Page(text_page.text, text_page.paint, outlined=text_page),
        "Request": _tree_page(call.body),
        "Response": _tree_page(call.response),
        "Raw": _raw_page(call, call.raw),
        "Tokens": Page(partial(tokens_text, call), partial(paint_tokens, call)),
        "Diff": diff_page(call),
        "Calls": calls_page,
    }


def _raw_page(call: ModelCall, raw: str) -> Page:
    def paint(width: int, palette: Palette) -> list[Strip]:
        return [
            *draw_text(f"POST {call.request.url}", width, BOLD),
            *draw_text(raw, width, is_code=True),
            BLANK,
            *draw_text("The response, put together from its stream", width, BOLD),
            *draw_code(to_json(call.response), "json", width, palette),
        ]

    return Page(lambda: raw, paint, ending="json")


def diff_page(call: ModelCall) -> Page:
    compare = cache(call.compare)  # Comparing is slow, so it waits until the page is wanted.

    def paint_heading(width: int, palette: Palette) -> list[Strip]:
        pair = Segment(f"From call {call.base.number} to call {call.number}  " if call.base else "", BOLD)
        choose = button("w Compare with another call", palette.accent + Style(underline=True), CHOOSE_BASE)
        return [Strip([pair, choose])]

    def paint(width: int, palette: Palette) -> list[Strip]:
        comparison = compare()
        verdict = draw_text(comparison.verdict, width, palette.good if comparison.appends_only else palette.warning)
        return [*verdict, BLANK, *draw_changes(comparison.lines, width, palette)]

    heading = paint_heading if len(call.calls) > 1 else None
    return Page(lambda: "\n".join([compare().verdict, *compare().lines]), paint, ending="diff", heading=heading)
