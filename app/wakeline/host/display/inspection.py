"""One model call, laid open: what was sent, where its tokens go, and how it differs from the call before."""

import json
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher, unified_diff
from functools import cached_property

from wakeline.core import events as e
from wakeline.core.codec import encode
from wakeline.core.secrets import Secrets
from wakeline.core.text import count
from wakeline.core.values import Json, Usage
from wakeline.host.display.request_parts import Part, parts_of
from wakeline.ledger.blobs import Blobs
from wakeline.ledger.bodies import rebuild_requests

OUTCOMES = (e.ModelReplied, e.ModelFailed, e.ReplyCut)
_CAUSES = {
    e.ConversationCleared: "the conversation was cleared",
    e.ConversationCompacted: "the conversation was compacted",
    e.ResultsDropped: "old tool results were dropped",
    e.ContentWithheld: "earlier reasoning or images were left out",
    e.Rewound: "the session was rewound",
    e.SettingsChanged: "the settings changed",
    e.ModelPrepared: "the system prompt and tools were made afresh",
    e.NodeStarted: "a node of the flow began",
    e.RecordsLost: "records were lost",
}
_MOST_COMPARED_LINES = 3000  # comparing is quadratic at worst


@dataclass(frozen=True)
class Comparison:
    verdict: str
    appends_only: bool
    lines: list[str]  # a diff, from the first change on


@dataclass(frozen=True)
class ModelCall:
    record: e.Record
    number: int
    requests: list[int]  # the seq of every request in the session
    raw: str | None  # None when damage has lost it
    previous: str | None
    outcome: e.Record | None
    causes: list[str]  # what happened since the call before that could change a request's start
    first_of_thread: bool

    @cached_property
    def body(self) -> Json:
        return dict(json.loads(self.raw)) if self.raw else {}

    @cached_property
    def parts(self) -> list[Part]:
        return parts_of(self.body) if self.raw else []

    @property
    def response(self) -> Json | None:
        return encode(self.outcome) if self.outcome else None

    @property
    def usage(self) -> Usage | None:
        return self.outcome.event.usage if self.outcome and isinstance(self.outcome.event, e.ModelReplied) else None

    def tokens(self) -> tuple[list[tuple[str, int]], list[tuple[str, int]]]:
        """By kind and by part, largest first. Servers give only the total, which is shared out by length."""
        guessed = sum(part.tokens for part in self.parts)
        scale = self.usage.input_tokens / guessed if self.usage and guessed else 1
        kinds: Counter[str] = Counter()
        for part in self.parts:
            kinds[part.kind] += part.tokens
        largest = sorted(((part.title, part.tokens) for part in self.parts), key=lambda pair: -pair[1])
        by_kind, by_part = (
            [(name, round(n * scale)) for name, n in rows if n] for rows in (kinds.most_common(), largest)
        )
        return by_kind, by_part

    def compare(self) -> Comparison:
        if not self.previous or not self.raw:
            first = "This is the first request" + " of its thread" * (self.number > 1)
            why = first if self.first_of_thread else "A request was lost to damage"
            return Comparison(f"{why}, so there is nothing to compare.", True, [])
        before, after = parts_of(json.loads(self.previous)), self.parts
        same = _same_for(before, after)
        lines = list(_diff(before[same:], after[same:]))
        if same == len(before):
            added = count(len(after) - same, "message")
            verdict = f"Only appends {added}, so a cache can serve all that came before."
            return Comparison(verdict if lines else "The same as the request before.", True, lines)
        old, new = before[same], after[same] if same < len(after) else None
        place = f"“{old.title}”"
        if new and new.title == old.title:
            place += f", line {_same_for(old.text.splitlines(), new.text.splitlines()) + 1}"
        kept, whole = sum(part.tokens for part in after[:same]), max(sum(part.tokens for part in after), 1)
        verdict = f"The first change is in {place}, {kept / whole:.0%} of the way in. A cache misses from there."
        if self.causes:
            verdict += f" Since the request before, {' and '.join(self.causes)}."
        return Comparison(verdict, False, lines)


def inspect_call(records: list[e.Record], blobs: Blobs, secrets: Secrets, seq: int | None = None) -> ModelCall | None:
    """The last call of that event's thread that began at or before `seq`. By default the conversation's latest."""
    requests = [record for record in records if isinstance(record.event, e.ModelRequested)]
    number = sum(seq is None or record.seq <= seq for record in requests)
    if not number:
        return None
    thread = next((record.thread for record in records if record.seq == seq), "")
    number = next((at for at in range(number, 0, -1) if requests[at - 1].thread == thread), number)
    this = requests[number - 1]
    own = [record for record in records if record.thread == this.thread]
    earlier = [record for record in requests[:number] if record.thread == this.thread]
    before = earlier[-2] if len(earlier) > 1 else None
    bodies = {record.seq: read() for record, read in rebuild_requests(earlier, blobs) if record in (this, before)}
    # Masked again, for a secret that has become known since.
    texts = {at: secrets.mask(body.decode(errors="replace")) for at, body in bodies.items() if body}
    end = next((record.seq for record in requests[number:] if record.thread == this.thread), float("inf"))
    outcome = next((each for each in own if this.seq < each.seq < end and isinstance(each.event, OUTCOMES)), None)
    between = (each for each in own if before and before.seq < each.seq < this.seq)
    causes = {_CAUSES[type(each.event)]: each.seq for each in between if type(each.event) in _CAUSES}
    return ModelCall(
        this,
        number,
        [record.seq for record in requests],
        texts.get(this.seq),
        texts.get(before.seq) if before else None,
        secrets.mask_all(outcome),
        [f"{cause} (#{at})" for cause, at in causes.items()],
        before is None,
    )


def _same_for(old: Sequence[object], new: Sequence[object]) -> int:
    pairs = enumerate(zip(old, new, strict=False))
    return next((at for at, (was, now) in pairs if was != now), min(len(old), len(new)))


def _diff(before: list[Part], after: list[Part]) -> Iterator[str]:
    # Titles are left out of the matching, since dropping one message renumbers all that follow.
    old_keys, new_keys = ([(part.kind, part.text) for part in parts] for parts in (before, after))
    for verb, old_start, old_end, new_start, new_end in SequenceMatcher(None, old_keys, new_keys).get_opcodes():
        old, new = before[old_start:old_end], after[new_start:new_end]
        if verb == "equal":
            yield f"@@ {count(len(new), 'part')} unchanged"
            continue
        while old and new and old[0].kind == new[0].kind:
            was, now = old.pop(0).text.split("\n"), new[0].text.split("\n")
            yield f"@@ changed: {new.pop(0).title}"
            if max(len(was), len(now)) > _MOST_COMPARED_LINES:
                same = _same_for(was, now)
                yield from [*(f"-{line}" for line in was[same:]), *(f"+{line}" for line in now[same:])]
            else:
                yield from (" …" if line[0] == "@" else line for line in list(unified_diff(was, now, n=2))[3:])
        for sign, word, parts in (("-", "dropped", old), ("+", "added", new)):
            for part in parts:
                yield f"@@ {word}: {part.title}"
                yield from (sign + line for line in part.text.split("\n"))
