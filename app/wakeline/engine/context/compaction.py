"""Making room in the window: the older steps become a span in the ledger, and the model gets a summary of them."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Literal

from wakeline.core import events as e
from wakeline.core.errors import UsageError
from wakeline.core.state import State
from wakeline.core.tokens import CAUTIOUS_BYTES, TYPICAL_BYTES, clipped
from wakeline.core.values import Brevity
from wakeline.engine.context.old_results import plan_drop
from wakeline.engine.context.originals import original_records
from wakeline.engine.context.request_prefix import prepare, warn_once
from wakeline.engine.context.steps import message_count, step_text, steps_of
from wakeline.engine.context.summaries import SummaryCutOffError, SummaryError, SummaryRequest, summarise
from wakeline.engine.context.user_words import fit_words, words_bytes, words_in
from wakeline.engine.context.window import (
    Gauge,
    limit_tokens,
    most_request_tokens,
    sent_bytes,
    sizes,
    start_tokens,
    used_tokens,
)
from wakeline.engine.context.work_done import describe_work
from wakeline.engine.runtime import CompactionRequest, Runtime
from wakeline.providers.profile import guessed_window_warning
from wakeline.providers.protocol import ModelError

Cause = Literal["asked", "size", "refusal", "budget", "messages"]
PRESERVED_MESSAGES = 6  # This many of the latest messages stay as they are, unless the user says otherwise.

# These are shares of the room that a request has for the conversation.
_WORDS_SHARE = 0.6  # The user's own words may take this much.
_LATEST_STEP_SHARE = 0.6  # The latest step stays if it takes no more.
_KEPT_STEPS_SHARE = 0.4  # Earlier ones stay too, while all that stay take no more.

_MARGIN = 1.1  # Something must have grown by this factor before it is worth another try.
_MOST_ACCOUNT_BYTES = 16_000
_DROPPED_RESULT_BYTES = 300
_SMALLEST_BELIEVABLE_WINDOW = 1024  # tokens
_LEAST_LIMIT_TOKENS = 800
_WORDS_SHORTENED = (
    "What you have said no longer fits in the model's window, so the model sees some of it shortened. "
    "/recall finds the whole."
)


@dataclass(frozen=True, slots=True)
class _Conversation:
    """This is what the model now sees, divided into steps."""

    compacted: e.ConversationCompacted | None  # The latest compaction, which the steps follow.
    steps: list[list[e.Record]]
    step_bytes: list[int]  # What each step adds to a request.


async def compact(
    runtime: Runtime,
    cause: Cause,
    *,
    brevity: Brevity = "standard",
    preserve: int = PRESERVED_MESSAGES,
    focus: str = "",
    limit: int = 0,
) -> e.ConversationCompacted | None:
    """Replace the older steps by a summary, and return the event. Return None if there is nothing to archive.

    After a SummaryError, or an interrupt, the conversation is as it was. `limit` is the most tokens in a request,
    where the server has shown that to be less than we thought.
    """
    state = runtime.state
    assert state.prepared
    window = state.prepared.profile.window
    # The user's words give way only to the model's window, and not to a budget.
    words_room = int(_room_bytes(state, limit or most_request_tokens(window)) * _WORDS_SHARE)
    limit = limit or limit_tokens(runtime)
    room = _room_bytes(state, limit)
    conversation = _conversation_of(state)
    earlier = conversation.compacted
    originals = await original_records(runtime)

    if cause == "messages":
        steps_room = sum(conversation.step_bytes) * 3  # This is so much that only the number of messages decides.
    else:
        steps_room = room - min(words_bytes(words_in(originals)), int(room * _WORDS_SHARE))
    cut = _first_kept_step(state, conversation, preserve=preserve, room_bytes=steps_room, cause=cause)
    old_steps = conversation.steps[:cut]
    if any(map(message_count, old_steps)):
        first = old_steps[0][0].seq
        last = old_steps[-1][-1].seq
    elif earlier and cause in ("size", "refusal") and words_bytes(earlier.words) > words_room * _MARGIN:
        # No step can go, but the words that were kept for a larger window have to shrink. The new span is empty.
        old_steps = []
        first = earlier.last + 1
        last = earlier.last
    else:
        return None

    summary = earlier.summary if earlier else ""
    if cause != "messages":
        texts = _texts_to_summarise(old_steps, state)
        request = SummaryRequest(earlier=summary, steps=texts, brevity=brevity, focus=focus, limit=limit)
        try:
            summary = await summarise(runtime, request)
        except SummaryCutOffError as error:
            is_window_full = cause == "refusal" or (cause == "size" and used_tokens(state) >= window)
            if not is_window_full:
                raise
            # The only way on is with the user's words and the ledger's account alone.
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
        design=clipped(runtime.state.design, room // 8),
        messages=sum(map(message_count, old_steps)),
        tokens_before=used_tokens(state),
        words=tuple(fit_words(words, words_room)),
        work_done=describe_work(archived, min(room // 8, _MOST_ACCOUNT_BYTES)),
    )
    kept_bytes = sum(conversation.step_bytes[len(old_steps) :])
    tokens_after = start_tokens(state) + (sent_bytes(event) + kept_bytes) // TYPICAL_BYTES
    stored = runtime.append(replace(event, tokens_after=tokens_after)).event
    assert isinstance(stored, e.ConversationCompacted)
    runtime.local.summary_failed_at_tokens = 0
    return stored


def _drop_old_results(runtime: Runtime, limit: int) -> bool:
    """Try to make room without a model call, and say whether that was enough."""
    state = runtime.state
    conversation = _conversation_of(state)
    cut = _first_kept_step(
        state, conversation, preserve=PRESERVED_MESSAGES, room_bytes=_room_bytes(state, limit), cause="size"
    )
    old_records = [record for step in conversation.steps[:cut] for record in step]
    event = plan_drop(state, old_records, limit)
    if event:
        runtime.append(event)
    return event is not None


def _room_bytes(state: State, limit: int) -> int:
    """Return the bytes that a request of `limit` tokens has for the conversation, which are at least a quarter."""
    return max(limit - start_tokens(state), limit // 4) * CAUTIOUS_BYTES


def _conversation_of(state: State) -> _Conversation:
    sized = sizes(state)
    records = [record for record, _ in sized]
    compacted = None
    if records and isinstance(records[0].event, e.ConversationCompacted):
        compacted = records[0].event
        del records[0]
    steps = steps_of(records)
    size_of = {record.seq: size for record, size in sized}
    return _Conversation(compacted, steps, [sum(size_of[record.seq] for record in step) for step in steps])


def _texts_to_summarise(steps: list[list[e.Record]], state: State) -> list[str]:
    texts = (step_text(_with_dropped_results_clipped(step, state)) for step in steps)
    return [text for text in texts if text]


def _with_dropped_results_clipped(step: list[e.Record], state: State) -> Iterator[e.Record]:
    """Keep only the start and the end of each result that was dropped, since those can fill many windows."""
    for record in step:
        event = record.event
        if isinstance(event, e.CallFinished) and event.call_id in state.dropped:
            yield replace(record, event=replace(event, output=clipped(event.output, _DROPPED_RESULT_BYTES)))
        else:
            yield record


def _first_message_and_this_turn(records: list[e.Record], state: State) -> list[e.Record]:
    """Keep only the first message and this turn. By limiting messages, the user asked for the rest to be left out."""
    first = next((record.seq for record in records if isinstance(record.event, e.MessageSent)), 0)
    began = state.turn.began if state.turn else 0
    return [record for record in records if record.seq == first or record.seq >= began]


def _first_kept_step(state: State, conversation: _Conversation, *, preserve: int, room_bytes: int, cause: Cause) -> int:
    """Return the index of the first step that stays.

    The steps that stay leave most of the room free, or the next step would fill it again.
    """
    steps = conversation.steps
    cut = len(steps)
    kept_messages = kept_bytes = 0
    while cut > 0 and kept_messages < preserve:
        kept_messages += message_count(steps[cut - 1])
        kept_bytes += conversation.step_bytes[cut - 1]
        is_latest = cut == len(steps)
        share = _LATEST_STEP_SHARE if is_latest else _KEPT_STEPS_SHARE
        if kept_bytes > room_bytes * share:
            break
        if cause == "messages" and kept_messages > preserve and not is_latest:
            break
        cut -= 1
    # Calls that are open need their reply, and what the user has just sent must be seen as it is.
    is_unanswered = steps and state.turn and state.turn.unfinished and not _has_reply(steps[-1])
    if state.calls or is_unanswered:
        return min(cut, len(steps) - 1)
    return cut


def _has_reply(step: list[e.Record]) -> bool:
    return any(isinstance(record.event, e.ModelReplied) for record in step)


async def make_room(runtime: Runtime, gauge: Gauge) -> bool:
    """Compact the conversation before a request, if that is wanted or needed. Tell whether room was made."""
    state = runtime.state
    assert state.prepared
    if wanted := runtime.local.compaction_wanted:
        runtime.local.compaction_wanted = None
        try:
            return bool(await compact_as_asked(runtime, wanted))
        except (UsageError, SummaryError) as error:
            runtime.append(e.NoticeShown(str(error), "warning"))
            return False
    most_messages = state.settings.max_messages
    if 0 < most_messages < message_count(list(state.history)):
        # Going down to three quarters lets a provider's cache hold for the next few steps.
        preserve = most_messages - most_messages // 4
        if await compact(runtime, "messages", preserve=preserve):
            return True
    return await _keep_within_limit(runtime, state, gauge.used_tokens(state))


async def _keep_within_limit(runtime: Runtime, state: State, used: int) -> bool:
    """Drop old results, or else summarise, if `used` tokens are too many. Tell whether room was made."""
    assert state.prepared
    window = state.prepared.profile.window
    limit = limit_tokens(runtime)
    if used <= limit:
        return False
    if state.window_is_guess and used > most_request_tokens(window):
        warn_once(runtime, guessed_window_warning(state.settings_in_use.model, window))
    has_just_failed = used < runtime.local.summary_failed_at_tokens * _MARGIN
    if used < window and (has_just_failed or not _has_grown(state, limit)):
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
    """Tell whether enough has been added since the last compaction for another to be worth its call."""
    first = next(iter(state.history)).event
    return not isinstance(first, e.ConversationCompacted) or used_tokens(state) > first.tokens_after + limit // 8


async def compact_as_asked(runtime: Runtime, request: CompactionRequest) -> e.ConversationCompacted:
    preserve = request.preserve
    try:
        event = await compact(runtime, "asked", brevity=request.brevity, preserve=preserve, focus=request.focus)
    except SummaryError as error:
        raise SummaryError(f"The summary failed, so the conversation is as it was. {error}") from None
    if not event:
        raise UsageError(f"There is nothing to compact: the last {preserve} messages stay. --preserve N keeps fewer.")
    return event


async def recover_from_refusal(runtime: Runtime, error: ModelError) -> None:
    """Make room after the server refused a request as too long, or raise if none can be made.

    The refusal shows that its window is smaller, or its count of tokens higher, than we thought.
    """
    prepared = runtime.state.prepared
    refused_tokens = used_tokens(runtime.state)
    if not prepared:  # The model has been changed since.
        return
    window = error.window or 0
    has_learnt_window = _SMALLEST_BELIEVABLE_WINDOW <= window < prepared.profile.window
    if has_learnt_window:
        if not await prepare(runtime, replace(prepared.profile, window=window, window_is_guess=False)):
            return
        runtime.append(e.NoticeShown(f"The server takes only {window:,} tokens, so that is the window now."))
    limit = max(min(limit_tokens(runtime), refused_tokens * 3 // 4), _LEAST_LIMIT_TOKENS)
    if _drop_old_results(runtime, limit):
        return
    if not await compact(runtime, "refusal", limit=limit) and not has_learnt_window:
        advice = "There is nothing left to summarise. Send less, or use a model with a larger window."
        raise replace(error, message=f"{error} {advice}")
