"""Where a flow's run stands, as far as the ledger says. Its variables follow from this by running it again."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from wakeline.core import events as e
from wakeline.core.history import History
from wakeline.core.values import FlowRun, Step

MAIN = "flow"  # the thread of the run and its subflows; each listener has "flow/N"


def is_flow_thread(thread: str) -> bool:
    return thread.partition("/")[0] == MAIN


@dataclass(frozen=True, slots=True)
class FlowState:
    run: FlowRun
    results: History = field(default_factory=History)
    waits: Mapping[str, e.NodeWaited] = field(default_factory=dict)  # by thread
    passed: Mapping[str, int] = field(default_factory=dict)  # how many nodes of each thread have been told of
    visits: Mapping[str, int] = field(default_factory=dict)  # of the root flow's nodes, the latest last
    finished: e.FlowFinished | None = None
    damaged: bool = False  # records were lost, so nobody can say which steps have been taken

    @property
    def awaited(self) -> list[e.NodeWaited]:
        """The waits that hold the run up."""
        return [wait for wait in self.waits.values() if not wait.idle]

    def waiting_for(self, keys: tuple[str, ...]) -> tuple[tuple[str, str], ...]:
        return tuple((thread, wait.place.run) for thread, wait in self.waits.items() if wait.key and wait.key in keys)

    @property
    def progress(self) -> tuple[Step, ...]:
        """Once it has finished, only the nodes that ran."""
        at = None if self.finished else next(reversed(list(self.visits)), None)
        return tuple(
            Step(label + f" ×{times:,}" * (times > 1), "in_progress" if node == at else "done" if times else "pending")
            for node, label in self.run.outline
            if (times := self.visits.get(node, 0)) or not self.finished
        )


def folded(flow: FlowState, record: e.Record) -> FlowState:
    match event := record.event:
        case e.NodesPassed():
            visits = dict(flow.visits)
            for visit in (each for each in event.visits if each.flow == flow.run.flow):
                visits[visit.node] = visits.pop(visit.node, 0) + visit.times
            return replace(flow, visits=visits, passed={**flow.passed, record.thread: event.total})
        case e.NodeWaited():
            return replace(flow, waits={**flow.waits, record.thread: event})
        case e.NodeFinished() | e.EventEmitted():
            over = [record.thread] if isinstance(event, e.NodeFinished) else [thread for thread, _ in event.woke]
            waits = {thread: wait for thread, wait in flow.waits.items() if thread not in over}
            return replace(flow, results=flow.results.add(record), waits=waits)
        case e.FlowFinished():
            return replace(flow, finished=event, waits={})
        case e.TurnEnded(status="cancelled") if not record.thread:
            return replace(flow, waits={})
        case e.RecordsLost() if len(event.seqs) > event.torn_end:
            return replace(flow, damaged=True)
    return flow
