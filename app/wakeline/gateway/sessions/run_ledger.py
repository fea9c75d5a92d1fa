"""What the protocol calls a run's ledger: a record for each time that a step starts, waits or ends."""

from dataclasses import dataclass
from typing import Literal

from wakeline.core import events as e
from wakeline.core.values import Json

StepStatus = Literal["started", "waiting", "completed", "failed"]


def effect_of(kind: str, payload: Json) -> Json:
    return {"type": kind, "payload": payload, "result_key": None}


@dataclass(frozen=True, slots=True)
class _Step:
    id: str
    started_at: str
    effect: Json | None


class RunLedger:
    """Each method takes the session's record that is the cause. A step that has started is named by a `key`."""

    def __init__(self, run_id: str, session_id: str) -> None:
        self.run_id = run_id
        self.session_id = session_id  # As the client knows it.
        self.records: list[Json] = []
        self.current_node = "start"
        self.nodes: dict[str, str] = {}  # The node that each thread of a flow is at.
        self._open: dict[str, _Step] = {}

    def successor(self, run_id: str) -> "RunLedger":
        """Return an empty ledger for a run that goes on from where this one is."""
        ledger = RunLedger(run_id, self.session_id)
        ledger.current_node = self.current_node
        ledger.nodes = self.nodes
        return ledger

    def start(self, cause: e.Record, key: str, effect: Json) -> None:
        """Start a step, unless it has started already."""
        if key not in self._open:
            self._open[key] = _Step(f"{self.run_id}-{cause.seq}-{key}", cause.time, effect)
            self._write(cause, self._open[key], "started")

    def wait(self, cause: e.Record, key: str, wait: Json) -> None:
        """Record that a step waits. It stays open."""
        self._write(cause, self._open[key], "waiting", result={"wait": wait})

    def end(self, cause: e.Record, key: str, result: Json, *, status: StepStatus = "completed") -> None:
        """End a step, if it has started."""
        if step := self._open.pop(key, None):
            self._write(cause, step, status, result=result)

    def abandon(self, key: str) -> None:
        """Forget a step without a record, so that it can start again."""
        self._open.pop(key, None)

    def start_and_end(self, cause: e.Record, effect: Json, result: Json, *, status: StepStatus = "completed") -> None:
        key = effect["type"]
        self.start(cause, key, effect)
        self.end(cause, key, result, status=status)

    def complete(self, cause: e.Record, effect: Json | None, result: Json) -> None:
        """Record a step that has no record of its start."""
        self._write(cause, self._instant_step(cause, effect), "completed", result=result)

    def fail(self, cause: e.Record, error: str | None) -> None:
        self._write(cause, self._instant_step(cause, None), "failed", error=error)

    def _instant_step(self, cause: e.Record, effect: Json | None) -> _Step:
        return _Step(f"{self.run_id}-{cause.seq}-{len(self.records)}", cause.time, effect)

    def _write(
        self, cause: e.Record, step: _Step, status: StepStatus, *, result: Json | None = None, error: str | None = None
    ) -> None:
        node_outside_flows = step.effect["type"] if step.effect else "end"
        self.current_node = self.nodes.get(cause.thread) or node_outside_flows
        self.records.append(
            {
                "run_id": self.run_id,
                "step_id": step.id,
                "node_id": self.current_node,
                "status": status,
                "effect": step.effect,
                "result": result,
                "error": error,
                "started_at": step.started_at,
                "ended_at": None if status == "started" else cause.time,
                "actor_id": "wakeline",
                "session_id": self.session_id,
                "attempt": 1,
                "idempotency_key": step.id,
            }
        )
