"""A flow as a graph of nodes.

An exec node runs when an execution edge reaches it. A pure node is worked out whenever a data edge reads it.
"""

from dataclasses import dataclass, field
from typing import NamedTuple

from wakeline.core.json_values import as_list, as_object, as_text
from wakeline.core.values import Json

AGENT_INTERFACE = "abstractcode.agent.v1"
CODE_TYPES = ("code", "function")
EXEC_IN = "exec-in"
EXEC_OUT = "exec-out"

_SUBFLOW_KEYS = ("subflowId", "flowId", "workflowId", "workflow_id")
_LAST_HANDLES = ("done", "completed", "false", "default")


class Pin(NamedTuple):
    node_id: str
    name: str


@dataclass(eq=False, slots=True)
class Node:
    id: str
    type: str
    label: str
    data: Json  # as the file has it
    inputs: dict[str, str]  # the type of each data pin, in their order
    outputs: list[str]
    defaults: Json
    config: Json
    is_exec: bool
    sources: dict[str, Pin] = field(default_factory=dict)  # by input pin
    next: dict[str, "Node"] = field(default_factory=dict)  # by execution output, which the format calls a handle
    edges_in: int = 0  # execution edges only
    renamed: dict[str, str] = field(default_factory=dict)  # the new name of each old pin that it lists

    def __str__(self) -> str:
        return f"node {self.id} ({self.type})"

    @property
    def routes(self) -> dict[str, dict[str, Pin]]:
        """Return the pins whose source depends on the edge just taken, each with its source by `NODE::HANDLE`."""
        return {
            pin: {
                route: Pin(as_text(source.get("sourceNodeId")), as_text(source.get("sourceHandle")))
                for route, source in as_object(by_route).items()
                if isinstance(source, dict)
            }
            for pin, by_route in as_object(self.data.get("inputRouteOverrides")).items()
        }

    @property
    def subflow(self) -> str:
        """Return the id of the flow that this node calls, which is empty if it names none."""
        for key in _SUBFLOW_KEYS:
            if flow_id := as_text(self.data.get(key)).strip():
                return flow_id
        return ""


@dataclass(eq=False, slots=True)
class Flow:
    id: str
    name: str
    source: str  # its file, for messages
    raw: Json
    nodes: dict[str, Node] = field(default_factory=dict)
    problems: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    @property
    def description(self) -> str:
        return as_text(self.raw.get("description"))

    @property
    def interfaces(self) -> list[str]:
        return [as_text(interface) for interface in as_list(self.raw.get("interfaces"))]

    def of_type(self, *types: str) -> list[Node]:
        return [node for node in self.nodes.values() if node.type in types]

    @property
    def entry(self) -> Node | None:
        """Return the node that the file says to start from, or else the first exec node that no edge enters."""
        named = self.nodes.get(as_text(self.raw.get("entryNode")))
        if named and named.is_exec:
            named_by_mistake = named.type == "on_flow_end" and named.edges_in > 0
            if not named_by_mistake:
                return named
        return next((node for node in self.nodes.values() if node.is_exec and not node.edges_in), None)

    @property
    def listeners(self) -> list[Node]:
        entry = self.entry
        return [node for node in self.of_type("on_event") if node is not entry]

    def reachable(self) -> list[Node]:
        """Return the exec nodes that can run, in about the order in which they do."""
        reached: dict[str, Node] = {}
        stack = [node for node in (*reversed(self.listeners), self.entry) if node]
        while stack:
            node = stack.pop()
            if node.id not in reached:
                reached[node.id] = node
                stack += [node.next[handle] for handle in sorted(node.next, key=handle_order, reverse=True)]
        return sorted(reached.values(), key=lambda node: node.type == "on_flow_end")


def handle_order(handle: str) -> tuple[bool, int]:
    """Return a key that sorts `then:N` by number, and puts last the handles by which a node is left."""
    number = handle.removeprefix("then:")
    return handle in _LAST_HANDLES, int(number) if number.isdecimal() else 0
