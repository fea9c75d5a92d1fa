"""Making room without a summary: old tool results give way to a line that says how to get them back."""

from wakeline.core import events as e
from wakeline.core.state import State
from wakeline.core.tokens import text_bytes
from wakeline.engine.context.messages import dropped_text
from wakeline.engine.context.window import start_tokens, used_tokens
from wakeline.tools.registry import traits_of

_SMALLEST_BYTES = 400
# Each drop breaks the provider's cache, so it must leave no more than this share of the room in use.
_SHARE_LEFT_IN_USE = 0.6


def plan_drop(state: State, old: list[e.Record], limit: int) -> e.ResultsDropped | None:
    """Choose the results to drop among the `old` records. None if that would not free enough."""
    answered = next((each.seq for each in reversed(state.history) if isinstance(each.event, e.ModelReplied)), 0)
    edited = {each.event.call.id for each in old if isinstance(each.event, e.CallEdited) and each.event.by == "user"}
    made_at: dict[str, int] = {}
    results: list[e.CallFinished] = []
    last = 0
    for record in old:
        if isinstance(event := record.event, e.ModelReplied):
            made_at |= {call.id: record.seq for call in event.calls if call.id not in edited}
        elif isinstance(event, e.CallFinished) and event.call_id in made_at:
            has_been_read = record.seq < answered
            if has_been_read and event.call_id not in state.dropped and _can_go(event):
                results.append(event)
                last = record.seq

    before, start = used_tokens(state), start_tokens(state)
    after = before - sum(text_bytes(each.output) - text_bytes(dropped_text(each)) for each in results) // 4
    if not results or after - start > (limit - start) * _SHARE_LEFT_IN_USE:
        return None
    return e.ResultsDropped(
        span=state.spans + 1,
        first=made_at[results[0].call_id],
        last=last,
        calls=tuple(each.call_id for each in results),
        tokens_before=before,
        tokens_after=max(after, start),
    )


def _can_go(result: e.CallFinished) -> bool:
    """An image could not be recalled, and a refusal holds the user's words."""
    if traits_of(result.tool).keeps_result or result.images or result.outcome not in ("ok", "failed"):
        return False
    return text_bytes(result.output) > _SMALLEST_BYTES
