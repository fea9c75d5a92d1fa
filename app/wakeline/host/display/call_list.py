"""Every model call of a session, with its figures, and which of them missed the provider's cache."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Literal

from wakeline.core import events as e
from wakeline.core.state import REPLAY_THREAD
from wakeline.core.values import Usage

# These events can change the start of a request.
_CAUSES = {
    e.ConversationCleared: "the conversation was cleared",
    e.ConversationCompacted: "the conversation was compacted",
    e.ResultsDropped: "old tool results were dropped",
    e.ContentWithheld: "earlier reasoning or images were left out",
    e.ModelFellBack: "a fallback took over",
    e.FallbackEnded: "the fallback ended",
    e.Rewound: "the session was rewound",
    e.SettingsChanged: "the settings changed",
    e.ModelPrepared: "the system prompt and tools were made afresh",
    e.NodeStarted: "a node of the flow began",
    e.RecordsLost: "records were lost",
}
# Providers cache in blocks, and nothing below about a thousand tokens. A shortfall within these is no miss.
_LEAST_MISSED_TOKENS = 1024
_LEAST_MISSED_SHARE = 0.25


@dataclass(frozen=True, slots=True, kw_only=True)
class ListedCall:
    """A call's figures. It holds nothing that was sent or answered, so it needs no masking."""

    number: int
    seq: int  # of its request
    time: str
    thread: str
    model: str
    # This is the number of the thread's last call that was answered, or if none was, of its last attempt.
    follows: int | None
    causes: tuple[str, ...]  # what happened since that call that could change a request's start
    caching_is_off: bool
    replays: int = 0  # If it is a replay, this is the seq of the original's request.
    ending: Literal["answered", "failed", "cut off", "no reply"] = "no reply"
    outcome_seq: int | None = None
    usage: Usage = field(default_factory=Usage)
    first_token_s: float | None = None
    duration_s: float | None = None
    missed_tokens: int = 0  # The cache could have served about this many more.

    @property
    def was_answered(self) -> bool:
        return self.ending == "answered"


def seconds_between(earlier: str, later: str) -> float:
    return (datetime.fromisoformat(later) - datetime.fromisoformat(earlier)).total_seconds()


def _ended(call: ListedCall, outcome: e.Record) -> ListedCall:
    event = outcome.event
    assert isinstance(event, e.ModelOutcome)
    call = replace(
        call, outcome_seq=outcome.seq, usage=event.usage, duration_s=seconds_between(call.time, outcome.time)
    )
    if isinstance(event, e.ModelReplied):
        return replace(call, ending="answered", first_token_s=event.first_token_s)
    return replace(call, ending="failed" if isinstance(event, e.ModelFailed) else "cut off")


def list_calls(records: Sequence[e.Record]) -> list[ListedCall]:
    calls: list[ListedCall] = []
    latest: dict[str, int] = {}  # These two have the number of a call, by thread.
    answered: dict[str, int] = {}
    causes: dict[str, dict[str, int]] = {}  # By thread, this has the latest seq of each cause.
    caching_is_off = False
    replayed = 0  # The seq of the request that was last replayed.
    for record in records:
        event, thread = record.event, record.thread
        if isinstance(event, e.SettingsChanged) and not thread:
            caching_is_off = event.settings.prompt_cache == "off"
        if isinstance(event, e.RequestReplayed):
            replayed = event.request
            numbers = (call.number for call in reversed(calls) if call.seq == replayed)
            answered[thread] = next(numbers, 0)  # What comes next is compared with its original.
        if isinstance(event, e.ModelRequested):
            follows = answered.get(thread) or latest.get(thread)
            since = calls[follows - 1].seq if follows else record.seq
            recent = sorted((seq, cause) for cause, seq in causes.get(thread, {}).items() if seq > since)
            named = tuple(f"{cause} (#{seq})" for seq, cause in recent)
            latest[thread] = number = len(calls) + 1
            calls.append(
                ListedCall(
                    number=number,
                    seq=record.seq,
                    time=record.time,
                    thread=thread,
                    model=event.model,
                    follows=follows,
                    causes=named,
                    caching_is_off=caching_is_off,
                    replays=replayed if thread == REPLAY_THREAD else 0,
                )
            )
        elif isinstance(event, e.ModelOutcome) and thread in latest and not calls[latest[thread] - 1].outcome_seq:
            number = latest[thread]
            calls[number - 1] = _ended(calls[number - 1], record)
            if isinstance(event, e.ModelReplied):
                answered[thread] = number
        elif cause := _CAUSES.get(type(event)):
            causes.setdefault(thread, {})[cause] = record.seq
    return _with_misses(calls)


def models_that_report_caching(calls: Sequence[ListedCall]) -> set[str]:
    return {call.model for call in calls if call.usage.cached_tokens}


def _with_misses(calls: list[ListedCall]) -> list[ListedCall]:
    reporting = models_that_report_caching(calls)

    def judged(call: ListedCall) -> ListedCall:
        is_billed = call.usage.cost_usd > 0 or call.usage.unpriced
        # A free server, such as Ollama, caches without saying so.
        if not call.follows or call.replays or not (is_billed or call.model in reporting):
            return call
        return replace(call, missed_tokens=_missed_tokens(call, calls[call.follows - 1]))

    return [judged(call) for call in calls]


def _missed_tokens(call: ListedCall, before: ListedCall) -> int:
    if not (call.was_answered and before.was_answered) or call.usage.estimated:
        return 0
    return shortfall(min(before.usage.input_tokens, call.usage.input_tokens), call.usage.cached_tokens)


def shortfall(reusable: int, cached: int) -> int:
    """Return how many of the reusable tokens were not cached, or 0 if they are too few to call it a miss."""
    missed = reusable - cached
    return missed if missed > max(_LEAST_MISSED_TOKENS, reusable * _LEAST_MISSED_SHARE) else 0
