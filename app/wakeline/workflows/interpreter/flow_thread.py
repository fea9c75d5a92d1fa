"""One thread of a run: the root flow or one of its listeners, with the subflows that it is in."""

import logging
from collections import deque
from collections.abc import Callable, Mapping
from dataclasses import dataclass

from wakeline.core.flow_state import FlowState
from wakeline.core.json_values import as_json
from wakeline.core.values import Json, Place
from wakeline.workflows.definition.graph import Node
from wakeline.workflows.definition.program import Program
from wakeline.workflows.errors import NODE_ERRORS, FlowError, NodeError
from wakeline.workflows.interpreter.evaluator import Evaluator
from wakeline.workflows.interpreter.needs import EnterSubflow, Need, Needs, RunChain, Step, YieldControl
from wakeline.workflows.interpreter.node_type import NodeType
from wakeline.workflows.interpreter.run_state import RunState, ThreadContext
from wakeline.workflows.interpreter.trail import Trail

log = logging.getLogger(__name__)

_DEEPEST_SUBFLOW = 200


@dataclass(frozen=True, slots=True)
class StepResult:
    place: Place | None  # None for an event that the thread was woken by
    value: Json
    ends_wait: bool  # for a timer, for the user or for an event from outside the run


@dataclass(frozen=True, slots=True)
class _ActiveRun:
    state: RunState
    generator: Needs[Json]


class FlowThread:
    def __init__(
        self,
        name: str,
        entry: Node,
        *,
        flow: FlowState,
        program: Program,
        node_types: Mapping[str, NodeType],
        mask: Callable[[str], str],
    ) -> None:
        self.name = name
        self.trail = Trail(flow.passed.get(name, 0), mask)
        self.results: deque[StepResult] = deque()  # from the ledger, and not yet given to their nodes
        self.output: Json | None = None  # once it has ended
        self._program = program
        self._node_types = node_types
        self._context = ThreadContext(name, flow.run, mask)
        self._stack: list[_ActiveRun] = []
        self._step: Step | None = None  # the one that awaits its result
        self._step_number = 0
        self._reply: Json | None = None  # what the innermost run is to be sent next
        self._push(
            RunState(
                thread=self._context,
                flow=program.root,
                node=entry,
                run_id=self._context.run_id,
                owner=flow.run.id,
                session=flow.run.session,
                variables=program.input,
            )
        )

    @property
    def run(self) -> RunState:
        """Return the innermost run."""
        return self._stack[-1].state

    @property
    def place(self) -> Place:
        """Return the place of the step that awaits its result."""
        run = self.run
        assert self._step
        return Place(
            step=self._step_number,
            kind=self._step.kind,
            run=run.id,
            flow=run.flow.id,
            node=run.node.id,
            label=run.node.label,
        )

    def failure(self, reason: object) -> FlowError:
        """Return an error that names the node at work."""
        return FlowError(f"{self.run.flow.source}: {self.run.node}: {reason}")

    def next_need(self) -> Step | YieldControl | None:
        """Go on to the first step that has no result, or return None if the thread has ended. Raises FlowError."""
        try:
            while self.output is None:
                if self._step:
                    if not self.results:
                        break
                    self._take_result()
                need = self._resume()
                if isinstance(need, YieldControl):
                    return need
                if isinstance(need, EnterSubflow):
                    self._enter(need)
                elif need and not isinstance(need, RunChain):
                    self._step = need
                    self._step_number += 1
        except NODE_ERRORS as error:
            raise self.failure(error) from None
        except Exception as error:  # It comes from a value that no node expected.
            log.warning("A node failed", exc_info=True)
            raise self.failure(f"{type(error).__name__}: {error}") from None
        return self._step

    def _take_result(self) -> None:
        assert self._step
        result = self.results.popleft()
        if result.place and (result.place.step, result.place.kind) != (self._step_number, self._step.kind):
            raise NodeError("The ledger does not match the flow here, so the run cannot go on. Start it again.")
        self._step = None
        self._reply = result.value
        if result.ends_wait:
            self.trail.note_wait()
        else:
            self.trail.count_step()

    def _resume(self) -> Need | None:
        """Carry the innermost run on to its next need. Return None if it ends instead."""
        reply = self._reply
        self._reply = None
        try:
            return self._stack[-1].generator.send(reply)
        except StopIteration as end:
            if len(self._stack) > 1:
                self._stack.pop()
                self._reply = end.value
            else:
                self.output = as_json(end.value)
            return None

    def _enter(self, subflow: EnterSubflow) -> None:
        if len(self._stack) > _DEEPEST_SUBFLOW:
            raise NodeError(f"Subflows are nested {_DEEPEST_SUBFLOW} deep, the limit. Does the recursion ever end?")
        flow = self._program.flows[subflow.flow_id]
        assert flow.entry
        self._push(
            RunState(
                thread=self._context,
                flow=flow,
                node=flow.entry,
                run_id=subflow.run_id,
                owner=subflow.run_id,
                session=subflow.session,
                variables=subflow.variables,
            )
        )

    def _push(self, run: RunState) -> None:
        self._stack.append(_ActiveRun(run, Evaluator(run, self._node_types, self.trail).execute()))
