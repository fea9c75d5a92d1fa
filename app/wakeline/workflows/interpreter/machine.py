"""A flow's run in memory. It is only a cache: fed the ledger's results, a new one comes to the same place."""

from collections.abc import Callable, Mapping

from wakeline.core import events as e
from wakeline.core.flow_state import MAIN_FLOW_THREAD, FlowState
from wakeline.core.history import History
from wakeline.workflows.definition.program import Program
from wakeline.workflows.interpreter.flow_thread import FlowThread, StepResult
from wakeline.workflows.interpreter.node_type import NodeType


class Machine:
    def __init__(
        self, flow: FlowState, program: Program, node_types: Mapping[str, NodeType], mask: Callable[[str], str]
    ) -> None:
        self.prepared: dict[str, e.ModelPrepared] = {}  # what has been learnt of each model
        self._start = flow.run
        self._seen = History()
        entries = {f"{MAIN_FLOW_THREAD}/{number}": node for number, node in enumerate(program.root.listeners, 1)}
        assert program.root.entry
        entries[MAIN_FLOW_THREAD] = (
            program.root.entry
        )  # It comes last, so that every listener is ready before the run goes on.
        self.threads = {
            name: FlowThread(name, entry, flow=flow, program=program, node_types=node_types, mask=mask)
            for name, entry in entries.items()
        }

    def follow(self, flow: FlowState) -> bool:
        """Take in the results that are new. Return False if this is another run, or the run has been rewound."""
        new_records = []
        history = flow.results
        while history.last and history.before and history is not self._seen:
            new_records.append(history.last)
            history = history.before
        was_rewound = self._seen.last is not None and history is not self._seen
        if was_rewound or flow.run is not self._start:
            return False
        self._seen = flow.results
        for record in reversed(new_records):
            self._deliver(record)
        return True

    def _deliver(self, record: e.Record) -> None:
        event = record.event
        if isinstance(event, e.NodeFinished):
            waited = event.place.kind == "timer" or event.result.get("tool") == "ask_user"
            self.threads[record.thread].results.append(StepResult(event.place, event.result, ends_wait=waited))
        elif isinstance(event, e.EventEmitted):
            from_outside = event.place is None
            if not from_outside:
                receipt = {"delivered_to": [*(run_id for _, run_id in event.woke), *event.elsewhere]}
                self.threads[record.thread].results.append(StepResult(event.place, receipt, ends_wait=False))
            for name, _ in event.woke:
                self.threads[name].results.append(StepResult(None, event.event, ends_wait=from_outside))
