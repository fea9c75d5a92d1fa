"""How a record changes the calls that have no result yet."""

from dataclasses import replace
from typing import Any

from wakeline.core import events as e
from wakeline.core.state import CallOrigin, OpenCall, State


def calls_after(state: State, record: e.Record) -> tuple[OpenCall, ...]:
    """Return the calls that are open after a record."""

    def change(call_id: str, **values: Any) -> tuple[OpenCall, ...]:
        return tuple(replace(call, **values) if call.call.id == call_id else call for call in state.calls)

    match event := record.event:
        case e.ModelReplied(calls=calls):
            return tuple(map(OpenCall, calls))
        case e.CommandTyped(call=call):
            return (OpenCall(call, CallOrigin.CHECK if event.check else CallOrigin.USER),)
        case e.NodeCalled(call=call, own=own):
            return (OpenCall(call, CallOrigin.NODE if own else CallOrigin.AGENT),)
        case e.CallNested(cell=cell, call=call):
            return (OpenCall(call, CallOrigin.CELL, cell=cell), *state.calls)
        case e.ApprovalRequested(effect="plan"):
            return change(event.call_id, phase="asking", asked=event, offers_plan=True)
        case e.ApprovalRequested() | e.QuestionAsked():
            return change(event.call_id, phase="asking", asked=event)
        case e.CallEdited(call=call, by=by) if before := state.open_call(call.id):
            return change(
                call.id,
                call=call,
                phase="proposed",
                asked=None,
                started=None,
                edits=(*before.edits, by),
                hooks_passed=(),
            )
        case e.HookFinished(point="beforeTool", ok=True) if before := state.open_call(event.call_id):
            return change(event.call_id, hooks_passed=(*before.hooks_passed, event.command))
        case e.CallDecided(allowed=True):
            return change(event.call_id, phase="allowed")
        case e.CallDecided():
            return change(event.call_id, phase="proposed", refusal=event)
        case e.CallStarted():
            return change(event.call_id, phase="started", started=event, started_at=record.seq)
        case e.CallFinished() if finished := state.open_call(event.call_id):
            with_cell_told = change(finished.cell, nested_result=event)
            return tuple(call for call in with_cell_told if call.call.id != event.call_id)
        case e.RecordsLost() if any(call.typed for call in state.calls):
            return tuple(replace(call, phase="proposed", doubtful=True) for call in state.calls)
        case e.RecordsLost() if state.turn and state.turn.reply:
            # A record torn by a crash was not yet on disk, so the effect that waited for it never began.
            if any(seq > state.turn.reply.seq for seq in event.damaged_seqs):
                return tuple(replace(call, phase="proposed", doubtful=True) for call in state.calls)
        case e.MessageSent() | e.ConversationCleared() | e.ModelRequested() | e.TurnEnded(status="completed"):
            return ()
    return state.calls
