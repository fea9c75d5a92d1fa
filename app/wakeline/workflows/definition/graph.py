"""A flow as a graph, read from the JSON that the editor saves."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from wakeline.core.text import one_line
from wakeline.core.values import Json
from wakeline.workflows.definition.pin_values import as_list, as_object, as_text

Pin = tuple[str, str]  # a node's id and one of its pins
AGENT_INTERFACE = "abstractcode.agent.v1"
_MOST_NODES = 5000
_CONFIGS = ("effectConfig", "agentConfig", "eventConfig", "concatConfig", "providerModelsConfig")
_OLD_PINS = {
    "task": "prompt",
    "include_context": "use_context",
    "response_schema": "resp_schema",
    "max_input_tokens": "max_in_tokens",
    "max_output_tokens": "max_out_tokens",
}


class NotAFlowError(Exception):
    pass


@dataclass(eq=False, slots=True)
class Node:
    id: str
    type: str
    label: str
    data: Json
    inputs: dict[str, str]  # its data pins in their order, with their types
    outputs: list[str]
    defaults: Json
    config: Json
    is_exec: bool
    sources: dict[str, Pin] = field(default_factory=dict)  # by input pin
    next: dict[str, "Node"] = field(default_factory=dict)  # by execution output
    ways_in: int = 0
    renamed: dict[str, str] = field(default_factory=dict)  # the new name of each old pin that it lists

    def __str__(self) -> str:
        return f"node {self.id} ({self.type})"

    @property
    def routes(self) -> dict[str, dict[str, Pin]]:
        """For a pin whose source depends on the edge just taken: the source for each `NODE::HANDLE`."""
        return {
            pin: {
                key: (as_text(source.get("sourceNodeId")), as_text(source.get("sourceHandle")))
                for key, source in as_object(by_key).items()
                if isinstance(source, dict)
            }
            for pin, by_key in as_object(self.data.get("inputRouteOverrides")).items()
        }

    @property
    def subflow(self) -> str:
        names = ("subflowId", "flowId", "workflowId", "workflow_id")
        return next(filter(None, (as_text(self.data.get(name)).strip() for name in names)), "")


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
        return [as_text(each) for each in as_list(self.raw.get("interfaces"))]

    def of_type(self, *types: str) -> list[Node]:
        return [node for node in self.nodes.values() if node.type in types]

    @property
    def entry(self) -> Node | None:
        named = self.nodes.get(as_text(self.raw.get("entryNode")))
        unentered = [node for node in self.nodes.values() if node.is_exec and not node.ways_in]
        if named and named.is_exec and not (named.type == "on_flow_end" and named.ways_in):
            return named
        return next(iter(unentered), None)

    @property
    def listeners(self) -> list[Node]:
        entry = self.entry
        return [node for node in self.of_type("on_event") if node is not entry]

    def reachable(self) -> list[Node]:
        """The exec nodes that can run, in about the order in which they do."""
        found: dict[str, Node] = {}
        stack = [node for node in (*reversed(self.listeners), self.entry) if node]
        while stack:
            if (node := stack.pop()).id not in found:
                found[node.id] = node
                stack += [node.next[handle] for handle in sorted(node.next, key=handle_order, reverse=True)]
        return sorted(found.values(), key=lambda node: node.type == "on_flow_end")


def handle_order(handle: str) -> tuple[bool, int]:
    number = handle.removeprefix("then:")
    return handle in ("done", "completed", "false", "default"), int(number) if number.isdecimal() else 0


def identity(raw: Any) -> tuple[str, str]:
    """Its id and name. Raises NotAFlowError."""
    if not isinstance(raw, dict) or not isinstance(raw.get("nodes"), list):
        raise NotAFlowError('it must be a JSON object with a list of "nodes"')
    if not isinstance(raw.get("id"), str | int) or not (flow_id := str(raw["id"]).strip()):
        raise NotAFlowError('it has no "id"')
    return flow_id, one_line(as_text(raw.get("name")), 100) or flow_id


def read_flow(raw: Any, source: str, always_exec: Callable[[str], bool]) -> Flow:
    """`always_exec` tells of a type whose nodes are exec nodes even where a file lists no pins."""
    flow = Flow(*identity(raw), source, raw)
    edges = raw.get("edges") or []
    if not isinstance(edges, list):
        raise NotAFlowError('its "edges" must be a list')
    if len(raw["nodes"]) > _MOST_NODES:
        raise NotAFlowError(f"it has over {_MOST_NODES:,} nodes, the limit")
    for number, given in enumerate(raw["nodes"], 1):
        node = _node(as_object(given), always_exec)
        if not node.id or not node.type:
            flow.problems.append(f"node {node.id or f'number {number}'} has no {'type' if node.id else 'id'}.")
        elif flow.nodes.setdefault(node.id, node) is not node:
            flow.problems.append(f"two nodes have the id {node.id}.")
    for edge in map(as_object, edges):
        _connect(flow, *(as_text(edge.get(name)) for name in ("source", "sourceHandle", "target", "targetHandle")))
    for node in flow.of_type("llm_call", "agent"):
        _rename_old_pins(node)
    return flow


def _node(given: Json, always_exec: Callable[[str], bool]) -> Node:
    data = as_object(given.get("data"))
    kind = as_text(given.get("type") or data.get("nodeType")).strip().removeprefix("NodeType.").lower()
    inputs, outputs = (
        {as_text(pin.get("id")): as_text(pin.get("type")) for pin in map(as_object, as_list(data.get(side))) if pin}
        for side in ("inputs", "outputs")
    )
    defaults = dict(as_object(data.get("pinDefaults")))
    return Node(
        as_text(given.get("id")),
        kind,
        one_line(as_text(data.get("label")), 80) or kind,
        data,
        {pin: kind for pin, kind in inputs.items() if kind != "execution"} or dict.fromkeys(defaults, "any"),
        [pin for pin, kind in outputs.items() if kind != "execution"],
        defaults,
        {key: value for name in _CONFIGS for key, value in as_object(data.get(name)).items()},
        "execution" in (*inputs.values(), *outputs.values()) or always_exec(kind),
    )


def _connect(flow: Flow, source_id: str, output: str, target_id: str, pin: str) -> None:
    source, target = flow.nodes.get(source_id), flow.nodes.get(target_id)
    if not (source and target and output and pin):
        flow.warnings.append(f"the edge from {source_id or '?'} to {target_id or '?'} lacks an end, so it is dropped.")
    elif pin != "exec-in":
        target.inputs.setdefault(pin, "any")
        if (other := target.sources.setdefault(pin, (source.id, output))) != (source.id, output):
            flow.problems.append(f"{target}: its pin {pin} has two edges, from {other[0]} and {source.id}.")
    elif (taken := source.next.get(output)) and taken is not target:
        flow.problems.append(f"{source}: {output} has two edges, to {taken.id} and {target.id}. Use a sequence node.")
    elif not taken:
        source.next[output], source.is_exec, target.is_exec = target, True, True
        target.ways_in += 1


def _rename_old_pins(node: Node) -> None:
    for old, new in _OLD_PINS.items():
        if old in node.inputs:
            node.inputs.setdefault(new, node.inputs.pop(old))
            node.renamed[old] = new
        if old in node.sources:
            node.sources.setdefault(new, node.sources.pop(old))
        for values in (node.defaults, node.config):
            if old in values and values.get(new) in (None, ""):
                values[new] = values.pop(old)
