"""How a record changes the turn, including what the turn has spent."""

from dataclasses import replace

from wakeline.core import events as e
from wakeline.core import flow_state
from wakeline.core.state import CallOrigin, Spent, State, Turn
from wakeline.core.versions import net_changes

_DELEGATION = "delegate"  # Events give no traits, so the tool is known by the name that ledgers hold.


def turn_after(state: State, record: e.Record) -> Turn | None:
    """Return the turn after a record."""
    event = record.event
    turn = state.turn
    if isinstance(event, e.MessageSent):
        work_began = turn.work_began if turn and turn.unfinished else record.seq
        flow = flow_state.FlowState(event.flow) if event.flow else None
        return Turn(began=record.seq, request=event.text, work_began=work_began, flow=flow)
    if isinstance(event, e.ConversationCleared):
        return None
    if turn is None:
        if not isinstance(event, e.ModelReplied):
            return None
        turn = Turn(began=record.seq, work_began=record.seq)  # The record of its message was lost.
    turn = charged(turn, event, share_of_time=1)
    match event:
        case e.ModelReplied():
            spent = replace(turn.spent, steps=turn.spent.steps + 1)
            response = event.text if event.is_answer else ""
            return replace(
                turn, status="running", reply=record, response=response, spent=spent, checked=False, reviewed=False
            )
        case e.CommandReceived(applied=True):
            return replace(turn, steered_remotely=True)
        case e.FlowFinished(answer=answer):
            return replace(turn, response=answer)
        case e.NoteAdded(kind="budget"):
            return replace(turn, spent=replace(turn.spent, nudged=True))
        case e.NoteAdded(kind="continue"):
            usage = replace(turn.spent.usage, input_tokens=0)
            continues = turn.spent.continues + 1
            return replace(turn, spent=replace(turn.spent, usage=usage, nudged=False, continues=continues))
        case e.NoteAdded(kind="conclude"):
            return replace(turn, concluding=turn.spent.steps + 1)
        case e.NoteAdded(kind="try_again") | e.MessageDelivered():
            return replace(turn, reply=None, response="")
        case e.PlanUpdated(accepted=True):
            return replace(turn, plan_accepted=True)
        case e.SettingsChanged(settings=settings) if settings.plan != state.settings.plan:
            return replace(turn, plan_accepted=False)
        case e.CommandTyped(check=True):
            return replace(turn, checked=True)
        case e.CallFinished(outcome="interrupted" | "not_run") if _is_checking(state):
            return replace(turn, checked=False)
        case e.ReviewFinished() if event.round:
            turn = replace(turn, reviewed=True, reviews=event.round)
            return replace(turn, reply=None, response="") if event.sent_back else turn
        case e.TurnEnded(status=status, error=error):
            return replace(turn, status=status, error=error)
        case e.TurnResumed():
            if turn.status == "limit":
                turn = replace(turn, spent=Spent(), concluding=0)
            return replace(turn, status="running", error=None)
    return turn


def _is_checking(state: State) -> bool:
    return any(call.origin is CallOrigin.CHECK for call in state.calls)


def charged(turn: Turn, event: e.Event, share_of_time: float) -> Turn:
    """Add an event's tokens, time and changed files to the turn.

    Only work that was timed counts, and not the hours that an approval waited or a crashed session lay closed.
    """
    if isinstance(event, e.FilesChanged):
        return replace(turn, files=net_changes(turn.files, event.changes))
    if isinstance(event, e.ModelOutcome):
        spent = replace(turn.spent, usage=turn.spent.usage + event.usage)
        turn = replace(turn, usage=turn.usage + event.usage, spent=spent)
    if not isinstance(event, e.ModelReplied | e.CallFinished | e.ModelFailed):
        return turn
    seconds = (event.retry_in_s or 0) if isinstance(event, e.ModelFailed) else event.duration_s
    if isinstance(event, e.CallFinished) and event.tool == _DELEGATION:
        return turn  # Its sub-agents have been charged already.
    return replace(turn, spent=replace(turn.spent, seconds=turn.spent.seconds + seconds * share_of_time))
