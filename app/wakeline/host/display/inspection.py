"""One model call in detail: what was sent, where its tokens go, and how it differs from another."""

import json
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

from wakeline.core import events as e
from wakeline.core.codec import encode
from wakeline.core.secrets import Secrets
from wakeline.core.text import count, duration_text
from wakeline.core.values import Json, Usage
from wakeline.host.display.call_list import (
    ListedCall,
    list_calls,
    models_that_report_caching,
    seconds_between,
    shortfall,
)
from wakeline.host.display.request_diffs import Comparison, count_shared, describe_first_change, diff_lines
from wakeline.host.display.request_parts import Part, parts_of
from wakeline.host.display.token_sources import Sources, Stretch, largest_first
from wakeline.ledger.blobs import Blobs
from wakeline.ledger.bodies import rebuild_requests

_USUAL_CACHE_LIFE_S = 300


class TokenShares(NamedTuple):
    """Where a request's input tokens go. Each list has names and numbers of tokens, largest first."""

    by_kind: list[tuple[str, int]]
    by_source: list[tuple[str, int]]


@dataclass(frozen=True, kw_only=True)
class ModelCall:
    """All of its text has been masked again, since a secret may have become known after it was stored."""

    listed: ListedCall
    calls: list[ListedCall]  # every call in the session
    record: e.Record
    outcome: e.Record | None
    raw: str | None  # The request's body, or None if damage has lost it.
    body: Json
    parts: list[Part]
    stretches: list[Stretch]
    base: ListedCall | None  # It is compared with this call, which is the one that it follows unless another was named.
    base_raw: str | None

    @property
    def request(self) -> e.ModelRequested:
        assert isinstance(self.record.event, e.ModelRequested)
        return self.record.event

    @property
    def number(self) -> int:
        return self.listed.number

    @property
    def requests(self) -> list[int]:
        """The seq of every request in the session."""
        return [call.seq for call in self.calls]

    @property
    def response(self) -> Json | None:
        return encode(self.outcome) if self.outcome else None

    @property
    def usage(self) -> Usage | None:
        return self.listed.usage if self.listed.was_answered else None

    @cached_property
    def _base_parts(self) -> list[Part]:
        return parts_of(json.loads(self.base_raw)) if self.base_raw else []

    @cached_property
    def first_new_part(self) -> int:
        """The index of the first part that the other request did not have as it is."""
        return count_shared(self._base_parts, self.parts)

    def tokens(self) -> TokenShares:
        by_kind: Counter[str] = Counter()
        for part in self.parts:
            by_kind[part.kind] += part.tokens
        return TokenShares(
            by_kind=[(kind, tokens) for kind, tokens in by_kind.most_common() if tokens],
            by_source=[(source.name, source.tokens) for source in largest_first(self.stretches)],
        )

    def compare(self) -> Comparison:
        if not self.base or not self.base_raw or not self.raw:
            return Comparison(f"{self._why_alone()}, so there is nothing to compare.", appends_only=True, lines=[])
        follows_base = self.base.number == self.listed.follows
        lines = diff_lines(self._base_parts, self.parts)
        if change := describe_first_change(self._base_parts, self.parts):
            verdict = f"{change} A cache misses from there.{self._causes_text}" if follows_base else change
            return Comparison(verdict, appends_only=False, lines=lines)
        if not lines:
            return Comparison(f"The same as call {self.base.number}.", appends_only=True, lines=[])
        verdict = f"Only appends {count(len(self.parts) - self.first_new_part, 'message')}"
        verdict += ", so a cache can serve all that came before." if follows_base else "."
        return Comparison(verdict, appends_only=True, lines=lines)

    def _why_alone(self) -> str:
        if self.base:
            return "A request was lost to damage"
        return "This is the first request of its thread" if self.number > 1 else "This is the first request"

    @property
    def _causes_text(self) -> str:
        causes = self.listed.causes
        return f" Since call {self.listed.follows}, {' and '.join(causes)}." if causes else ""

    def explain_miss(self) -> str:
        """Say why the call missed the cache, or return "" if it did not, or is compared with another call."""
        if not self.listed.missed_tokens or not self.base or self.base.number != self.listed.follows:
            return ""
        return f"About {self.listed.missed_tokens:,} tokens missed the cache. {self._why_missed(self.base)}"

    def _why_missed(self, before: ListedCall) -> str:
        model = self.listed.model
        if before.model != model:
            return f"Call {before.number} went to {before.model}, and each model has a cache of its own."
        if not self.raw or not self.base_raw:
            return "A request was lost to damage, so the cause is unknown."
        sent = f"call {before.number} had sent, {duration_text(seconds_between(before.time, self.listed.time))} earlier"
        change = describe_first_change(self._base_parts, self.parts)
        if not change:
            return f"wakeline changed nothing that {sent}. {self._why_unchanged_missed(before)}"
        unchanged_tokens = sum(part.tokens for part in self.parts[: self.first_new_part])
        if not shortfall(unchanged_tokens, self.listed.usage.cached_tokens):
            return f"{change}{self._causes_text}"
        also = f"What comes before that change missed too, though it is as {sent}."
        return f"{change}{self._causes_text} {also} {self._why_unchanged_missed(before)}"

    def _why_unchanged_missed(self, before: ListedCall) -> str:
        if self.listed.caching_is_off or before.caching_is_off:
            number = self.number if self.listed.caching_is_off else before.number
            return f"Caching was switched off for call {number}. /cache switches it."
        if seconds_between(before.time, self.listed.time) > _USUAL_CACHE_LIFE_S:
            return "Most providers keep a cache for about five minutes."
        if before.model not in models_that_report_caching(self.calls):
            return "No call to this model reports cached tokens: its server may not cache, or not say."
        return "The provider does not say why."


def inspect_call(
    records: Sequence[e.Record], blobs: Blobs, secrets: Secrets, seq: int | None = None, *, against: int | None = None
) -> ModelCall | None:
    """Return the last call that began at or before the record `seq`, in its thread if that has one.

    By default, return the conversation's latest call. `against` is the number of a call to compare it with.
    """
    calls = list_calls(records)
    begun = [call for call in calls if seq is None or call.seq <= seq]
    if not begun:
        return None
    by_seq = {record.seq: record for record in records}
    thread = by_seq[seq].thread if seq in by_seq else ""
    call = next((candidate for candidate in reversed(begun) if candidate.thread == thread), begun[-1])
    base_number = against or call.follows
    base = calls[base_number - 1] if base_number else None

    wanted = [call, base] if base else [call]
    bodies = {seq: secrets.mask(body) for seq, body in _read_bodies(records, wanted, blobs).items()}
    raw = bodies.get(call.seq)
    body = dict(json.loads(raw)) if raw else {}
    parts = _shared_out(parts_of(body), call) if raw else []
    sources = Sources([record for record in records if record.thread == call.thread and record.seq < call.seq])
    stretches = [stretch for index, part in enumerate(parts) for stretch in sources.stretches_of(index, part)]
    return ModelCall(
        listed=call,
        calls=calls,
        record=secrets.mask_all(by_seq[call.seq]),
        outcome=secrets.mask_all(by_seq[call.outcome_seq]) if call.outcome_seq else None,
        raw=raw,
        body=body,
        parts=parts,
        stretches=secrets.mask_all(stretches),
        base=base,
        base_raw=bodies.get(base.seq) if base else None,
    )


def _shared_out(parts: list[Part], call: ListedCall) -> list[Part]:
    """Make the parts' tokens add up to the server's count, which is only a total."""
    estimated = sum(part.tokens for part in parts)
    if not call.was_answered or not call.usage.input_tokens or not estimated:
        return parts
    scale = call.usage.input_tokens / estimated
    return [replace(part, tokens=round(part.tokens * scale)) for part in parts]


def _read_bodies(records: Sequence[e.Record], calls: list[ListedCall], blobs: Blobs) -> dict[int, str]:
    """Return the calls' bodies by seq, without any that damage has lost."""
    seqs = {call.seq for call in calls}
    threads = {call.thread for call in calls}
    last_seq = max(seqs)
    needed = (record for record in records if record.thread in threads and record.seq <= last_seq)
    bodies = {}
    for request in rebuild_requests(needed, blobs):
        if request.record.seq in seqs and (body := request.read()):
            bodies[request.record.seq] = body.decode(errors="replace")
    return bodies
