"""Counting the nodes that a thread runs, in order to report them and to stop a run that never ends."""

from collections.abc import Callable
from dataclasses import dataclass

from wakeline.core import events as e
from wakeline.core.json_values import brief
from wakeline.core.values import Json, Visit
from wakeline.workflows.definition.graph import Node
from wakeline.workflows.errors import NodeError

MOST_NODES = 1_000_000  # in one thread, between two waits
_NODES_PER_STEP = 10  # what a recorded step counts as
_YIELD_EVERY_NODES = 250

_NodeKey = tuple[str, str]  # the ids of the flow and of the node


@dataclass(slots=True)
class _Visits:
    label: str
    times: int = 0
    outputs: Json | None = None  # of the latest visit, once it has finished


class Trail:
    def __init__(self, reported: int, mask: Callable[[str], str]) -> None:
        """`reported` is how many nodes the ledger already tells of. A replay does not report them again."""
        self._total = 0
        self._reported = reported
        self._since_wait = 0
        self._mask = mask
        self._visits: dict[_NodeKey, _Visits] = {}  # of exec nodes since the last report, the latest last
        self._ever_reported: set[_NodeKey] = set()

    def count_node(self, flow_id: str, node: Node) -> bool:
        """Count a node that is about to run, and tell whether it is time to let other tasks run."""
        self._total += 1
        self._since_wait += 1
        if self._since_wait > MOST_NODES:
            raise NodeError(
                f"The run has done {MOST_NODES:,} nodes' work with no timer or question, which is the limit."
            )
        if node.is_exec and self._total > self._reported:
            key = (flow_id, node.id)
            visits = self._visits.pop(key, None) or _Visits(node.label)
            visits.times += 1
            visits.outputs = None
            self._visits[key] = visits
        return self._total % _YIELD_EVERY_NODES == 0

    def count_step(self) -> None:
        self._since_wait += _NODES_PER_STEP

    def note_wait(self) -> None:
        self._since_wait = 0

    def note_outputs(self, flow_id: str, node: Node, outputs: Json) -> None:
        if visits := self._visits.get((flow_id, node.id)):
            visits.outputs = outputs

    @property
    def unreported(self) -> int:
        """Return how many nodes have run since the last report, or 0 if all of them were pure."""
        return self._total - self._reported if self._visits else 0

    @property
    def has_first_visit(self) -> bool:
        """Tell whether a node has run that no report has named yet."""
        return not self._visits.keys() <= self._ever_reported

    def take_report(self) -> e.NodesPassed:
        unreported = self._visits
        self._visits = {}
        self._reported = self._total
        self._ever_reported.update(unreported)
        report = tuple(
            Visit(flow_id, node_id, visits.label, times=visits.times, gave=brief(visits.outputs, self._mask))
            for (flow_id, node_id), visits in unreported.items()
        )
        return e.NodesPassed(report, self._total)
