"""Naming what each stretch of a request came from: a call, an attachment, a skill, a file of instructions."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from wakeline.core import events as e
from wakeline.core.values import ToolCall
from wakeline.host.display.items import name_call
from wakeline.host.display.request_parts import Part

_SHORTEST_TELLING_TEXT = 80  # A shorter text, such as "ok", is known only by the id of its call.
_CALL_ID = re.compile(r"(?:[iI]d: |result of \S+, )([^\s\]]+)\]")
_MCP_TOOL = re.compile(r"mcp__(.+?)__")
_NOTE_OPENING = "[Note from wakeline: "
_SYSTEM_SECTION = re.compile(
    r"^# Instructions from (?P<file>.+)|^# Skills, which use_skill loads(?:\n.+)*\n?", re.MULTILINE
)


@dataclass(frozen=True, slots=True, kw_only=True)
class Stretch:
    """A stretch of one part's text, which begins at the start of a line and goes on until the next stretch."""

    name: str
    part: int  # the part's index
    start: int
    tokens: int
    pieces: int = 1  # Stretches of one name are added up in the first.
    is_named: bool = True  # It goes by its source, and not merely by the title of its part.


class _Source(NamedTuple):
    name: str
    text: str


class _Span(NamedTuple):
    name: str
    start: int
    end: int


class Sources:
    """The texts that a thread's events have put into its conversation. They are found in any provider's format."""

    def __init__(self, records: Sequence[e.Record]) -> None:
        self._call_names: dict[str, str] = {}  # These two go by a call's id, which is ours or the provider's.
        self._results: dict[str, _Source] = {}
        self._by_first_line: defaultdict[str, dict[str, _Source]] = defaultdict(dict)
        calls: dict[str, ToolCall] = {}
        for record in records:
            match record.event:
                case e.ModelReplied(calls=made):
                    calls |= {call.id: call for call in made}
                    self._call_names |= {call_id: _name_of(call) for call in made for call_id in _ids_of(call)}
                case e.CommandTyped(call=call):
                    calls[call.id] = call
                case e.CallFinished(call_id=finished, output=output) if finished in calls:
                    source = self._add(_name_of(calls[finished]), output)
                    self._results |= dict.fromkeys(_ids_of(calls[finished]), source)
                case e.FileShown(file=file, text=text):
                    self._add(f"attachment {file.name}", text)
                case e.NoteAdded(kind=kind, text=text):
                    self._add(f"note: {kind.replace('_', ' ')}", text)
                case e.ConversationCompacted(summary=summary):
                    self._add("the summary of earlier messages", summary)

    def _add(self, name: str, text: str) -> _Source:
        source = _Source(name, text)
        if len(text) >= _SHORTEST_TELLING_TEXT:
            self._by_first_line[text.partition("\n")[0]][text] = source
        return source

    def stretches_of(self, index: int, part: Part) -> list[Stretch]:
        """Divide a part among its sources, and share out its tokens by length."""
        spans = list(self._spans_in(part))
        if len(spans) == 1 and part.kind == "results":  # The rest is only its wrapping.
            spans = [_Span(spans[0].name, 0, len(part.text))]
        rest = f"the rest of {part.title}" if spans else part.title
        stretches = []
        given = 0
        for span in _with_gaps(spans, len(part.text)):
            reached = round(part.tokens * span.end / len(part.text)) if part.text else part.tokens
            name = span.name or rest
            stretches.append(
                Stretch(name=name, part=index, start=span.start, tokens=reached - given, is_named=bool(span.name))
            )
            given = reached
        return stretches

    def _spans_in(self, part: Part) -> Iterator[_Span]:
        text = part.text
        if part.kind == "tools":
            tool = part.title.removeprefix("tool ")
            server = _MCP_TOOL.match(tool)
            yield _Span(f"the tools of MCP server {server[1]}" if server else f"the schema of {tool}", 0, len(text))
        elif part.kind == "system":
            yield from _sections_of(text)
        elif part.kind == "assistant":
            if names := [self._call_names[found] for found in _CALL_ID.findall(text) if found in self._call_names]:
                yield _Span(f"→ {', '.join(names)}", 0, len(text))
        elif part.kind in ("user", "results"):
            yield from self._sources_in(text)

    def _sources_in(self, text: str) -> Iterator[_Span]:
        named = [self._results[found] for found in _CALL_ID.findall(text) if found in self._results]
        start = 0
        while start < len(text):
            source, begins = self._source_at(text, start, named)
            end = text.find("\n", begins + len(source.text) - 1 if source else start) + 1 or len(text)
            if source:
                yield _Span(source.name, start, end)
            if source in named:
                named.remove(source)
            start = end

    def _source_at(self, text: str, start: int, named: list[_Source]) -> tuple[_Source | None, int]:
        """Return the source whose text begins on the line at `start`, and where. Those in `named` come first."""
        line_end = text.find("\n", start)
        line = text[start:line_end] if line_end >= 0 else text[start:]
        if line.startswith(_NOTE_OPENING):
            start += len(_NOTE_OPENING)
            line = line.removeprefix(_NOTE_OPENING)
        for source in named:
            if source.text and text.startswith(source.text, start):
                return source, start
        alike = self._by_first_line.get(line) or self._by_first_line.get(line.removesuffix("]"), {})
        found = [source for source in alike.values() if text.startswith(source.text, start)]
        return max(found, key=lambda source: len(source.text), default=None), start


def _ids_of(call: ToolCall) -> list[str]:
    return [call.id, call.provider_id] if call.provider_id else [call.id]


def _name_of(call: ToolCall) -> str:
    return name_call(call.name, call.arguments)


def _sections_of(system: str) -> Iterator[_Span]:
    headings = list(_SYSTEM_SECTION.finditer(system))
    ends = [heading.start() for heading in headings[1:]] + [len(system)]
    for heading, end in zip(headings, ends, strict=False):
        if heading["file"]:
            yield _Span(f"instructions from {heading['file']}", heading.start(), end)
        else:
            yield _Span("the list of skills", heading.start(), heading.end())


def _with_gaps(spans: list[_Span], length: int) -> Iterator[_Span]:
    """Yield the spans, and nameless ones for what lies between them."""
    reached = 0
    for span in spans:
        if span.start > reached:
            yield _Span("", reached, span.start)
        yield span
        reached = span.end
    if reached < length or not spans:
        yield _Span("", reached, length)


def largest_first(stretches: Sequence[Stretch]) -> list[Stretch]:
    """Add up the stretches that have one name."""
    totals: dict[str, Stretch] = {}
    for stretch in stretches:
        if first := totals.get(stretch.name):
            pieces = first.pieces + 1 if first.is_named else 1
            totals[stretch.name] = replace(first, tokens=first.tokens + stretch.tokens, pieces=pieces)
        else:
            totals[stretch.name] = stretch
    return sorted((total for total in totals.values() if total.tokens), key=lambda total: -total.tokens)
