"""One turn as the protocol's run: its status, its wait and its ledger, all made from the session's events."""

from copy import copy
from typing import assert_never, cast

from wakeline.core import events as e
from wakeline.core.costs import usage_data
from wakeline.core.state import REPLAY_THREAD, SHELL_THREAD
from wakeline.core.values import Json, Settings, Status, ToolCall, Usage
from wakeline.gateway.sessions.run_ledger import RunLedger, effect_of
from wakeline.host.display.approval_text import describe_approval
from wakeline.host.display.items import asks_the_user
from wakeline.host.display.reports import NOT_REVIEWED, review_result
from wakeline.host.handle.bundles import EntryPoint

_USUAL_WAIT: Json = {
    "reason": "user",
    "until": None,
    "prompt": None,
    "choices": None,
    "allow_free_text": True,
    "details": None,
}
_EFFECTS_BY_NODE_KIND = {"message": "answer_user", "subflow": "start_subworkflow"}

_CallEvent = e.ApprovalRequested | e.QuestionAsked | e.CallDecided | e.CallStarted | e.CallFinished


def wait_key(call_id: str, seq: int) -> str:
    """Return a key for one asking, so that an answer never reaches arguments that were edited after it was given."""
    return f"user:{call_id}:{seq}"


class RunView:
    def __init__(self, session_id: str, first: e.Record, settings: Settings) -> None:
        assert isinstance(first.event, e.MessageSent)
        self.id = f"{session_id}-{first.seq}"
        self.message = first.event
        self.message_seq = first.seq
        self.answer = ""
        self.usage = Usage()
        agent = EntryPoint.of_agent(settings.agent)
        # A client that starts a run replaces this with what it asked for.
        self.origin: Json = {"session_id": session_id, "bundle_id": agent.bundle_id, "flow_id": agent.flow_id}
        if flow := self.message.flow:
            self.origin |= {"bundle_id": None, "flow_id": flow.flow}
        self._session_id = session_id
        self._ledger = RunLedger(self.id, session_id)
        self._status: Status = "running"
        self._pause_reason = ""
        self._error: str | None = None
        self._created_at = first.time
        self._updated_at = first.time
        self._waits: dict[str, Json] = {}  # By the call, or the flow's thread, that waits.
        self._limits = {"max_iterations": settings.max_iterations, "max_tokens": settings.max_tokens}
        self._wants_review = settings.review
        self._review: e.ReviewFinished | None = None  # The review of the latest answer.
        self._flow_output: Json | None = None
        self._calls: dict[str, ToolCall] = {}
        self._tasks = {"": self.message.text}  # By thread.

    def successor(self, record: e.Record) -> "RunView":
        """Return a new run for a turn that is resumed after its run has ended, as clients have stopped reading that."""
        run = copy(self)
        run.id = f"{self._session_id}-{record.seq}"
        run._ledger = self._ledger.successor(run.id)
        run._status = "running"
        run._created_at = record.time
        run._waits = dict(self._waits)
        return run

    @property
    def records(self) -> list[Json]:
        return self._ledger.records

    @property
    def has_ended(self) -> bool:
        return self._status in ("completed", "failed", "cancelled")

    @property
    def workflow_id(self) -> str:
        bundle = self.origin.get("bundle_id")
        version = self.origin.get("bundle_version")
        flow = self.origin.get("flow_id")
        if not bundle:
            return str(flow)
        return f"{bundle}@{version}:{flow}" if version else f"{bundle}:{flow}"

    def summary(self, *, is_driven: bool) -> Json:
        """Describe the run. `is_driven` tells whether any process is carrying the turn on."""
        pause_reason = None
        wait = None
        if self._status == "running":
            pause_reason = self._why_paused(is_driven=is_driven)
            wait = self._current_wait(pause_reason)
        summary: Json = {
            "run_id": self.id,
            "workflow_id": self.workflow_id,
            "status": "waiting" if wait else self._status,
            "current_node": self._ledger.current_node,
            "created_at": self._created_at,
            "updated_at": self._updated_at,
            "actor_id": "wakeline",
            "session_id": self.origin["session_id"],
            "parent_run_id": None,
            "error": self._error,
            "paused": pause_reason is not None,
            "pause_reason": pause_reason,
            "waiting": wait,
            "limits": self._limits,
            "flow_warnings": [],
        }
        if self._review:
            summary["review"] = review_result(self._review)
        return summary

    def _why_paused(self, *, is_driven: bool) -> str | None:
        if self._pause_reason:
            return self._pause_reason
        return None if self._waits or is_driven else "interrupted"

    def _current_wait(self, pause_reason: str | None) -> Json | None:
        """Return the first wait for the user, or else the first of any kind."""
        waits = list(self._waits.values())
        if waits:
            return next((wait for wait in waits if wait["reason"] == "user"), waits[0])
        if pause_reason == "interrupted":  # The protocol has no status for this. The run waits for a resume.
            return _USUAL_WAIT | {"wait_key": f"pause:{self.id}", "details": {"kind": "pause"}}
        return None

    def add(self, record: e.Record) -> None:
        if record.thread == SHELL_THREAD:  # The user's own commands are no steps of the run.
            return
        event = record.event
        if isinstance(event, e.CommandReceived) and event.kind == "start":
            self.origin = event.payload
            self._ledger.session_id = self.origin["session_id"]
        elif isinstance(event, e.TurnResumed) and not record.thread:
            self._status = "running"
            self._pause_reason = ""
            self._error = None
        elif record.thread == REPLAY_THREAD or (self.has_ended and not isinstance(event, e.Rewound)):
            return
        self._updated_at = record.time
        if not record.thread:
            self._follow_review(event)
        self._follow(record)

    def _follow(self, record: e.Record) -> None:
        """Write what the event means to a client. One that waited unseen would leave the run "running" for ever."""
        event = cast("e.AnyEvent", record.event)
        match event:
            case e.SubagentStarted():
                self._tasks[record.thread] = event.task
            case e.ModelRequested():
                self._on_model_requested(record, event)
            case e.ModelReplied():
                self._on_model_replied(record, event)
            case e.ModelFailed():
                self.usage += event.usage
                self._on_no_reply(record, event.error)
            case e.ReplyCut():
                self.usage += event.usage
                self._on_no_reply(record, "cut off")
            case e.CallNested() | e.NodeCalled() | e.CallEdited() | e.CommandTyped():
                self._on_call_replaced(record, event.call)
            case e.ApprovalRequested() | e.QuestionAsked() | e.CallDecided() | e.CallStarted() | e.CallFinished():
                if call := self._calls.get(event.call_id):
                    self._on_call_event(record, event, call)
            case e.NodeStarted():
                self._tasks[record.thread] = event.task
                self._ledger.nodes[record.thread] = event.place.node
            case e.NodeWaited():
                self._on_node_waited(record, event)
            case e.NodeFinished():
                self._on_node_finished(record, event)
            case e.EventEmitted():
                self._on_event_emitted(record, event)
            case e.FlowFinished():
                self.answer = event.answer
                self._flow_output = event.output
            case e.TurnEnded():
                if not record.thread:
                    self.finish(record, event.status, event.error)
            case (  # These make no step.
                e.SessionStarted()
                | e.SessionForked()
                | e.SessionRenamed()
                | e.WorkspaceMoved()
                | e.SettingsChanged()
                | e.ConversationCleared()
                | e.RecordsLost()
                | e.ClockLagged()
                | e.NoticeShown()
                | e.ModelPrepared()
                | e.NoteAdded()
                | e.MessageSent()
                | e.MessageQueued()
                | e.MessageTakenBack()
                | e.MessageDelivered()
                | e.FileShown()
                | e.PlanUpdated()
                | e.ReviewFinished()
                | e.FindingDecided()
                | e.ConversationCompacted()
                | e.ResultsDropped()
                | e.MemoryUpdated()
                | e.NoteMemorized()
                | e.NodesPassed()
                | e.ModelFellBack()
                | e.FallbackEnded()
                | e.ContentWithheld()
                | e.FilesChanged()
                | e.Rewound()
                | e.RewindFinished()
                | e.SnapshotSaved()
                | e.SnapshotDeleted()
                | e.JobStarted()
                | e.JobEnded()
                | e.OutputKept()
                | e.HookStarted()
                | e.HookFinished()
                | e.CommandReceived()
                | e.ArtifactStored()
                | e.GrantAdded()
                | e.GrantRevoked()
                | e.RequestReplayed()
                | e.TurnResumed()
            ):
                pass
            case _:
                assert_never(event)

    def _follow_review(self, event: e.Event) -> None:
        match event:
            case e.SettingsChanged():
                self._wants_review = event.settings.review
            case e.ModelReplied():
                self._review = None
            case e.ReviewFinished() if event.round:
                self._review = event
            case e.TurnEnded(status="completed") if self._wants_review and not self._review:
                self._review = NOT_REVIEWED

    def _end_wait(self, record: e.Record, owner: str, payload: Json) -> None:
        """Record that the wait of a call or a thread is over, if it had one."""
        if wait := self._waits.pop(owner, None):
            resumption = {"wait_reason": wait["reason"], "wait_key": wait["wait_key"], "payload": payload}
            self._ledger.complete(record, effect_of("resume", resumption), {"resumed": True})

    # The model

    def _on_model_requested(self, record: e.Record, event: e.ModelRequested) -> None:
        payload = {"prompt": self._tasks.get(record.thread, ""), "model": event.model, "event": record.seq}
        self._ledger.abandon(_model_step(record))
        self._ledger.start(record, _model_step(record), effect_of("llm_call", payload))

    def _on_model_replied(self, record: e.Record, event: e.ModelReplied) -> None:
        usage = event.usage
        self.usage += usage
        self._calls |= {call.id: call for call in event.calls}
        if not record.thread and event.is_answer:
            self.answer = event.text
        result = {
            "content": event.text,
            "tool_calls": [_call_data(call) for call in event.calls],
            "usage": usage_data(usage) | {"total_tokens": usage.input_tokens + usage.output_tokens},
            "model": event.model,
        }
        self._ledger.end(record, _model_step(record), result)

    def _on_no_reply(self, record: e.Record, error: str) -> None:
        # The step ends as completed, because a client takes "failed" for the end of the run.
        self._ledger.end(record, _model_step(record), {"content": "", "tool_calls": [], "error": error})

    # Tools

    def _on_call_replaced(self, record: e.Record, call: ToolCall) -> None:
        """Take a call that no reply made, or new arguments for one that a reply did."""
        self._calls[call.id] = call
        self._ledger.abandon(call.id)
        self._end_wait(record, call.id, {"arguments": call.arguments})

    def _on_call_event(self, record: e.Record, event: _CallEvent, call: ToolCall) -> None:
        match event:
            case e.ApprovalRequested():
                self._on_approval_requested(record, event, call)
            case e.QuestionAsked():
                self._on_question_asked(record, event)
            case e.CallDecided():
                self._end_wait(record, call.id, {"approved": event.allowed, "reason": event.detail})
            case e.CallStarted():
                self._start_call(record, call)
            case e.CallFinished(outcome="ok") if asks_the_user(call.name):
                self._end_wait(record, call.id, {"response": event.output})
            case e.CallFinished():
                self._on_call_finished(record, event, call)
            case _:
                assert_never(event)

    def _start_call(self, record: e.Record, call: ToolCall) -> None:
        self._ledger.start(record, call.id, effect_of("tool_calls", {"tool_calls": [_call_data(call)]}))

    def _on_approval_requested(self, record: e.Record, event: e.ApprovalRequested, call: ToolCall) -> None:
        self._waits[call.id] = _USUAL_WAIT | {
            "wait_key": wait_key(call.id, record.seq),
            "prompt": f"Allow this? {describe_approval(event)}",
            "choices": ["yes", "no"],
            "details": {"mode": "approval_required", "tool_calls": [_call_data(call)]},
        }
        self._start_call(record, call)  # The same step goes on to the call's result.
        self._ledger.wait(record, call.id, self._waits[call.id])

    def _on_question_asked(self, record: e.Record, event: e.QuestionAsked) -> None:
        question = {"prompt": event.question, "choices": list(event.choices) or None}
        key = wait_key(event.call_id, record.seq)
        wait = _USUAL_WAIT | question | {"wait_key": key, "allow_free_text": event.free_text}
        self._waits[event.call_id] = wait
        self._ledger.start_and_end(record, effect_of("ask_user", question), {"wait": wait}, status="waiting")

    def _on_call_finished(self, record: e.Record, event: e.CallFinished, call: ToolCall) -> None:
        self._waits.pop(call.id, None)
        succeeded = event.outcome == "ok"
        result = {
            "call_id": call.id,
            "name": call.name,
            "success": succeeded,
            "output": event.output,
            "error": None if succeeded else event.output,
        }
        self._start_call(record, call)  # A call that was refused has not started.
        self._ledger.end(record, call.id, {"mode": "executed", "results": [result]})

    # Flows

    def _on_node_waited(self, record: e.Record, event: e.NodeWaited) -> None:
        self._ledger.nodes[record.thread] = event.place.node
        if event.idle:
            return
        reason = "until" if event.until else "event"
        awaited = {"wait_key": event.key or None, "until": event.until or None}
        wait = _USUAL_WAIT | awaited | {"reason": reason}
        self._waits[record.thread] = wait
        self._ledger.start_and_end(record, effect_of(f"wait_{reason}", awaited), {"wait": wait}, status="waiting")

    def _on_node_finished(self, record: e.Record, event: e.NodeFinished) -> None:
        self._ledger.nodes[record.thread] = event.place.node
        self._end_wait(record, record.thread, event.result)
        if kind := _EFFECTS_BY_NODE_KIND.get(event.place.kind):
            self._ledger.start_and_end(record, effect_of(kind, event.result), event.result)

    def _on_event_emitted(self, record: e.Record, emitted: e.EventEmitted) -> None:
        if emitted.place:
            self._ledger.nodes[record.thread] = emitted.place.node
            payload = {name: emitted.event.get(name) for name in ("name", "scope", "payload")}
            result = {"delivered": len(emitted.woke) + len(emitted.elsewhere)}
            self._ledger.start_and_end(record, effect_of("emit_event", payload), result)
        for thread, _ in emitted.woke:
            self._end_wait(record, thread, emitted.event.get("payload", {}))

    # The end

    def finish(self, record: e.Record, status: Status, error: str | None = None) -> None:
        if status in ("paused", "interrupted"):
            self._pause_reason = status
            return
        self._status = "failed" if status == "limit" else status
        self._error = error
        if self._status == "failed":  # Its waits stay, since it can be resumed and then waits as before.
            self._ledger.fail(record, error)
        else:
            self._waits.clear()
        if self._status == "completed":
            agent_output = {"response": self.answer, "success": True, "meta": {"usage": usage_data(self.usage)}}
            self._ledger.complete(record, None, {"completed": True, "output": self._flow_output or agent_output})
        payload = {"name": "abstract.status", "scope": "session", "payload": {"text": self._status}}
        self._ledger.complete(record, effect_of("emit_event", payload), {"emitted": True})


def _model_step(record: e.Record) -> str:
    """Return the key of the step that calls the model in the record's thread."""
    return f"model{record.thread}"


def _call_data(call: ToolCall) -> Json:
    return {"call_id": call.id, "name": call.name, "arguments": call.arguments}
