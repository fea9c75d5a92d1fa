"""A flow's run in memory. It is only a cache: fed the ledger's results, a new one comes to the same place."""

import logging
from collections import deque
from collections.abc import Callable
from random import Random

from wakeline.core import events as e
from wakeline.core.errors import WakelineError
from wakeline.core.flow_state import MAIN, FlowState
from wakeline.core.history import History
from wakeline.core.values import FlowRun, Json, Place, Visit
from wakeline.workflows.definition.graph import Node
from wakeline.workflows.definition.pin_values import NodeError, as_json, brief
from wakeline.workflows.definition.program import Program
from wakeline.workflows.interpreter.flow_run import Run
from wakeline.workflows.interpreter.needs import Breath, Enter, Follow, Needs, Step

log = logging.getLogger(__name__)

DEEPEST = 200
MOST_NODES = 1_000_000  # in one thread, between two waits
_STEP_WEIGHT = 10  # nodes
_BREATH_EVERY = 250


class FlowError(WakelineError):
    pass


class Strand:
    """The run, or one of its listeners, with the subflows that it is in."""

    def __init__(
        self, thread: str, start: FlowRun, program: Program, entry: Node, told: int, mask: Callable[[str], str]
    ) -> None:
        self.thread, self.mask, self.is_listener = thread, mask, thread != MAIN
        self.random = Random(f"{start.seed} {thread}")
        self.results: deque[tuple[Place | None, Json, bool]] = deque()  # the last: whether it ends a wait from outside
        self.output: Json | None = None
        self.total, self._told = 0, told
        self._program = program
        self._id = start.id + thread.removeprefix(MAIN).replace("/", "-listener")
        self._ids = self._steps = self._unrested = 0
        self._trail: dict[tuple[str, str], tuple[Node, int, Json | None]] = {}
        self._familiar: set[tuple[str, str]] = set()
        run = Run(self, program.root, entry, self._id, program.input, start.session)
        run.owner = start.id
        self._stack: list[tuple[Run, Needs[Json]]] = [(run, run.execute())]
        self._need: Step | None = None
        self._reply: Json | None = None

    @property
    def run(self) -> Run:
        return self._stack[-1][0]

    @property
    def place(self) -> Place:
        run = self.run
        assert self._need
        return Place(self._steps, self._need.kind, run.id, run.flow.id, run.node.id, run.node.label)

    def failure(self, why: object) -> FlowError:
        return FlowError(f"{self.run.flow.source}: {self.run.node}: {why}")

    def new_id(self, kind: str) -> str:
        self._ids += 1
        return f"{self._id}-{kind}{self._ids}"

    def count(self, run: Run, node: Node) -> bool:
        """Of a node that is about to run. Whether it is time for a breath."""
        self.total += 1
        self._unrested += 1
        if self._unrested > MOST_NODES:
            raise NodeError(
                f"The run has done {MOST_NODES:,} nodes' work with no timer or question, which is the limit."
            )
        if node.is_exec and self.total > self._told:
            _, times, _ = self._trail.pop(key := (run.flow.id, node.id), (node, 0, None))
            self._trail[key] = node, times + 1, None
        return not self.total % _BREATH_EVERY

    def gave(self, run: Run, node: Node, outputs: Json) -> None:
        if visit := self._trail.get(key := (run.flow.id, node.id)):
            self._trail[key] = node, visit[1], outputs

    @property
    def untold(self) -> int:
        return self.total - self._told if self._trail else 0

    @property
    def has_news(self) -> bool:
        """Whether a node has run for the first time."""
        return not self._trail.keys() <= self._familiar

    def tell(self) -> e.NodesPassed:
        trail, self._trail, self._told = self._trail, {}, self.total
        self._familiar.update(trail)
        visits = (
            Visit(flow, node.id, node.label, times, brief(outputs, self.mask))
            for (flow, _), (node, times, outputs) in trail.items()
        )
        return e.NodesPassed(tuple(visits), self.total)

    def need(self) -> Step | Breath | None:
        """Go on to the first step that has no result. None when it has ended. Raises FlowError."""
        try:
            while self.output is None and (not self._need or self.results):
                if self._need:
                    self._take_result()
                if self._advance():
                    return Breath()
        except NodeError as error:
            raise self.failure(error) from None
        except Exception as error:  # from a value that no node expected
            log.warning("A node failed", exc_info=True)
            raise self.failure(f"{type(error).__name__}: {error}") from None
        return self._need

    def _take_result(self) -> None:
        place, self._reply, rested = self.results.popleft()
        if place and (place.step, place.kind) != (self._steps, self.place.kind):
            raise NodeError("The ledger does not match the flow here, so the run cannot go on. Start it again.")
        self._need, self._unrested = None, 0 if rested else self._unrested + _STEP_WEIGHT

    def _advance(self) -> bool:
        """Whether it stopped for a breath."""
        reply, self._reply = self._reply, None
        try:
            need = self._stack[-1][1].send(reply)
        except StopIteration as end:
            if len(self._stack) > 1:
                self._stack.pop()
                self._reply = end.value
            else:
                self.output = as_json(end.value)
            return False
        if isinstance(need, Enter):
            if len(self._stack) > DEEPEST:
                raise NodeError(f"Subflows are nested {DEEPEST} deep, the limit. Does the recursion ever end?")
            flow = self._program.flows[need.flow]
            assert flow.entry
            run = Run(self, flow, flow.entry, need.run, need.variables, need.session)
            self._stack.append((run, run.execute()))
        elif not isinstance(need, Breath | Follow):
            self._need, self._steps = need, self._steps + 1
        return isinstance(need, Breath)


class Machine:
    def __init__(self, flow: FlowState, program: Program, mask: Callable[[str], str]) -> None:
        self.prepared: dict[str, e.ModelPrepared] = {}  # what has been learnt of each model
        self._start, self._seen = flow.run, History()
        entries = {f"{MAIN}/{at}": node for at, node in enumerate(program.root.listeners, 1)}
        assert program.root.entry
        entries[MAIN] = program.root.entry  # last, so that every listener is ready before the run goes on
        self.strands = {
            thread: Strand(thread, flow.run, program, node, flow.passed.get(thread, 0), mask)
            for thread, node in entries.items()
        }

    def follow(self, flow: FlowState) -> bool:
        """Take in the results that are new. False if this is another run, or the run has been rewound."""
        news, link = [], flow.results
        while link.last and link.before and link is not self._seen:
            news.append(link.last)
            link = link.before
        if flow.run is not self._start or (self._seen.last and link is not self._seen):
            return False
        self._seen = flow.results
        for record in reversed(news):
            if isinstance(event := record.event, e.NodeFinished):
                rested = event.place.kind == "timer" or event.result.get("tool") == "ask_user"
                self.strands[record.thread].results.append((event.place, event.result, rested))
            elif isinstance(event, e.EventEmitted):
                if event.place:
                    result = {"delivered_to": [*(run for _, run in event.woke), *event.elsewhere]}
                    self.strands[record.thread].results.append((event.place, result, False))
                for thread, _ in event.woke:
                    self.strands[thread].results.append((None, event.event, not event.place))
        return True
