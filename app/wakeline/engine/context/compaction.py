"""Making room in the window: the older steps become a span in the ledger, and the model gets a summary of them."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Literal

from wakeline.core import events as e
from wakeline.core.errors import UsageError
from wakeline.core.state import State
from wakeline.core.tokens import CAUTIOUS_BYTES, clipped
from wakeline.core.values import Brevity
from wakeline.engine.context.old_results import plan_drop
from wakeline.engine.context.originals import original_records
from wakeline.engine.context.request_prefix import prepare, warn_once
from wakeline.engine.context.steps import message_count, step_text, steps_of
from wakeline.engine.context.summaries import SummaryCutOffError, SummaryError, summarise
from wakeline.engine.context.user_words import fitted, words_bytes, words_in
from wakeline.engine.context.window import (
    Gauge,
    limit_tokens,
    most_request_tokens,
    sent_bytes,
    sizes,
    start_tokens,
    used_tokens,
)
from wakeline.engine.context.work_done import account
from wakeline.engine.runtime import Runtime
from wakeline.providers.protocol import ModelError

Cause = Literal["asked", "size", "refusal", "budget", "messages"]
PRESERVED = 6  # messages
_WORDS_SHARE = 0.6  # of the room, that the user's words may take
_MOST_ACCOUNT_BYTES = 16_000
_WORDS_SHORTENED = (
    "What you have said no longer fits in the model's window, so the model sees some of it shortened. "
    "/recall finds the whole."
)


async def compact(
    runtime: Runtime,
    cause: Cause,
    brevity: Brevity = "standard",
    preserve: int = PRESERVED,
    focus: str = "",
    limit: int = 0,
) -> e.ConversationCompacted | None:
    """None if there is nothing to archive. After a SummaryError, or an interrupt, the conversation is as it was.

    `limit` is the most tokens in a request, where the server has shown that to be less than we thought.
    """
    state = runtime.state
    assert state.prepared
    window = state.prepared.profile.window
    # The user's words give way only to the model's window, and not to a budget.
    words_room = int(_room_bytes(state, limit or most_request_tokens(window)) * _WORDS_SHARE)
    limit = limit or limit_tokens(runtime)
    room = _room_bytes(state, limit)
    earlier, steps, step_bytes = _sized_steps(state)
    originals = await original_records(runtime)

    if cause == "messages":
        steps_room = sum(step_bytes) * 3
    else:
        steps_room = room - min(words_bytes(words_in(originals)), int(room * _WORDS_SHARE))
    cut = _cut(state, steps, step_bytes, preserve, steps_room, cause)
    if any(map(message_count, steps[:cut])):
        first, last = steps[0][0].seq, steps[cut - 1][-1].seq
    elif earlier and cause in ("size", "refusal") and words_bytes(earlier.words) > words_room * 1.1:
        cut, first, last = 0, earlier.last + 1, earlier.last  # What was kept for a larger window has to shrink.
    else:
        return None

    summary = earlier.summary if earlier else ""
    if cause != "messages":
        texts = [text for step in steps[:cut] if (text := step_text(_as_last_seen(step, state)))]
        try:
            summary = await summarise(runtime, summary, texts, brevity, focus, limit)
        except SummaryCutOffError as error:
            if cause != "refusal" and not (cause == "size" and used_tokens(state) >= window):
                raise
            # With the window full, the only way on is with the user's words and the ledger's account alone.
            summary = f"{summary}\n\nThere is no summary of the latest part of the conversation.".lstrip()
            runtime.append(e.NoticeShown(f"{error} The conversation goes on without one.", "warning"))

    archived = [record for record in originals if record.seq <= last]
    if cause == "messages":
        archived = _first_message_and_this_turn(archived, state)
    words = list(words_in(archived))
    if words_bytes(words) > words_room:
        warn_once(runtime, _WORDS_SHORTENED)
    event = e.ConversationCompacted(
        span=state.spans + 1,
        first=first,
        last=last,
        summary=summary,
        cause=cause,
        plan=runtime.state.plan,
        messages=sum(map(message_count, steps[:cut])),
        tokens_before=used_tokens(state),
        words=tuple(fitted(words, words_room)),
        work_done=account(archived, min(room // 8, _MOST_ACCOUNT_BYTES)),
    )
    after = start_tokens(state) + (sent_bytes(event) + sum(step_bytes[cut:])) // 4
    stored = runtime.append(replace(event, tokens_after=after)).event
    assert isinstance(stored, e.ConversationCompacted)
    runtime.local.summary_failed_at_tokens = 0
    return stored


def _drop_old_results(runtime: Runtime, limit: int) -> bool:
    """Try to make room without a model call, and say whether that was enough."""
    state = runtime.state
    _, steps, step_bytes = _sized_steps(state)
    cut = _cut(state, steps, step_bytes, PRESERVED, _room_bytes(state, limit), "size")
    if event := plan_drop(state, [record for step in steps[:cut] for record in step], limit):
        runtime.append(event)
    return bool(event)


def _room_bytes(state: State, limit: int) -> int:
    """Give what a request of that many tokens has for the conversation."""
    return max(limit - start_tokens(state), limit // 4) * CAUTIOUS_BYTES


def _sized_steps(state: State) -> tuple[e.ConversationCompacted | None, list[list[e.Record]], list[int]]:
    """Give the latest compaction, the steps since, and the bytes that each of them adds to a request."""
    sized = sizes(state)
    earlier = next((record.event for record, _ in sized[:1] if isinstance(record.event, e.ConversationCompacted)), None)
    steps = steps_of(record for record, _ in (sized[1:] if earlier else sized))
    size_of = {record.seq: size for record, size in sized}
    return earlier, steps, [sum(size_of[record.seq] for record in step) for step in steps]


def _as_last_seen(step: list[e.Record], state: State) -> Iterator[e.Record]:
    """Results that were dropped can fill many windows, so only their ends are summarised."""
    for record in step:
        if isinstance(event := record.event, e.CallFinished) and event.call_id in state.dropped:
            yield replace(record, event=replace(event, output=clipped(event.output, 300)))
        else:
            yield record


def _first_message_and_this_turn(records: list[e.Record], state: State) -> list[e.Record]:
    """With a limit on messages, the user has asked for the others to be left out."""
    first = next((record.seq for record in records if isinstance(record.event, e.MessageSent)), 0)
    began = state.turn.began if state.turn else 0
    return [record for record in records if record.seq == first or record.seq >= began]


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


async def make_room(runtime: Runtime, gauge: Gauge) -> bool:
    """Before a request. Whether room was made."""
    state = runtime.state
    assert state.prepared
    if wanted := runtime.local.compaction_wanted:
        runtime.local.compaction_wanted = None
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
    if used <= limit or (
        used < window and (used < runtime.local.summary_failed_at_tokens * 1.1 or not _has_grown(state, limit))
    ):
        return False
    if _drop_old_results(runtime, limit):
        return True
    try:
        if await compact(runtime, "size"):
            return True
    except SummaryError as error:
        if used >= window:
            raise SummaryError(f"The window is full, and the summary failed. {error} Nothing was lost.") from None
        runtime.local.summary_failed_at_tokens = used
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
    if _drop_old_results(runtime, limit):
        return
    if not await compact(runtime, "refusal", limit=limit) and not learnt:
        advice = "There is nothing left to summarise. Send less, or use a model with a larger window."
        raise replace(error, message=f"{error} {advice}")
