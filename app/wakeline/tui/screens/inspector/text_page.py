"""The Text page: a request's parts and the reply, one below the other."""

from bisect import bisect_right
from collections import defaultdict
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

from rich.segment import Segment
from rich.style import Style
from textual.strip import Strip

from wakeline.core import events as e
from wakeline.core.text import to_json
from wakeline.core.tokens import TYPICAL_BYTES
from wakeline.host.display.inspection import ModelCall
from wakeline.host.display.request_parts import Part
from wakeline.host.display.token_sources import Stretch
from wakeline.tui.drawing.colours import Palette
from wakeline.tui.drawing.text import BLANK, BOLD, draw_text, fit

_LATE_KINDS = {"tools": 1, "parameters": 2}  # These parts are shown after the conversation, in this order.
_SUMMARY_CHARACTERS = 200


class Spot(NamedTuple):
    """A place in the page: a part's index in the request, and a character of its text. The reply is the last part."""

    part: int
    start: int = 0


@dataclass(frozen=True, slots=True, kw_only=True)
class Section:
    index: int
    part: Part
    starts: list[int]  # Its text is divided here, among its sources.
    summary: str  # This names its sources, or is the start of its text.
    is_new: bool


def colour_of(part: Part, palette: Palette) -> Style:
    colours = {"user": palette.secondary, "results": palette.good, "assistant": palette.accent, "reply": palette.accent}
    return colours.get(part.kind, palette.warning)


class TextPage:
    def __init__(self, call: ModelCall) -> None:
        stretches: defaultdict[int, list[Stretch]] = defaultdict(list)
        for stretch in call.stretches:
            stretches[stretch.part].append(stretch)
        first_new = call.first_new_part if call.base_raw else len(call.parts)
        sections = [
            Section(
                index=index,
                part=part,
                starts=[stretch.start for stretch in stretches[index]] or [0],
                summary=_summary_of(part, stretches[index]),
                is_new=first_new <= index < len(call.parts),
            )
            for index, part in enumerate([*call.parts, *_reply_parts(call)])
        ]
        self.sections = sorted(sections, key=lambda section: _LATE_KINDS.get(section.part.kind, 0))
        self.what_is_new = Spot(first_new if first_new < len(call.parts) else self.sections[0].index)
        self.reply = Spot(len(sections) - 1)
        self._rows: dict[int, dict[Spot, int]] = {}  # For each width that has been drawn, this has the spots' rows.

    def text(self) -> str:
        return "\n\n".join(f"## {section.part.title}\n{section.part.text}" for section in self.sections)

    def row_of(self, spot: Spot, width: int) -> int | None:
        return self._rows.get(width, {}).get(spot)

    def sections_in(self, rows: range, width: int) -> range:
        """Return the places in `sections` of those that show in these rows."""

        def top_of(section: Section) -> int:
            return self.row_of(Spot(section.index), width) or 0

        first = bisect_right(self.sections, rows.start, key=top_of) - 1
        return range(max(first, 0), bisect_right(self.sections, rows.stop - 1, key=top_of))

    def paint(self, width: int, palette: Palette) -> list[Strip]:
        strips: list[Strip] = []
        rows = {}
        for section in self.sections:
            rows[Spot(section.index)] = len(strips)
            strips.append(_draw_heading(section, width, palette))
            text = f"{section.part.text}\n"
            starts = [start for start in section.starts if start < len(text)]
            for start, end in pairwise([*starts, len(text)]):
                rows.setdefault(Spot(section.index, start), len(strips))
                strips += draw_text(text[start:end].removesuffix("\n"), width)
            strips.append(BLANK)
        self._rows[width] = rows
        return strips


def _draw_heading(section: Section, width: int, palette: Palette) -> Strip:
    part = section.part
    head = Segment(f"{fit(part.title, width - 26)} ", BOLD + colour_of(part, palette))
    new = Segment("new " if section.is_new else "", palette.muted)
    size = Segment(f" ~{part.tokens:,} tokens" if part.tokens else "", palette.muted)
    rule = Segment("─" * (width - head.cell_length - new.cell_length - size.cell_length), palette.faint)
    return Strip([head, new, rule, size])


def _summary_of(part: Part, stretches: list[Stretch]) -> str:
    if part.kind in ("system", *_LATE_KINDS):
        return ""
    names = dict.fromkeys(stretch.name for stretch in stretches if stretch.is_named)
    return ", ".join(names) or part.text[:_SUMMARY_CHARACTERS]


def _reply_parts(call: ModelCall) -> list[Part]:
    if not call.outcome:
        return []
    match call.outcome.event:
        case e.ModelReplied() as reply:
            return [Part(kind="reply", title="the reply", text=_reply_text(reply), tokens=reply.usage.output_tokens)]
        case e.ReplyCut(text=text):
            return [Part(kind="reply", title="the reply, cut off", text=text, tokens=len(text) // TYPICAL_BYTES)]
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
