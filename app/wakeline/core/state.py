"""A session's state: a pure fold over its ledger, the same live, resumed and replayed."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import reduce
from typing import Any, Literal

from wakeline.core import events as e
from wakeline.core.history import History
from wakeline.core.text import one_line
from wakeline.core.values import Grant, Settings, Status, Step, ToolCall, Usage


@dataclass(frozen=True, slots=True)
class OpenCall:
    """A call that has no result yet."""

    call: ToolCall
    phase: Literal["proposed", "asking", "allowed", "started"] = "proposed"
    asked: e.ApprovalRequested | e.QuestionAsked | None = None
    started: e.CallStarted | None = None
    edits: tuple[str, ...] = ()  # who changed its arguments, in order
    refusal: e.CallDecided | None = None  # it was refused, and its result is still to be written
    doubtful: bool = False  # records about it were lost
    typed: bool = False  # by the user, and not proposed by the model


@dataclass(frozen=True, slots=True)
class Spent:
    """What counts against the limits. Resuming after a limit starts it again."""

    steps: int = 0
    usage: Usage = field(default_factory=Usage)
    seconds: float = 0.0  # at work, not waiting for the user
    nudged: bool = False


@dataclass(frozen=True, slots=True)
class Turn:
    status: Status = "running"
    usage: Usage = field(default_factory=Usage)
    spent: Spent = field(default_factory=Spent)
    reply: e.Record | None = None  # the model's latest, unless a note has been sent since
    response: str = ""
    files_changed: frozenset[str] = frozenset()
    error: str | None = None

    @property
    def unfinished(self) -> bool:
        return self.status not in ("completed", "cancelled")


@dataclass(frozen=True, slots=True)
class State:
    id: str = ""
    workspace: str = ""
    name: str = ""
    title: str = ""
    created: str = ""
    updated: str = ""
    seq: int = 0
    settings: Settings = field(default_factory=Settings)
    prepared: e.ModelPrepared | None = None
    history: History = field(default_factory=History)  # since the conversation was last cleared
    turn: Turn | None = None
    turns: int = 0
    calls: tuple[OpenCall, ...] = ()
    grants: tuple[Grant, ...] = ()
    usage: Usage = field(default_factory=Usage)
    context_tokens: int = 0
    queued: tuple[tuple[int, e.MessageQueued], ...] = ()  # each with its seq
    plan: tuple[Step, ...] = ()
    review: e.ReviewFinished | None = None

    @property
    def pending(self) -> e.ApprovalRequested | e.QuestionAsked | None:
        """What the user is being asked."""
        return next((call.asked for call in self.calls if call.phase == "asking"), None)

    @property
    def status(self) -> Status | None:
        return self.turn.status if self.turn else None

    def open_call(self, call_id: str) -> OpenCall | None:
        return next((call for call in self.calls if call.call.id == call_id), None)


def replay(records: Iterable[e.Record]) -> State:
    return reduce(fold, records, State())


def fold(state: State, record: e.Record) -> State:
    """Total: any record may follow any state, because a damaged ledger can have lost those between."""
    changes = _session(state, record)
    calls = _calls(state, record.event)
    turn = _turn(state, record)
    if turn and turn.status in ("running", "waiting"):
        status: Status = "waiting" if any(call.phase == "asking" for call in calls) else "running"
        turn = turn if turn.status == status else replace(turn, status=status)
    history = History() if isinstance(record.event, e.ConversationCleared) else state.history
    return replace(
        state,
        seq=record.seq,
        created=state.created or record.time,
        updated=record.time,
        history=history.add(record),
        calls=calls,
        turn=turn,
        **changes,
    )


def _session(state: State, record: e.Record) -> dict[str, Any]:
    match record.event:
        case e.SessionStarted(session_id=session_id, workspace=workspace):
            return {"id": session_id, "workspace": workspace}
        case e.WorkspaceMoved(workspace=workspace):
            return {"workspace": workspace, "prepared": None}
        case e.SessionRenamed(name=name):
            return {"name": name}
        case e.SettingsChanged(settings=settings):
            same_model = _model_choice(settings) == _model_choice(state.settings)
            return {"settings": settings, "prepared": state.prepared if same_model else None}
        case e.ModelPrepared() as prepared:
            return {"prepared": prepared}
        case e.ConversationCleared():
            return {"prepared": None, "context_tokens": 0, "queued": (), "plan": (), "review": None}
        case e.MessageQueued() as queued:
            return {"queued": (*state.queued, (record.seq, queued))}
        case e.MessageTakenBack(queued=seq) | e.MessageDelivered(queued=seq):
            return {"queued": tuple(each for each in state.queued if each[0] != seq)}
        case e.PlanUpdated(steps=steps):
            return {"plan": steps}
        case e.ReviewFinished() as review:
            return {"review": review}
        case e.MessageSent(text=text):
            return {"title": state.title or one_line(text, 60), "turns": state.turns + 1}
        case e.ModelReplied(usage=usage):
            return {"usage": state.usage + usage, "context_tokens": usage.input_tokens + usage.output_tokens}
        case e.GrantAdded(grant=grant) if grant.scope == "session" and grant not in state.grants:
            return {"grants": (*state.grants, grant)}
        case e.GrantRevoked(grant=grant):
            return {"grants": tuple(kept for kept in state.grants if kept != grant)}
    return {}


def _model_choice(settings: Settings) -> tuple[object, ...]:
    return settings.model_name, settings.base_url, settings.max_tokens


def _calls(state: State, event: e.Event) -> tuple[OpenCall, ...]:
    def change(call_id: str, **values: Any) -> tuple[OpenCall, ...]:
        return tuple(replace(call, **values) if call.call.id == call_id else call for call in state.calls)

    match event:
        case e.ModelReplied(calls=calls):
            return tuple(map(OpenCall, calls))
        case e.CommandTyped(call=call):
            return (OpenCall(call, typed=True),)
        case e.ApprovalRequested() | e.QuestionAsked():
            return change(event.call_id, phase="asking", asked=event)
        case e.CallEdited(call=call, by=by) if before := state.open_call(call.id):
            return change(call.id, call=call, phase="proposed", asked=None, started=None, edits=(*before.edits, by))
        case e.CallDecided(allowed=True):
            return change(event.call_id, phase="allowed")
        case e.CallDecided():
            return change(event.call_id, phase="proposed", refusal=event)
        case e.CallStarted():
            return change(event.call_id, phase="started", started=event)
        case e.CallFinished():
            return tuple(call for call in state.calls if call.call.id != event.call_id)
        case e.RecordsLost() if any(call.typed for call in state.calls):
            return tuple(replace(call, phase="proposed", doubtful=True) for call in state.calls)
        case e.RecordsLost() if state.turn and state.turn.reply:
            # A record torn by a crash was not yet on disk, so the effect that waited for it never began.
            lost = event.seqs[:-1] if event.torn_end else event.seqs
            if any(seq > state.turn.reply.seq for seq in lost):
                return tuple(replace(call, phase="proposed", doubtful=True) for call in state.calls)
        case e.MessageSent() | e.ConversationCleared() | e.ModelRequested() | e.TurnEnded(status="completed"):
            return ()
    return state.calls


def _turn(state: State, record: e.Record) -> Turn | None:
    event, turn = record.event, state.turn
    if isinstance(event, e.MessageSent):
        return Turn()
    if isinstance(event, e.ConversationCleared):
        return None
    if turn is None:
        if not isinstance(event, e.ModelReplied):
            return None
        turn = Turn()
    match event:
        case e.ModelReplied(usage=usage):
            spent = turn.spent
            spent = Spent(spent.steps + 1, spent.usage + usage, spent.seconds + event.duration_s, spent.nudged)
            response = "" if event.calls else event.text
            return replace(
                turn, status="running", reply=record, response=response, usage=turn.usage + usage, spent=spent
            )
        case e.CallFinished() | e.ModelFailed():
            # Only work that was timed counts: not the hours that an approval waited or a crashed session lay closed.
            seconds = event.duration_s if isinstance(event, e.CallFinished) else event.retry_in_s or 0
            changed = {event.changed} if isinstance(event, e.CallFinished) and event.changed else None
            files = turn.files_changed | changed if changed else turn.files_changed
            return replace(turn, files_changed=files, spent=replace(turn.spent, seconds=turn.spent.seconds + seconds))
        case e.NoteAdded(kind="budget"):
            return replace(turn, spent=replace(turn.spent, nudged=True))
        case e.NoteAdded(kind="try_again") | e.MessageDelivered():
            return replace(turn, reply=None, response="")
        case e.TurnEnded(status=status, error=error):
            return replace(turn, status=status, error=error)
        case e.TurnResumed():
            return replace(turn, status="running", error=None, spent=Spent() if turn.status == "limit" else turn.spent)
    return turn
