"""Making room without a summary: old tool results give way to a line that says how to get them back."""

from wakeline.core import events as e
from wakeline.core.state import State
from wakeline.core.tokens import TYPICAL_BYTES, text_bytes
from wakeline.engine.context.messages import dropped_text
from wakeline.engine.context.window import start_tokens, used_tokens
from wakeline.tools.traits import traits_of

_SMALLEST_BYTES = 400
# Each drop breaks the provider's cache, so it must leave no more than this share of the room in use.
_SHARE_LEFT_IN_USE = 0.6


def plan_drop(state: State, old: list[e.Record], limit: int) -> e.ResultsDropped | None:
    """Choose the results to drop among the `old` records. Return None if that would not free enough."""
    replies = (record for record in reversed(state.history) if isinstance(record.event, e.ModelReplied))
    last_reply_seq = next((reply.seq for reply in replies), 0)
    events = (record.event for record in old)
    edited_by_user = {event.call.id for event in events if isinstance(event, e.CallEdited) and event.by == "user"}
    seq_of_call: dict[str, int] = {}
    results: list[e.CallFinished] = []
    last_seq = 0
    for record in old:
        event = record.event
        if isinstance(event, e.ModelReplied):
            seq_of_call |= {call.id: record.seq for call in event.calls if call.id not in edited_by_user}
        elif isinstance(event, e.CallFinished) and event.call_id in seq_of_call:
            has_been_read = record.seq < last_reply_seq
            if has_been_read and event.call_id not in state.dropped and _can_be_dropped(event):
                results.append(event)
                last_seq = record.seq

    prefix_tokens = start_tokens(state)
    tokens_before = used_tokens(state)
    freed_bytes = sum(text_bytes(result.output) - text_bytes(dropped_text(result)) for result in results)
    tokens_after = tokens_before - freed_bytes // TYPICAL_BYTES
    if not results or tokens_after - prefix_tokens > (limit - prefix_tokens) * _SHARE_LEFT_IN_USE:
        return None
    return e.ResultsDropped(
        span=state.spans + 1,
        first=seq_of_call[results[0].call_id],
        last=last_seq,
        calls=tuple(result.call_id for result in results),
        tokens_before=tokens_before,
        tokens_after=max(tokens_after, prefix_tokens),
    )


def _can_be_dropped(result: e.CallFinished) -> bool:
    """Tell whether a result may go. An image could not be recalled, and a refusal holds the user's words."""
    if traits_of(result.tool).keeps_result or result.images or result.outcome not in ("ok", "failed"):
        return False
    return text_bytes(result.output) > _SMALLEST_BYTES
