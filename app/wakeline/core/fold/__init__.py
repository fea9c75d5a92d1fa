"""From a ledger's records to the session's state. It reads no clock, file or network.

This module gives each record to the thread that it belongs to. The others each work out one part of a thread's state.
"""

from collections.abc import Sequence
from dataclasses import replace

from wakeline.core import events as e
from wakeline.core import flow_state
from wakeline.core.fold.fields import (
    fallback_fields,
    history_fields,
    last_used_after,
    outages_after,
    session_fields,
    unreported_jobs_after,
    without_fallback,
)
from wakeline.core.fold.open_calls import calls_after
from wakeline.core.fold.side_commands import fold_side_command
from wakeline.core.fold.turn import charged, turn_after
from wakeline.core.state import REPLAY_THREAD, SHELL_THREAD, OpenCall, State, Subagent
from wakeline.core.values import Status, Usage


def replay(records: Sequence[e.Record]) -> State:
    """Return the state after a whole ledger.

    A rewind needs a state from earlier in the ledger, so `fold` alone cannot apply one, and this must be used.
    """
    events = (record.event for record in records)
    targets = {event.to for event in events if isinstance(event, e.Rewound) and event.to is not None}
    targets_ahead = sorted(targets, reverse=True)
    state_after: dict[int, State] = {}
    state = State()
    for record in records:
        while targets_ahead and targets_ahead[-1] < record.seq:
            state_after[targets_ahead.pop()] = state
        if isinstance(record.event, e.Rewound) and record.event.to in state_after:
            state = _rewound(state, state_after[record.event.to])
        state = fold(state, record)
    return state


def _rewound(state: State, earlier: State) -> State:
    """Take the conversation back. Settings, grants, notes and what has been spent are the user's, and stay."""
    turn = earlier.turn
    if turn and turn.status in ("running", "waiting"):
        turn = replace(turn, status="interrupted")
    return replace(
        state,
        calls=(),
        subagents=tuple(subagent for subagent in earlier.subagents if subagent.is_node),
        turn=turn,
        turns=earlier.turns,
        history=earlier.history,
        archived=earlier.archived,
        context_tokens=earlier.context_tokens,
        plan=earlier.plan,
        design=earlier.design,
        review=earlier.review,
        findings=earlier.findings,
        cleared_at=earlier.cleared_at,
        spans=earlier.spans,
        dropped=earlier.dropped,
        unshown=earlier.unshown,
        folders=earlier.folders,
        last_cell=earlier.last_cell,
        memory=earlier.memory,
        memory_corrected=earlier.memory_corrected,
        unreported_commands=earlier.unreported_commands,
        **without_fallback(state),
    )


def fold(state: State, record: e.Record) -> State:
    """Return the state after one more record.

    Any record may follow any state, because a damaged ledger can have lost the records between.
    """
    if record.thread == SHELL_THREAD:
        return fold_side_command(state, record)
    if record.thread == REPLAY_THREAD:  # It costs money and changes nothing else, not even which session is `last`.
        spent = record.event.usage if isinstance(record.event, e.ModelOutcome) else Usage()
        return replace(state, seq=record.seq, usage=state.usage + spent)
    state = _fold_other_thread(state, record) if record.thread else _fold_own_thread(state, record)
    turn = state.turn
    if turn and turn.flow:
        flow = flow_state.fold_flow(turn.flow, record)
        if flow is not turn.flow:
            turn = replace(turn, flow=flow)
            state = replace(state, turn=turn)
    if turn and turn.status in ("running", "waiting"):
        status: Status = "waiting" if state.waits else "running"
        return state if turn.status == status else replace(state, turn=replace(turn, status=status))
    return state


def _fold_own_thread(state: State, record: e.Record) -> State:
    """Apply a record of the conversation that this is the state of."""
    calls = calls_after(state, record)
    subagents = tuple(filter(None, (_subagent_after(subagent, record, calls) for subagent in state.subagents)))
    begins_session = not state.created or isinstance(record.event, e.SessionForked)
    return replace(
        state,
        seq=record.seq,
        created=record.time if begins_session else state.created,
        updated=record.time,
        last_used=last_used_after(state, record),
        calls=calls,
        subagents=subagents,
        turn=turn_after(state, record),
        unreported_jobs=unreported_jobs_after(state, record.event),
        **history_fields(state, record),
        **(session_fields(state, record) | fallback_fields(state, record.event)),
    )


def _subagent_after(subagent: Subagent, record: e.Record, calls: tuple[OpenCall, ...]) -> Subagent | None:
    """Apply a record of the main conversation to an open thread. Return None if the record ends that thread."""
    if not subagent.is_node and not any(subagent.started.call_id == open_call.call.id for open_call in calls):
        return None
    match record.event:
        case e.SettingsChanged() | e.FallbackEnded() | e.WorkspaceMoved() | e.RecordsLost():
            return replace(subagent, state=fold(subagent.state, record))
        case e.MessageSent() | e.ConversationCleared() | e.TurnEnded(status="cancelled") if subagent.is_node:
            return None
        case e.PlanUpdated(accepted=True) if subagent.is_node and not subagent.step:  # It offered a flow's plan.
            return None
        case e.TurnEnded(status="failed" | "limit") if subagent.is_node:
            # The user has now been told, so resuming tries the step again.
            return replace(subagent, state=fold(fold(subagent.state, record), replace(record, event=e.TurnResumed())))
    return subagent


def _new_subagent(state: State, record: e.Record, event: e.SubagentStarted | e.NodeStarted) -> Subagent:
    """Open a thread, whose conversation begins with its task as a message."""

    def state_after(message: e.MessageSent) -> State:
        return fold(State(settings=state.settings), e.Record(record.seq, record.time, message))

    if isinstance(event, e.SubagentStarted):
        return Subagent(record.thread, event, state_after(e.MessageSent(event.task)))
    return Subagent(
        thread=record.thread,
        started=e.SubagentStarted(call_id="", label=event.place.label, task=event.task),
        state=state_after(e.MessageSent(event.task, event.images, event.files)),
        step=event.place.step,
    )


def _fold_other_thread(state: State, record: e.Record) -> State:
    """Apply a record of a sub-agent, a flow or a side call. What it spends and changes counts here too."""
    event = record.event
    subagents = state.subagents
    turn = state.turn
    usage = state.usage
    if isinstance(event, e.SubagentStarted | e.NodeStarted):
        subagents = (
            *(other for other in subagents if other.thread != record.thread),
            _new_subagent(state, record, event),
        )
        if turn and isinstance(event, e.NodeStarted) and event.place.kind in ("model", "agent"):
            turn = replace(turn, spent=replace(turn.spent, steps=turn.spent.steps + 1))
    elif isinstance(event, e.NodeFinished):
        subagents = tuple(other for other in subagents if other.thread != record.thread)
    elif subagent := state.subagent(record.thread):
        updated = replace(subagent, state=fold(subagent.state, replace(record, thread="")))
        subagents = tuple(updated if other is subagent else other for other in subagents)
    if isinstance(event, e.ModelOutcome):
        usage += event.usage
    if turn and (turn.status in ("running", "waiting") or isinstance(event, e.FilesChanged)):
        # Sub-agents work side by side, so each gets its share of the clock.
        turn = charged(turn, event, share_of_time=1 / max(len(subagents), 1))
    return replace(
        state,
        seq=record.seq,
        updated=record.time,
        last_used=last_used_after(state, record),
        subagents=subagents,
        turn=turn,
        usage=usage,
        outages=outages_after(state, event),
        unreported_jobs=unreported_jobs_after(state, event),
    )
