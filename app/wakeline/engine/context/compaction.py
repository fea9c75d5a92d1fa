"""Making room in the window: the older steps become a span in the ledger, and the model gets a summary of them."""

from dataclasses import replace
from typing import Literal

from wakeline.core import events as e
from wakeline.core.errors import UsageError
from wakeline.core.state import State
from wakeline.core.tokens import CAUTIOUS_BYTES, clipped, text_bytes
from wakeline.core.values import Brevity
from wakeline.engine.context.preparation import prepare, warn_once
from wakeline.engine.context.steps import message_count, step_text, steps_of
from wakeline.engine.context.summaries import SummaryError, summarise
from wakeline.engine.context.window import Gauge, limit_tokens, sent_bytes, sizes, start_tokens, used_tokens
from wakeline.engine.runtime import Runtime
from wakeline.providers.protocol import ModelError

Cause = Literal["asked", "size", "refusal", "budget", "messages"]
PRESERVED = 6  # messages


async def compact(
    runtime: Runtime,
    cause: Cause,
    brevity: Brevity = "standard",
    preserve: int = PRESERVED,
    focus: str = "",
    limit: int = 0,
) -> e.ConversationCompacted | None:
    """None if there is nothing to archive. After a SummaryError, or an interrupt, the conversation is as it was."""
    state, limit = runtime.state, limit or limit_tokens(runtime)
    sized = sizes(state)
    earlier = next((record.event for record, _ in sized[:1] if isinstance(record.event, e.ConversationCompacted)), None)
    steps = steps_of(record for record, _ in sized[bool(earlier) :])
    size_of = {record.seq: size for record, size in sized}
    step_bytes = [sum(size_of[record.seq] for record in step) for step in steps]
    room = max(limit - start_tokens(state), limit // 4) * CAUTIOUS_BYTES
    cut = _cut(state, steps, step_bytes, preserve, room if cause != "messages" else sum(step_bytes) * 3, cause)
    archived = [record for step in steps[:cut] for record in step]
    if not any(map(message_count, steps[:cut])):
        return None
    summary = earlier.summary if earlier else ""
    if cause != "messages":
        texts = list(filter(None, map(step_text, steps[:cut])))
        summary = await summarise(runtime, summary, texts, brevity, focus, limit)
    said = [each.event.text for each in archived if isinstance(each.event, e.MessageSent | e.MessageDelivered)]
    request = state.turn.request if state.turn and state.turn.began <= archived[-1].seq else None
    event = e.ConversationCompacted(
        state.spans + 1,
        archived[0].seq,
        archived[-1].seq,
        summary,
        cause,
        _word_for_word([*(earlier.said if earlier else ()), *said], request, room, few=cause == "messages"),
        runtime.state.plan,
        sum(map(message_count, steps[:cut])),
        used_tokens(state),
    )
    after = start_tokens(state) + (sent_bytes(event) + sum(step_bytes[cut:])) // 4
    stored = runtime.append(replace(event, tokens_after=after)).event
    assert isinstance(stored, e.ConversationCompacted)
    runtime.summary_failed_at = 0
    return stored


def _cut(
    state: State, steps: list[list[e.Record]], step_bytes: list[int], preserve: int, room: int, cause: Cause
) -> int:
    """The first step that stays. Those that stay leave most of the room free, or the next step would fill it again."""
    cut, messages, size = len(steps), 0, 0
    while cut and messages < preserve:
        messages, size = messages + message_count(steps[cut - 1]), size + step_bytes[cut - 1]
        latest = cut == len(steps)
        if size > room * (0.6 if latest else 0.4) or (cause == "messages" and messages > preserve and not latest):
            break
        cut -= 1
    # Calls that are open need their reply, and what the user has just sent must be seen as it is.
    unanswered = steps and state.turn and state.turn.unfinished and not _has_reply(steps[-1])
    return min(cut, len(steps) - 1) if state.calls or unanswered else cut


def _has_reply(step: list[e.Record]) -> bool:
    return any(isinstance(record.event, e.ModelReplied) for record in step)


def _word_for_word(said: list[str], request: str | None, room: int, *, few: bool) -> tuple[str, ...]:
    """This turn's request and the conversation's first message, then the others from the latest back while they fit."""
    # A request that had to be cut before is known by its start.
    current = next((at for at in reversed(range(len(said))) if request and said[at][:100] == request[:100]), None)
    kept = {0: clipped(said[0], room // 6)} if said else {}
    if current is not None:
        kept[current] = clipped(said[current], room // 2)
    left = room // 6
    for at in reversed(range(len(said))):
        wanted = not few or (current is not None and at > current)
        if at not in kept and wanted and (size := text_bytes(said[at]) + 40) <= left:
            kept[at], left = said[at], left - size
    return tuple(kept[at] for at in sorted(kept))


async def make_room(runtime: Runtime, gauge: Gauge) -> bool:
    """Before a request. Whether the conversation was compacted."""
    state = runtime.state
    assert state.prepared
    if wanted := runtime.compaction_wanted:
        runtime.compaction_wanted = None
        try:
            return bool(await compact_as_asked(runtime, *wanted))
        except (UsageError, SummaryError) as error:
            runtime.append(e.NoticeShown(str(error), "warning"))
            return False
    most = state.settings.max_messages
    # Down to three quarters, so that a provider's cache holds for the next few steps.
    if 0 < most < message_count(list(state.history)) and await compact(runtime, "messages", preserve=most - most // 4):
        return True
    used, limit, window = gauge.used_tokens(state), limit_tokens(runtime), state.prepared.profile.window
    if used <= limit or (used < window and (used < runtime.summary_failed_at * 1.1 or not _has_grown(state, limit))):
        return False
    try:
        if await compact(runtime, "size"):
            return True
    except SummaryError as error:
        if used >= window:
            raise SummaryError(f"The window is full, and the summary failed. {error} Nothing was lost.") from None
        runtime.summary_failed_at = used
        runtime.append(e.NoticeShown(f"The summary failed, so the conversation is as it was. {error}", "warning"))
    if used >= window:
        warn_once(
            runtime,
            f"The request is probably over the window of {window:,} tokens, even with nothing left to summarise, so "
            "the server may refuse it or drop its start. Send less, or raise --max-tokens.",
        )
    return False


def _has_grown(state: State, limit: int) -> bool:
    """Enough since the last compaction for another to be worth its call."""
    first = next(iter(state.history)).event
    return not isinstance(first, e.ConversationCompacted) or used_tokens(state) > first.tokens_after + limit // 8


async def compact_as_asked(runtime: Runtime, brevity: Brevity, preserve: int, focus: str) -> e.ConversationCompacted:
    try:
        event = await compact(runtime, "asked", brevity, preserve, focus)
    except SummaryError as error:
        raise SummaryError(f"The summary failed, so the conversation is as it was. {error}") from None
    if not event:
        raise UsageError(f"There is nothing to compact: the last {preserve} messages stay. --preserve N keeps fewer.")
    return event


async def recover_from_refusal(runtime: Runtime, error: ModelError) -> None:
    """The server says that the request is too long, so its window is smaller, or its count higher, than we thought."""
    prepared, refused = runtime.state.prepared, used_tokens(runtime.state)
    if not prepared:  # the model has been changed since
        return
    if learnt := error.window and 1024 <= error.window < prepared.profile.window:
        prepare(runtime, replace(prepared.profile, window=error.window or 0))
        runtime.append(e.NoticeShown(f"The server takes only {error.window:,} tokens, so that is the window now."))
    limit = max(min(limit_tokens(runtime), refused * 3 // 4), 800)
    if not await compact(runtime, "refusal", limit=limit) and not learnt:
        advice = "There is nothing left to summarise. Send less, or use a model with a larger window."
        raise replace(error, message=f"{error} {advice}")
