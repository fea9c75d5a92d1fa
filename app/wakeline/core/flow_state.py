"""Where a flow's run stands, as far as the ledger says. Its variables follow from this by running it again."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from wakeline.core import events as e
from wakeline.core.history import History
from wakeline.core.values import FlowRun, Step

MAIN_FLOW_THREAD = "flow"  # This is the thread of the run and its subflows. Each listener has its own, "flow/N".


def is_flow_thread(thread: str) -> bool:
    return thread.partition("/")[0] == MAIN_FLOW_THREAD


@dataclass(frozen=True, slots=True)
class FlowState:
    run: FlowRun
    results: History = field(default_factory=History)  # The records that hold the results of its steps.
    waits: Mapping[str, e.NodeWaited] = field(default_factory=dict)  # What each thread is waiting for.
    # For each thread, how many of its nodes `NodesPassed` has reported.
    passed: Mapping[str, int] = field(default_factory=dict)
    # How often each node of the root flow has run. The latest is last.
    visits: Mapping[str, int] = field(default_factory=dict)
    finished: e.FlowFinished | None = None
    damaged: bool = False  # Records were lost, so nobody can say which steps have been taken.

    @property
    def awaited(self) -> list[e.NodeWaited]:
        """Return the waits that keep the run from going on or ending."""
        return [wait for wait in self.waits.values() if not wait.idle]

    def waiting_for(self, keys: tuple[str, ...]) -> tuple[tuple[str, str], ...]:
        """Return the thread and the run of each wait for an event with one of these keys."""
        return tuple((thread, wait.place.run) for thread, wait in self.waits.items() if wait.key and wait.key in keys)

    @property
    def progress(self) -> tuple[Step, ...]:
        """Return the nodes as the steps of a plan. Once the run has finished, those that never ran are left out."""
        current_node = None if self.finished else next(reversed(list(self.visits)), None)
        steps = []
        for node, label in self.run.outline:
            times = self.visits.get(node, 0)
            text = f"{label} ×{times:,}" if times > 1 else label
            if node == current_node:
                steps.append(Step(text, "in_progress"))
            elif times:
                steps.append(Step(text, "done"))
            elif not self.finished:
                steps.append(Step(text, "pending"))
        return tuple(steps)


def fold_flow(flow: FlowState, record: e.Record) -> FlowState:
    """Return the flow's state after a record. It is the same object if the record changes nothing."""
    match event := record.event:
        case e.NodesPassed():
            visits = dict(flow.visits)
            for visit in event.visits:
                if visit.flow == flow.run.flow:
                    visits[visit.node] = visits.pop(visit.node, 0) + visit.times  # Popping moves the node to the end.
            return replace(flow, visits=visits, passed={**flow.passed, record.thread: event.total})
        case e.NodeWaited():
            return replace(flow, waits={**flow.waits, record.thread: event})
        case e.NodeFinished() | e.EventEmitted():
            woken = [record.thread] if isinstance(event, e.NodeFinished) else [thread for thread, _ in event.woke]
            waits = {thread: wait for thread, wait in flow.waits.items() if thread not in woken}
            return replace(flow, results=flow.results.add(record), waits=waits)
        case e.FlowFinished():
            return replace(flow, finished=event, waits={})
        case e.TurnEnded(status="cancelled") if not record.thread:
            return replace(flow, waits={})
        case e.RecordsLost() if event.damaged_seqs:
            return replace(flow, damaged=True)
    return flow
