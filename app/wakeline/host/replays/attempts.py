"""A model call and its replays, as they are shown side by side."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

from wakeline.core import events as e
from wakeline.core.state import REPLAY_THREAD
from wakeline.core.text import to_json
from wakeline.core.values import ToolCall, Usage
from wakeline.engine.call_styles.text_writer import write_need
from wakeline.host.display.call_list import ListedCall, list_calls


@dataclass(frozen=True, slots=True, kw_only=True)
class Attempt:
    call: ListedCall
    form: Literal["original"] | e.ReplayForm
    usage: Usage  # This includes that of a request that was refused on the way.
    text: str = ""
    reasoning: str = ""
    tool_calls: tuple[ToolCall, ...] = ()
    error: str = ""
    notices: tuple[str, ...] = ()

    @property
    def as_text(self) -> str:
        calls = [f"→ {call.name} {to_json(call.arguments)}" for call in self.tool_calls]
        return "\n".join(filter(None, [self.text.strip(), *calls, self.error]))


def attempts_at(records: Sequence[e.Record], seq: int) -> list[Attempt]:
    """Return the call whose request has this seq, and then each of its replays that was sent."""
    calls = {call.seq: call for call in list_calls(records)}
    by_seq = {record.seq: record for record in records}
    attempts = [_attempt_of(calls[seq], "original", by_seq)]
    for started, later_records in _replays_in(records):
        sent = [calls[record.seq] for record in later_records if record.seq in calls]
        if started.request != seq or not sent:
            continue
        attempt = _attempt_of(sent[-1], started.form, by_seq)
        notices = [record.event.text for record in later_records if isinstance(record.event, e.NoticeShown)]
        if started.form == "rebuilt after a refusal" and len(attempts) > 1:
            refused = attempts.pop()
            notices.insert(0, f"As it was, the request was refused. {refused.error}")
            attempt = replace(attempt, usage=attempt.usage + refused.usage)
        attempts.append(replace(attempt, notices=tuple(notices)))
    return attempts


def _replays_in(records: Sequence[e.Record]) -> list[tuple[e.RequestReplayed, list[e.Record]]]:
    replays: list[tuple[e.RequestReplayed, list[e.Record]]] = []
    for record in records:
        if isinstance(record.event, e.RequestReplayed):
            replays.append((record.event, []))
        elif record.thread == REPLAY_THREAD and replays:
            replays[-1][1].append(record)
    return replays


def _attempt_of(call: ListedCall, form: Literal["original"] | e.ReplayForm, by_seq: dict[int, e.Record]) -> Attempt:
    attempt = Attempt(call=call, form=form, usage=call.usage)
    match by_seq[call.outcome_seq].event if call.outcome_seq else None:
        case e.ModelReplied() as reply:
            error = "The reply reached its length limit, or was stopped." if reply.was_cut_off else ""
            text = write_need(reply.need) if reply.need else reply.text  # A small model is asked that first.
            return replace(attempt, text=text, reasoning=reply.reasoning, tool_calls=reply.calls, error=error)
        case e.ReplyCut() as cut:
            return replace(attempt, text=cut.text, reasoning=cut.reasoning, error="The reply was cut off.")
        case e.ModelFailed() as failure:
            return replace(attempt, text=failure.partial, error=failure.error)
    return replace(attempt, error="No reply is recorded.")
