"""How a record changes the parts of the state that outlast a call or a turn."""

from dataclasses import replace
from typing import Any, assert_never, cast

from wakeline.core import events as e
from wakeline.core import memory
from wakeline.core.findings import Findings
from wakeline.core.history import History
from wakeline.core.state import EndedJob, Snapshot, State
from wakeline.core.text import one_line
from wakeline.core.values import Attachment, Settings, Usage

_MOST_ARCHIVED = 300  # This is enough records for the loop guard to look back over.
_MOST_FOLDERS = 20
_TITLE_CHARACTERS = 60
_PYTHON_CELL = "execute_python"  # Events give no traits, so the tool is known by the name that ledgers hold.

Fields = dict[str, Any]  # These are new values for some of the fields of `State`, by name.


def session_fields(state: State, record: e.Record) -> Fields:
    """Return the fields of the state that a record changes, apart from the history, the open calls and the turn.

    Every event is named here. A new one may also matter to `history_fields`, `calls_after` or `turn_after`.
    """
    event = cast(e.AnyEvent, record.event)
    match event:
        case e.SessionStarted(session_id=session_id, workspace=workspace):
            return {"id": session_id, "workspace": workspace}
        case e.SessionForked():
            return {"name": "", "usage": Usage(), "snapshots": (), "jobs": (), "queued": (), "rewinding": None}
        case e.SnapshotSaved(name=name):
            snapshot = Snapshot(name, seq=record.seq, time=record.time, turns=state.turns, checkpoint=event.checkpoint)
            return {"snapshots": (*_snapshots_without(state, name), snapshot)}
        case e.SnapshotDeleted(name=name):
            return {"snapshots": _snapshots_without(state, name)}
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
            return {
                "cleared_at": record.seq,
                "prepared": None,
                "context_tokens": 0,
                "queued": (),
                "plan": (),
                "design": "",
                "review": None,
                "findings": Findings(),
                "spans": 0,
                "dropped": frozenset(),
                "unshown": (),
                "folders": (),
                "last_cell": "",
                "unreported_commands": (),
            }
        case e.ConversationCompacted():
            remaining = (later.event for later in state.history if later.seq > event.last)
            finished_calls = (result.call_id for result in remaining if isinstance(result, e.CallFinished))
            dropped = state.dropped.intersection(finished_calls)
            return {"spans": event.span, "context_tokens": event.tokens_after, "dropped": dropped}
        case e.ResultsDropped(calls=calls):
            return {"spans": event.span, "context_tokens": event.tokens_after, "dropped": state.dropped.union(calls)}
        case e.MessageQueued():
            return {"queued": (*state.queued, (record.seq, event))}
        case e.MessageTakenBack(queued=seq):
            return {"queued": _queue_without(state, seq)}
        case e.MessageDelivered(queued=seq):
            return {"queued": _queue_without(state, seq), **_attachment_fields(state, event.files)}
        case e.MessageSent(text=text):
            return {
                "title": state.title if state.turns else one_line(text, _TITLE_CHARACTERS),
                "turns": state.turns + 1,
                "review": None,
                **_attachment_fields(state, event.files),
            }
        case e.FileShown(file=file):
            return {"unshown": tuple(other for other in state.unshown if other != file)}
        case e.PlanUpdated(steps=steps):
            return {"plan": steps, "design": event.design}
        case e.ReviewFinished():
            return {"review": event, "findings": state.findings.after_review(event)}
        case e.FindingDecided():
            return {"findings": state.findings.after_decision(event)}
        case e.ModelReplied(usage=usage):
            sent_back = 0 if event.finish_reason == e.ENDLESS else usage.output_tokens
            return {"usage": state.usage + usage, "context_tokens": usage.input_tokens + sent_back}
        case e.ModelFailed(usage=usage) | e.ReplyCut(usage=usage):
            return {"usage": state.usage + usage}
        case e.CallStarted(tool=tool) if tool == _PYTHON_CELL:
            return {"last_cell": event.call_id}
        case e.CallStarted(folder=folder) if folder:
            return {"folders": _with_folders(state, [folder, *event.other_folders])}
        case e.MemoryUpdated(by=by):
            corrected = record.seq if by in ("user", "workspace") else state.memory_corrected
            return {"memory": memory.updated(state.memory, event.added, event.removed), "memory_corrected": corrected}
        case e.NoteMemorized(note=note) if note.scope == "session":
            return {"notes": (*(other for other in state.notes if not note.id or other.id != note.id), note)}
        case e.GrantAdded(grant=grant) if grant.scope == "session" and grant not in state.grants:
            return {"grants": (*state.grants, grant)}
        case e.GrantRevoked(grant=grant):
            return {"grants": tuple(kept for kept in state.grants if kept != grant)}
        case e.NoteAdded(kind="command", basis=call_id):
            unreported = (command for command in state.unreported_commands if command.call.id != call_id)
            return {"unreported_commands": tuple(unreported)}
        case e.RecordsLost():
            return {"side_calls": tuple(replace(call, doubtful=True) for call in state.side_calls)}
        case (
            e.ClockLagged()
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
            | e.RequestReplayed()
            | e.ModelFellBack()
            | e.FallbackEnded()
            | e.ContentWithheld()
            | e.ApprovalRequested()
            | e.QuestionAsked()
            | e.CallEdited()
            | e.CallDecided()
            | e.CallStarted()
            | e.CallFinished()
            | e.FilesChanged()
            | e.OutputKept()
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


def _snapshots_without(state: State, name: str) -> tuple[Snapshot, ...]:
    return tuple(snapshot for snapshot in state.snapshots if snapshot.name.casefold() != name.casefold())


def _queue_without(state: State, seq: int) -> tuple[tuple[int, e.MessageQueued], ...]:
    return tuple((queued_at, message) for queued_at, message in state.queued if queued_at != seq)


def _attachment_fields(state: State, files: tuple[Attachment, ...]) -> Fields:
    """Queue the attachments to be shown, and count their folders among those that the agent works in."""
    folders = [file.path.rpartition("/")[0] for file in files]
    return {"unshown": (*state.unshown, *files), "folders": _with_folders(state, list(filter(None, folders)))}


def _with_folders(state: State, new: list[str]) -> tuple[str, ...]:
    return (*(folder for folder in state.folders if folder not in new), *new)[-_MOST_FOLDERS:]


def _destination(settings: Settings) -> tuple[str, str | None]:
    return settings.model_name, settings.base_url


def _model_choice(settings: Settings) -> tuple[object, ...]:
    return *_destination(settings), settings.max_tokens


def history_fields(state: State, record: e.Record) -> Fields:
    match record.event:
        case e.ConversationCleared():
            return {"history": History().add(record), "archived": ()}
        case e.ConversationCompacted(last=last):
            records = [earlier for earlier in state.history if not isinstance(earlier.event, e.ConversationCompacted)]
            archived = (*state.archived, *(earlier for earlier in records if earlier.seq <= last))[-_MOST_ARCHIVED:]
            return {
                "history": History.of([record, *(earlier for earlier in records if earlier.seq > last)]),
                "archived": archived,
            }
    return {"history": state.history.add(record)}


def fallback_fields(state: State, event: e.Event) -> Fields:
    """Return the fields that change when a thread moves to a fallback, or back to its own model."""
    match event:
        case e.ModelFellBack():
            return {"fallback": event.fallback, "outages": outages_after(state, event), "prepared": None}
        case e.MessageSent() | e.FallbackEnded() | e.ConversationCleared():
            return without_fallback(state)
        case e.TurnResumed() if state.status == "failed":
            return without_fallback(state)
        case e.SettingsChanged(settings=settings) if _destination(settings) != _destination(state.settings):
            return without_fallback(state)
    return {}


def without_fallback(state: State) -> Fields:
    if state.fallback:
        return {"fallback": None, "outages": (), "prepared": None}
    return {"outages": ()}


def outages_after(state: State, event: e.Event) -> tuple[e.ModelFellBack, ...]:
    if isinstance(event, e.ModelFellBack) and not event.repeats:
        return (*state.outages, event)
    return state.outages


def unreported_jobs_after(state: State, event: e.Event) -> tuple[EndedJob, ...]:
    """Return the jobs that have ended, less those that a model in any thread has been told of."""
    jobs = state.unreported_jobs
    match event:
        case e.JobEnded(last_lines=str()):
            return (*jobs, *(EndedJob(started, event) for started in state.jobs if started.number == event.number))
        case e.NoteAdded(kind="job"):
            return tuple(job for job in jobs if str(job.ended.number) != event.basis)
        case e.CallFinished(ended_job=int(number)):
            return tuple(job for job in jobs if job.ended.number != number)
        case e.ConversationCleared():
            return ()
    return jobs


def last_used_after(state: State, record: e.Record) -> str:
    used = record.event.place if isinstance(record.event, e.ClockLagged) else record.time
    return max(state.last_used, used)
