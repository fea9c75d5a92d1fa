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
from wakeline.tui.drawing.text import BLANK, BOLD, PLAIN, Painter, fit, lines

_LARGEST_PARTS = 15
_KIND_NAMES = {"tools": "tool schemas", "results": "tool results", "system": "system prompt"}


@dataclass(frozen=True)
class Page:
    text: Callable[[], str]
    paint: Painter | None = None  # without one, it is `data` as a tree
    data: Any = None
    ending: str = "txt"


def _tree(data: Any) -> Page:
    return Page(lambda: to_json(data, indent=2), data=data, ending="json")


def event_pages(record: e.Record) -> dict[str, Page]:
    pages = {"Event": _tree(encode(record))}
    event = record.event
    diff = (
        event.preview
        if isinstance(event, e.ApprovalRequested) and event.effect == "edit"
        else getattr(event, "diff", "")
    )
    if diff:
        pages["Diff"] = Page(lambda: diff, partial(draw_diff, diff), ending="diff")
    return pages


def call_pages(call: ModelCall) -> dict[str, Page]:
    if call.raw is None:
        lost = "This request cannot be rebuilt, because a record or a blob that it needs was lost."
        return {"Text": Page(lambda: lost, lambda width, _: lines(lost, width)), "Response": _tree(call.response)}
    raw, parts, compare = call.raw, [*call.parts[1:], *_reply(call), call.parts[0]], cache(call.compare)
    parts.sort(key=lambda part: {"tools": 1, "parameters": 2}.get(part.kind, 0))  # the conversation first

    def paint_diff(width: int, palette: Palette) -> list[Strip]:
        verdict = lines(compare().verdict, width, palette.good if compare().appends_only else palette.warning)
        return [*verdict, BLANK, *draw_changes(compare().lines, width, palette)]

    def paint_raw(width: int, palette: Palette) -> list[Strip]:
        heads = f"POST {call.record.event.url}", "The response, put together from its stream"  # type: ignore[attr-defined]
        response = draw_code(to_json(call.response), "json", width, palette)
        return [
            *lines(heads[0], width, BOLD),
            *lines(raw, width, words=False),
            BLANK,
            *lines(heads[1], width, BOLD),
            *response,
        ]

    def tokens_text() -> str:
        return "\n".join(f"{tokens:>8,}  {name}" for rows in call.tokens() for name, tokens in rows)

    return {
        "Text": Page(
            lambda: "\n\n".join(f"## {part.title}\n{part.text}" for part in parts), partial(_paint_parts, parts)
        ),
        "Request": _tree(call.body),
        "Response": _tree(call.response),
        "Raw": Page(lambda: raw, paint_raw, ending="json"),
        "Tokens": Page(tokens_text, partial(_paint_tokens, call)),
        "Diff": Page(lambda: "\n".join([compare().verdict, *compare().lines]), paint_diff, ending="diff"),
    }


def _reply(call: ModelCall) -> list[Part]:
    match call.outcome.event if call.outcome else None:
        case e.ModelReplied() as reply:
            calls = (f"→ {each.name} {to_json(each.arguments)}" for each in reply.calls)
            text = "\n".join(filter(None, [reply.reasoning and f"[reasoning: {reply.reasoning}]", reply.text, *calls]))
            return [Part("reply", "the reply", text, reply.usage.output_tokens)]
        case e.ReplyCut(text=text):
            return [Part("reply", "the reply, cut off", text, len(text) // 4)]
        case e.ModelFailed(error=error):
            return [Part("reply", "the failure", error, 0)]
    return []


def _paint_parts(parts: list[Part], width: int, palette: Palette) -> list[Strip]:
    colours = {"user": palette.second, "results": palette.good, "assistant": palette.accent, "reply": palette.accent}
    strips: list[Strip] = []
    for part in parts:
        title, size = f"{fit(part.title, width - 20)} ", f" ~{short_count(part.tokens)} tokens" * bool(part.tokens)
        head = Segment(title, BOLD + colours.get(part.kind, palette.warning))
        rule = Segment("─" * (width - head.cell_length - len(size)), palette.faint)
        strips += [Strip([head, rule, Segment(size, palette.muted)]), *lines(part.text, width), BLANK]
    return strips


def _paint_tokens(call: ModelCall, width: int, palette: Palette) -> list[Strip]:
    by_kind, by_part = call.tokens()
    total, bar = max(sum(tokens for _, tokens in by_kind), 1), max(min(width - 42, 50), 0)

    def row(name: str, tokens: int) -> Strip:
        full = round(bar * tokens / total)
        label = Strip([Segment(fit(_KIND_NAMES.get(name, name), 24), PLAIN)]).adjust_cell_length(24, PLAIN)
        figures = Segment(f"{tokens:>9,} {tokens / total:>5.0%}  ", PLAIN)
        return Strip([*label, figures, Segment("━" * full, palette.accent), Segment("─" * (bar - full), palette.faint)])

    counted = call.usage and not call.usage.estimated
    basis = (
        "The total is the server's. It is shared out by length." if counted else "Estimated at four characters a token."
    )
    return [
        *(lines(usage_line(call.usage), width, BOLD) if call.usage else []),
        *lines(basis, width, palette.muted),
        BLANK,
        *(row(*each) for each in by_kind),
        BLANK,
        *lines("The largest parts", width, BOLD),
        *(row(*each) for each in by_part[:_LARGEST_PARTS]),
    ]
