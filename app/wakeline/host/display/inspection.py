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
    listed: ListedCall
    calls: list[ListedCall]  # every call in the session
    raw: str | None  # The request's body, or None if damage has lost it.
    base: ListedCall | None  # It is compared with this call, which is the one that it follows unless another was named.
    base_raw: str | None
    earlier: Sequence[e.Record]  # the thread's records before the request
    secrets: Secrets

    @property
    def record(self) -> e.Record:
        return self.listed.record

    @property
    def number(self) -> int:
        return self.listed.number

    @property
    def requests(self) -> list[int]:
        """The seq of every request in the session."""
        return [call.record.seq for call in self.calls]

    @cached_property
    def outcome(self) -> e.Record | None:
        return self.secrets.mask_all(self.listed.outcome)

    @property
    def response(self) -> Json | None:
        return encode(self.outcome) if self.outcome else None

    @property
    def usage(self) -> Usage | None:
        return self.listed.usage if self.listed.reply else None

    @cached_property
    def body(self) -> Json:
        return dict(json.loads(self.raw)) if self.raw else {}

    @cached_property
    def parts(self) -> list[Part]:
        """The request's parts. Servers count only the total of their tokens, which is shared out by length."""
        parts = parts_of(self.body) if self.raw else []
        estimated = sum(part.tokens for part in parts)
        if not self.usage or not self.usage.input_tokens or not estimated:
            return parts
        scale = self.usage.input_tokens / estimated
        return [replace(part, tokens=round(part.tokens * scale)) for part in parts]

    @cached_property
    def _base_parts(self) -> list[Part]:
        return parts_of(json.loads(self.base_raw)) if self.base_raw else []

    @cached_property
    def first_new_part(self) -> int:
        """The index of the first part that the other request did not have as it is."""
        return count_shared(self._base_parts, self.parts)

    @cached_property
    def stretches(self) -> list[Stretch]:
        sources = Sources(self.earlier)
        found = [stretch for index, part in enumerate(self.parts) for stretch in sources.stretches_of(index, part)]
        return [replace(stretch, name=self.secrets.mask(stretch.name)) for stretch in found]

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
        model = self.listed.request.model
        if before.request.model != model:
            return f"Call {before.number} went to {before.request.model}, and each model has a cache of its own."
        if not self.raw or not self.base_raw:
            return "A request was lost to damage, so the cause is unknown."
        sent = f"call {before.number} had sent, {duration_text(seconds_between(before.record, self.record))} earlier"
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
        if seconds_between(before.record, self.record) > _USUAL_CACHE_LIFE_S:
            return "Most providers keep a cache for about five minutes."
        if before.request.model not in models_that_report_caching(self.calls):
            return "No call to this model reports cached tokens: its server may not cache, or not say."
        return "The provider does not say why."


def inspect_call(
    records: Sequence[e.Record], blobs: Blobs, secrets: Secrets, seq: int | None = None, *, against: int | None = None
) -> ModelCall | None:
    """Return the last call that began at or before the record `seq`, in its thread if that has one.

    By default, return the conversation's latest call. `against` is the number of a call to compare it with.
    """
    calls = list_calls(records)
    begun = [call for call in calls if seq is None or call.record.seq <= seq]
    if not begun:
        return None
    thread = next((record.thread for record in records if record.seq == seq), "")
    call = next((candidate for candidate in reversed(begun) if candidate.record.thread == thread), begun[-1])
    base_number = against or call.follows
    base = calls[base_number - 1] if base_number else None
    bodies = _read_bodies(calls, {call.number, base_number or call.number}, blobs)
    # They are masked again, since a secret may have become known after they were stored.
    masked = {number: secrets.mask(body) for number, body in bodies.items()}
    return ModelCall(
        listed=call,
        calls=calls,
        raw=masked.get(call.number),
        base=base,
        base_raw=masked.get(base.number) if base else None,
        earlier=[record for record in records if record.thread == call.record.thread and record.seq < call.record.seq],
        secrets=secrets,
    )


def _read_bodies(calls: list[ListedCall], numbers: set[int], blobs: Blobs) -> dict[int, str]:
    """Return the bodies of the calls with these numbers, without any that damage has lost."""
    threads = {calls[number - 1].record.thread for number in numbers}
    needed = [call for call in calls[: max(numbers)] if call.record.thread in threads]
    bodies = {}
    for call, request in zip(needed, rebuild_requests((call.record for call in needed), blobs), strict=True):
        if call.number in numbers and (body := request.read()):
            bodies[call.number] = body.decode(errors="replace")
    return bodies
