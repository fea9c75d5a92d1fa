"""One turn as the protocol's run: its status, its wait and its records, all made from the session's events."""

from copy import copy
from dataclasses import asdict
from typing import Any

from wakeline.core import events as e
from wakeline.core.values import Json, Settings, ToolCall, Usage
from wakeline.host.bundles import EntryPoint
from wakeline.host.display.approval_text import in_words
from wakeline.host.display.reports import NOT_REVIEWED, review_result

ENDED = ("completed", "failed", "cancelled")
_ANSWERED = {"resumed": True}
_USUAL_WAIT: Json = {
    "reason": "user",
    "until": None,
    "prompt": None,
    "choices": None,
    "allow_free_text": True,
    "details": None,
}


def wait_key(record: e.Record) -> str:
    """Each asking has its own, so an answer never reaches arguments that were edited after it was given."""
    return f"user:{getattr(record.event, 'call_id', '')}:{record.seq}"


def _call(call: ToolCall) -> Json:
    return {"call_id": call.id, "name": call.name, "arguments": call.arguments}


class RunView:
    def __init__(self, session_id: str, first: e.Record, settings: Settings) -> None:
        assert isinstance(first.event, e.MessageSent)
        self.id, self.began, self.message = f"{session_id}-{first.seq}", first.seq, first.event
        self.records: list[Json] = []
        self.status, self.pause_reason = "running", ""
        self.error: str | None = None
        self.answer, self.usage = "", Usage()
        self.created = self.updated = first.time
        agent = EntryPoint.of_agent(settings.agent)
        self.origin: Json = {"session_id": session_id, "bundle_id": agent.bundle_id, "flow_id": agent.flow_id}
        if flow := self.message.flow:
            self.origin |= {"bundle_id": None, "flow_id": flow.flow}
        self.waits: dict[str, Json] = {}  # by call or by thread
        self._limits = {"max_iterations": settings.max_iterations, "max_tokens": settings.max_tokens}
        self._node = "start"
        self._wants_review = settings.review
        self._review: e.ReviewFinished | None = None  # of the latest answer
        self._output: Json | None = None
        self._calls: dict[str, ToolCall] = {}
        self._tasks = {"": self.message.text}  # of each thread
        self._nodes: dict[str, str] = {}
        self._open: dict[str, tuple[int, str, Json]] = {}  # each step that has started: its seq, its time, its effect

    def again(self, record: e.Record) -> "RunView":
        """For a turn that is resumed after its run has ended, as clients have stopped reading that one."""
        run = copy(self)
        run.id, run.created, run.records = f"{self.id.partition('-')[0]}-{record.seq}", record.time, []
        run.status, run.waits, run._open = "running", dict(self.waits), {}
        return run

    @property
    def workflow_id(self) -> str:
        bundle, version, flow = (self.origin.get(name) for name in ("bundle_id", "bundle_version", "flow_id"))
        return f"{bundle}{f'@{version}' * bool(version)}:{flow}" if bundle else str(flow)

    def summary(self, *, driven: bool) -> Json:
        """`driven` is whether any process is carrying the turn on."""
        waits = sorted(self.waits.values(), key=lambda wait: wait["reason"] != "user")
        running = self.status == "running"
        reason = self.pause_reason or "interrupted" * (running and not waits and not driven)
        if running and not waits and reason == "interrupted":
            # The protocol has no status for this. It waits for a resume.
            waits = [_USUAL_WAIT | {"wait_key": f"pause:{self.id}", "details": {"kind": "pause"}}]
        return {
            "run_id": self.id,
            "workflow_id": self.workflow_id,
            "status": "waiting" if running and waits else self.status,
            "current_node": self._node,
            "created_at": self.created,
            "updated_at": self.updated,
            "actor_id": "wakeline",
            "session_id": self.origin["session_id"],
            "parent_run_id": None,
            "error": self.error,
            "paused": running and bool(reason),
            "pause_reason": (running and reason) or None,
            "waiting": waits[0] if running and waits else None,
            "limits": self._limits,
            "flow_warnings": [],
            **({"review": review_result(self._review)} if self._review else {}),
        }

    def _write(self, record: e.Record, status: str, effect: Json | None, result: Any = None, key: str = "") -> None:
        """With a key it belongs to a step that has started."""
        seq, began, _ = self._open.get(key) or (record.seq, record.time, None)
        step = f"{self.id}-{seq}" + (f"-{key}" if key else f"-{len(self.records)}")
        self._node = self._nodes.get(record.thread) or (effect["type"] if effect else "end")
        self.records.append(
            {
                "run_id": self.id,
                "step_id": step,
                "node_id": self._node,
                "status": status,
                "effect": effect,
                "result": result,
                "error": self.error if status == "failed" else None,
                "started_at": began,
                "ended_at": None if status == "started" else record.time,
                "actor_id": "wakeline",
                "session_id": self.origin["session_id"],
                "attempt": 1,
                "idempotency_key": step,
            }
        )

    def _start(self, record: e.Record, key: str, kind: str, payload: Json) -> None:
        if key not in self._open:
            self._open[key] = record.seq, record.time, {"type": kind, "payload": payload, "result_key": None}
            self._write(record, "started", self._open[key][2], key=key)

    def _end(self, record: e.Record, key: str, result: Json, status: str = "completed") -> None:
        if key in self._open:
            self._write(record, status, self._open[key][2], result, key)
            del self._open[key]

    def _at_once(self, record: e.Record, kind: str, payload: Json, result: Json, status: str = "completed") -> None:
        self._start(record, kind, kind, payload)
        self._end(record, kind, result, status)

    def _wait(self, record: e.Record, owner: str, kind: str, payload: Json, **wait: Any) -> None:
        self.waits[owner] = _USUAL_WAIT | {"wait_key": wait_key(record)} | wait
        if kind == "tool_calls":  # The same step goes on to the call's result.
            self._start(record, owner, kind, payload)
            self._write(record, "waiting", self._open[owner][2], {"wait": self.waits[owner]}, owner)
        else:
            self._at_once(record, kind, payload, {"wait": self.waits[owner]}, "waiting")

    def _resume(self, record: e.Record, owner: str, payload: Json) -> None:
        if wait := self.waits.pop(owner, None):
            given = {"wait_reason": wait["reason"], "wait_key": wait["wait_key"], "payload": payload}
            self._write(record, "completed", {"type": "resume", "payload": given, "result_key": None}, _ANSWERED)

    def add(self, record: e.Record) -> None:
        event = record.event
        if isinstance(event, e.CommandReceived) and event.kind == "start":
            self.origin = event.payload
        elif isinstance(event, e.TurnResumed) and not record.thread:
            self.status, self.pause_reason, self.error = "running", "", None
        elif self.status in ENDED and not isinstance(event, e.Rewound):
            return
        self.updated = record.time
        self._follow_model(record)
        self._follow_calls(record)
        self._follow_flow(record)
        if not record.thread:
            self._follow_review(event)
        if isinstance(event, e.TurnEnded) and not record.thread:
            self.finish(record, event.status, event.error)

    def _follow_model(self, record: e.Record) -> None:
        key = f"model{record.thread}"
        match event := record.event:
            case e.SubagentStarted() | e.NodeStarted():
                self._tasks[record.thread] = event.task
            case e.ModelRequested():
                self._open.pop(key, None)
                payload = {"prompt": self._tasks.get(record.thread, ""), "model": event.model, "event": record.seq}
                self._start(record, key, "llm_call", payload)
            case e.ModelReplied(usage=usage):
                self.usage += usage
                self._calls |= {call.id: call for call in event.calls}
                if not record.thread and event.is_answer:
                    self.answer = event.text
                counts = asdict(usage) | {"total_tokens": usage.input_tokens + usage.output_tokens}
                calls = list(map(_call, event.calls))
                self._end(
                    record, key, {"content": event.text, "tool_calls": calls, "usage": counts, "model": event.model}
                )
            case e.ModelFailed() | e.ReplyCut():  # Not "failed", which a client takes for the end of the run.
                self._end(record, key, {"content": "", "tool_calls": [], "error": getattr(event, "error", "cut off")})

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

    def _follow_calls(self, record: e.Record) -> None:
        event = record.event
        if isinstance(event, e.CallNested | e.NodeCalled | e.CallEdited | e.CommandTyped):
            self._calls[event.call.id] = event.call
            self._open.pop(event.call.id, None)
            self._resume(record, event.call.id, {"arguments": event.call.arguments})
        if not (call := self._calls.get(getattr(event, "call_id", ""))):
            return
        calls = {"tool_calls": [_call(call)]}
        match event:
            case e.ApprovalRequested():
                details = {"mode": "approval_required", **calls}
                prompt = f"Allow this? {in_words(event)}"
                self._wait(record, call.id, "tool_calls", calls, prompt=prompt, choices=["yes", "no"], details=details)
            case e.QuestionAsked():
                asked = {"prompt": event.question, "choices": list(event.choices) or None}
                self._wait(record, call.id, "ask_user", asked, **asked, allow_free_text=event.free_text)
            case e.CallDecided():
                self._resume(record, call.id, {"approved": event.allowed, "reason": event.detail})
            case e.CallStarted():
                self._start(record, call.id, "tool_calls", calls)
            case e.CallFinished(outcome="ok") if call.name == "ask_user":
                self._resume(record, call.id, {"response": event.output})
            case e.CallFinished(output=output):
                ok = event.outcome == "ok"
                self.waits.pop(call.id, None)
                result = {
                    "call_id": call.id,
                    "name": call.name,
                    "success": ok,
                    "output": output,
                    "error": None if ok else output,
                }
                self._start(record, call.id, "tool_calls", calls)
                self._end(record, call.id, {"mode": "executed", "results": [result]})

    def _follow_flow(self, record: e.Record) -> None:
        if not isinstance(record.event, e.ClockLagged) and (place := getattr(record.event, "place", None)):
            self._nodes[record.thread] = place.node
        match event := record.event:
            case e.NodeWaited(idle=False):
                kind, reason = ("wait_until", "until") if event.until else ("wait_event", "event")
                wait = {"wait_key": event.key or None, "until": event.until or None}
                self._wait(record, record.thread, kind, wait, reason=reason, **wait)
            case e.NodeFinished(result=result):
                self._resume(record, record.thread, result)
                if kind := {"message": "answer_user", "subflow": "start_subworkflow"}.get(event.place.kind, ""):
                    self._at_once(record, kind, result, result)
            case e.EventEmitted(event=told):
                if event.place:
                    payload = {name: told.get(name) for name in ("name", "scope", "payload")}
                    self._at_once(record, "emit_event", payload, {"delivered": len(event.woke) + len(event.elsewhere)})
                for thread, _ in event.woke:
                    self._resume(record, thread, told.get("payload", {}))
            case e.FlowFinished():
                self.answer, self._output = event.answer, event.output

    def finish(self, record: e.Record, status: str, error: str | None = None) -> None:
        if status in ("paused", "interrupted"):
            self.pause_reason = status
            return
        self.status, self.error = {"limit": "failed"}.get(status, status), error
        if self.status != "failed":  # A run that has failed can be resumed, and then waits as before.
            self.waits.clear()
        if self.status == "failed":
            self._write(record, "failed", None)
        elif status == "completed":
            output = self._output or {"response": self.answer, "success": True, "meta": {"usage": asdict(self.usage)}}
            self._write(record, "completed", None, {"completed": True, "output": output})
        payload = {"name": "abstract.status", "scope": "session", "payload": {"text": self.status}}
        self._write(
            record, "completed", {"type": "emit_event", "payload": payload, "result_key": None}, {"emitted": True}
        )
