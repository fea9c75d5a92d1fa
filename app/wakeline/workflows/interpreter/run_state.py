"""What a run of a flow holds while it goes, which is all that its nodes can read and change."""

from collections.abc import Callable
from random import Random
from typing import Any

from wakeline.core.flow_state import MAIN_FLOW_THREAD
from wakeline.core.json_values import as_text, lookup
from wakeline.core.values import FlowRun, Json
from wakeline.workflows.definition.graph import Flow, Node
from wakeline.workflows.errors import NodeError
from wakeline.workflows.interpreter.pin_values import with_path


class ThreadContext:
    """What a run shares with its subflows. Its ids and random numbers are the same each time that it is replayed."""

    def __init__(self, name: str, start: FlowRun, mask: Callable[[str], str]) -> None:
        self.is_listener = name != MAIN_FLOW_THREAD
        self.run_id = start.id + name.removeprefix(MAIN_FLOW_THREAD).replace("/", "-listener")
        self.mask = mask
        self.draws = 0  # of random numbers
        self._random = Random(f"{start.seed} {name}")
        self._ids_made = 0

    def random(self) -> float:
        self.draws += 1
        return self._random.random()

    def new_id(self, kind: str) -> str:
        self._ids_made += 1
        return f"{self.run_id}-{kind}{self._ids_made}"


class RunState:
    def __init__(
        self, *, thread: ThreadContext, flow: Flow, node: Node, run_id: str, owner: str, session: str, variables: Json
    ) -> None:
        self.thread = thread
        self.flow = flow
        self.node = node  # the one at work
        self.id = run_id
        self.owner = owner  # the run whose events of the scope "run" it shares
        self.session = session
        self.variables = dict(variables)
        # The carry is the result of the latest node that passes one on. It fills an exec node's unwired pins.
        self.carry: Any = self.public_variables()
        self.outputs: dict[str, Json] = {}  # of each exec node, from the last time that it ran

    def public_variables(self) -> Json:
        return {name: value for name, value in self.variables.items() if not name.startswith("_")}

    def write(self, name: str, value: Any) -> None:
        """Set a variable. The name may be a dotted path."""
        name = name.strip()
        if not name:
            raise NodeError("The variable has no name.")
        if name.startswith("_"):
            raise NodeError(f"Names that start with _ are reserved: {name}")
        top, dot, rest = name.partition(".")
        self.variables[top] = with_path(self.variables.get(top), rest, value) if dot else value

    def carry_for(self, node: Node) -> Any:
        """Return the carry, or the variable that the node names in its place."""
        if name := node.data.get("inputKey"):
            return lookup(self.variables, as_text(name))
        return self.carry
