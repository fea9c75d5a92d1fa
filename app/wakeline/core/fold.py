"""From a ledger's records to the session's state. It reads no clock, file or network."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, assert_never, cast

from wakeline.core import events as e
from wakeline.core import flow_state, memory
from wakeline.core.history import History
from wakeline.core.state import CallOrigin, OpenCall, Snapshot, Spent, State, Subagent, Turn
from wakeline.core.text import one_line
from wakeline.core.values import Attachment, Settings, Status
from wakeline.core.versions import net_changes

_MOST_ARCHIVED = 300  # enough for the loop guard to look back over
_MOST_FOLDERS = 20


class _StoredToolName:
    """Events name a call's tool but not its traits, so the fold knows these two by the names that ledgers hold."""

    PYTHON_CELL = "execute_python"
    DELEGATION = "delegate"


# What a rewind takes back. Settings, grants, notes and what has been spent are the user's, and stay.
_CONVERSATION = (
    *("history", "archived", "turn", "turns", "context_tokens", "plan", "review", "cleared_at", "spans", "unshown"),
    *("folders", "last_cell", "memory", "memory_corrected", "dropped"),
)


def replay(records: Sequence[e.Record]) -> State:
    """A rewind needs a state from earlier in the ledger, so only this can fold one, and `fold` by itself cannot."""
    events = (record.event for record in records)
    wanted = sorted({each.to for each in events if isinstance(each, e.Rewound) and each.to is not None}, reverse=True)
    state, earlier = State(), {}
    for record in records:
        while wanted and wanted[-1] < record.seq:
            earlier[wanted.pop()] = state
        if isinstance(record.event, e.Rewound) and record.event.to in earlier:
            state = _as_it_was(state, earlier[record.event.to])
        state = fold(state, record)
    return state


def _as_it_was(state: State, earlier: State) -> State:
    nodes = tuple(each for each in earlier.subagents if each.is_node)
    state = replace(state, calls=(), subagents=nodes, **{name: getattr(earlier, name) for name in _CONVERSATION})
    if state.turn and state.turn.status in ("running", "waiting"):
        return replace(state, turn=replace(state.turn, status="interrupted"))
    return state


def fold(state: State, record: e.Record) -> State:
    """Total: any record may follow any state, because a damaged ledger can have lost those between."""
    state = _other_thread(state, record) if record.thread else _own_thread(state, record)
    if (turn := state.turn) and turn.flow and (flow := flow_state.folded(turn.flow, record)) is not turn.flow:
        state = replace(state, turn=(turn := replace(turn, flow=flow)))
    if turn and turn.status in ("running", "waiting"):
        status: Status = "waiting" if state.waits else "running"
        return state if turn.status == status else replace(state, turn=replace(turn, status=status))
    return state


def _own_thread(state: State, record: e.Record) -> State:
    event, calls = record.event, _calls(state, record)
    subagents = tuple(filter(None, (_following(each, record, calls) for each in state.subagents)))
    return replace(
        state,
        seq=record.seq,
        created=record.time if isinstance(event, e.SessionForked) else state.created or record.time,
        updated=record.time,
        last_used=_last_used(state, record),
        calls=calls,
        subagents=subagents,
        turn=_turn(state, record),
        **_history(state, record),
        **_session(state, record),
    )


def _following(subagent: Subagent, record: e.Record, calls: tuple[OpenCall, ...]) -> Subagent | None:
    """What a record of the conversation itself means for a thread. None if that is over."""
    if not subagent.is_node and not any(subagent.started.call_id == each.call.id for each in calls):
        return None
    match record.event:
        case e.SettingsChanged() | e.WorkspaceMoved() | e.RecordsLost():
            return replace(subagent, state=fold(subagent.state, record))
        case e.MessageSent() | e.ConversationCleared() | e.TurnEnded(status="cancelled") if subagent.is_node:
            return None
        case e.PlanUpdated(accepted=True) if subagent.is_node and not subagent.step:  # It offered a flow's plan.
            return None
        case e.TurnEnded(status="failed" | "limit") if subagent.is_node:
            # The user has now been told, so resuming tries the step again.
            return replace(subagent, state=fold(fold(subagent.state, record), replace(record, event=e.TurnResumed())))
    return subagent


def _opened(state: State, record: e.Record, event: e.SubagentStarted | e.NodeStarted) -> Subagent:
    def fresh(message: e.MessageSent) -> State:
        return fold(State(settings=state.settings), e.Record(record.seq, record.time, message))

    if isinstance(event, e.SubagentStarted):
        return Subagent(record.thread, event, fresh(e.MessageSent(event.task)))
    started, message = e.SubagentStarted("", event.place.label, event.task), (event.task, event.images, event.files)
    return Subagent(record.thread, started, fresh(e.MessageSent(*message)), event.place.step)


def _other_thread(state: State, record: e.Record) -> State:
    """What is spent and changed there counts here too."""
    event, subagents, turn, usage = record.event, state.subagents, state.turn, state.usage
    if isinstance(event, e.SubagentStarted | e.NodeStarted):
        subagents = (*(each for each in subagents if each.thread != record.thread), _opened(state, record, event))
        if turn and isinstance(event, e.NodeStarted) and event.place.kind in ("model", "agent"):
            turn = replace(turn, spent=replace(turn.spent, steps=turn.spent.steps + 1))
    elif isinstance(event, e.NodeFinished):
        subagents = tuple(each for each in subagents if each.thread != record.thread)
    elif subagent := state.subagent(record.thread):
        moved = replace(subagent, state=fold(subagent.state, replace(record, thread="")))
        subagents = tuple(moved if each is subagent else each for each in subagents)
    if isinstance(event, e.ModelReplied | e.ModelFailed | e.ReplyCut):
        usage += event.usage
    if turn and (turn.status in ("running", "waiting") or isinstance(event, e.FilesChanged)):
        # Sub-agents work side by side, so each gets its share of the clock.
        turn = _charged(turn, event, 1 / max(len(subagents), 1))
    return replace(
        state,
        seq=record.seq,
        updated=record.time,
        last_used=_last_used(state, record),
        subagents=subagents,
        turn=turn,
        usage=usage,
    )


def _last_used(state: State, record: e.Record) -> str:
    used = record.event.place if isinstance(record.event, e.ClockLagged) else record.time
    return max(state.last_used, used)


def _history(state: State, record: e.Record) -> dict[str, Any]:
    match record.event:
        case e.ConversationCleared():
            return {"history": History().add(record), "archived": ()}
        case e.ConversationCompacted(last=last):
            records = [each for each in state.history if not isinstance(each.event, e.ConversationCompacted)]
            archived = (*state.archived, *(each for each in records if each.seq <= last))[-_MOST_ARCHIVED:]
            return {
                "history": History.of([record, *(each for each in records if each.seq > last)]),
                "archived": archived,
            }
    return {"history": state.history.add(record)}


def _session(state: State, record: e.Record) -> dict[str, Any]:
    """Return the fields of the state that a record changes, apart from the history, the open calls and the turn.

    Every event is named here. For a new one, see too whether `_history`, `_calls` or `_turn` must know of it.
    """
    event = cast(e.AnyEvent, record.event)
    match event:
        case e.SessionStarted(session_id=session_id, workspace=workspace):
            return {"id": session_id, "workspace": workspace}
        case e.SessionForked():
            names = "name", "usage", "snapshots", "jobs", "queued", "rewinding"
            return {name: getattr(State(), name) for name in names}
        case e.SnapshotSaved() | e.SnapshotDeleted():
            others = tuple(each for each in state.snapshots if each.name.casefold() != event.name.casefold())
            if isinstance(event, e.SnapshotDeleted):
                return {"snapshots": others}
            return {
                "snapshots": (*others, Snapshot(event.name, record.seq, record.time, state.turns, event.checkpoint))
            }
        case e.Rewound():
            return {"rewinding": record}
        case e.RewindFinished():
            return {"rewinding": None}
        case e.JobStarted(number=number):
            return {"jobs": (*state.jobs, event), "jobs_started": number}
        case e.JobEnded(number=number):
            return {"jobs": tuple(job for job in state.jobs if job.number != number)}
        case e.WorkspaceMoved(workspace=workspace):
            return {"workspace": workspace, "prepared": None}
        case e.SessionRenamed(name=name):
            return {"name": name}
        case e.SettingsChanged(settings=settings):
            same_model = _model_choice(settings) == _model_choice(state.settings)
            modes = event.kept or state.kept_modes
            return {"settings": settings, "kept_modes": modes, "prepared": state.prepared if same_model else None}
        case e.ModelPrepared():
            return {"prepared": event}
        case e.ConversationCleared():
            lost = "prepared", "context_tokens", "queued", "plan", "review", "spans", "unshown", "folders", "last_cell"
            return {name: getattr(State(), name) for name in lost} | {"cleared_at": record.seq, "dropped": frozenset()}
        case e.ConversationCompacted():
            kept = (each.event for each in state.history if each.seq > event.last)
            dropped = state.dropped.intersection(each.call_id for each in kept if isinstance(each, e.CallFinished))
            return {"spans": event.span, "context_tokens": event.tokens_after, "dropped": dropped}
        case e.ResultsDropped(calls=calls):
            return {"spans": event.span, "context_tokens": event.tokens_after, "dropped": state.dropped.union(calls)}
        case e.MessageQueued():
            return {"queued": (*state.queued, (record.seq, event))}
        case e.MessageTakenBack(queued=seq):
            return {"queued": tuple(each for each in state.queued if each[0] != seq)}
        case e.MessageDelivered(queued=seq):
            return {"queued": tuple(each for each in state.queued if each[0] != seq), **_attached(state, event.files)}
        case e.MessageSent(text=text):
            news = {
                "title": state.title if state.turns else one_line(text, 60),
                "turns": state.turns + 1,
                "review": None,
            }
            return news | _attached(state, event.files)
        case e.FileShown(file=file):
            return {"unshown": tuple(each for each in state.unshown if each != file)}
        case e.PlanUpdated(steps=steps):
            return {"plan": steps}
        case e.ReviewFinished():
            return {"review": event}
        case e.ModelReplied(usage=usage):
            sent_back = 0 if event.finish_reason == e.ENDLESS else usage.output_tokens
            return {"usage": state.usage + usage, "context_tokens": usage.input_tokens + sent_back}
        case e.ModelFailed(usage=usage) | e.ReplyCut(usage=usage):
            return {"usage": state.usage + usage}
        case e.CallStarted(tool=_StoredToolName.PYTHON_CELL):
            return {"last_cell": event.call_id}
        case e.CallStarted(folder=folder) if folder:
            return {"folders": _with_folders(state, [folder])}
        case e.MemoryUpdated(by=by):
            corrected = record.seq if by in ("user", "workspace") else state.memory_corrected
            return {"memory": memory.updated(state.memory, event.added, event.removed), "memory_corrected": corrected}
        case e.NoteMemorized(note=note) if note.scope == "session":
            return {"notes": (*(each for each in state.notes if not note.id or each.id != note.id), note)}
        case e.GrantAdded(grant=grant) if grant.scope == "session" and grant not in state.grants:
            return {"grants": (*state.grants, grant)}
        case e.GrantRevoked(grant=grant):
            return {"grants": tuple(kept for kept in state.grants if kept != grant)}
        case (
            e.RecordsLost()
            | e.ClockLagged()
            | e.NoticeShown()
            | e.NoteAdded()
            | e.CommandTyped()
            | e.CallNested()
            | e.NoteMemorized()
            | e.SubagentStarted()
            | e.NodesPassed()
            | e.NodeStarted()
            | e.NodeCalled()
            | e.NodeWaited()
            | e.NodeFinished()
            | e.EventEmitted()
            | e.FlowFinished()
            | e.ModelRequested()
            | e.ContentWithheld()
            | e.ApprovalRequested()
            | e.QuestionAsked()
            | e.CallEdited()
            | e.CallDecided()
            | e.CallStarted()
            | e.CallFinished()
            | e.FilesChanged()
            | e.HookStarted()
            | e.HookFinished()
            | e.CommandReceived()
            | e.ArtifactStored()
            | e.GrantAdded()
            | e.TurnResumed()
            | e.TurnEnded()
        ):
            return {}
        case _:
            assert_never(event)


def _attached(state: State, files: tuple[Attachment, ...]) -> dict[str, Any]:
    folders = [(file.seen[0] if file.seen else file.name).rpartition("/")[0] for file in files]
    return {"unshown": (*state.unshown, *files), "folders": _with_folders(state, list(filter(None, folders)))}


def _with_folders(state: State, new: list[str]) -> tuple[str, ...]:
    return (*(each for each in state.folders if each not in new), *new)[-_MOST_FOLDERS:]


def _model_choice(settings: Settings) -> tuple[object, ...]:
    return settings.model_name, settings.base_url, settings.max_tokens


def _calls(state: State, record: e.Record) -> tuple[OpenCall, ...]:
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
            return tuple(call for call in change(finished.cell, nested_result=event) if call.call.id != event.call_id)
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
        began = turn.work_began if turn and turn.unfinished else record.seq
        return Turn(record.seq, event.text, began, flow=flow_state.FlowState(event.flow) if event.flow else None)
    if isinstance(event, e.ConversationCleared):
        return None
    if turn is None:
        if not isinstance(event, e.ModelReplied):
            return None
        turn = Turn(record.seq, work_began=record.seq)
    turn = _charged(turn, event, 1)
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
            usage, continues = replace(turn.spent.usage, input_tokens=0), turn.spent.continues + 1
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
            turn = replace(turn, spent=Spent(), concluding=0) if turn.status == "limit" else turn
            return replace(turn, status="running", error=None)
    return turn


def _is_checking(state: State) -> bool:
    return any(call.origin is CallOrigin.CHECK for call in state.calls)


def _charged(turn: Turn, event: e.Event, share_of_time: float) -> Turn:
    """Only work that was timed counts: not the hours that an approval waited or a crashed session lay closed."""
    if isinstance(event, e.FilesChanged):
        return replace(turn, files=net_changes(turn.files, event.changes))
    if isinstance(event, e.ModelReplied | e.ModelFailed | e.ReplyCut):
        spent = replace(turn.spent, usage=turn.spent.usage + event.usage)
        turn = replace(turn, usage=turn.usage + event.usage, spent=spent)
    if not isinstance(event, e.ModelReplied | e.CallFinished | e.ModelFailed):
        return turn
    seconds = event.retry_in_s or 0 if isinstance(event, e.ModelFailed) else event.duration_s
    if isinstance(event, e.CallFinished) and event.tool == _StoredToolName.DELEGATION:
        return turn  # Its sub-agents have been charged already.
    return replace(turn, spent=replace(turn.spent, seconds=turn.spent.seconds + seconds * share_of_time))
