"""Reading one flow from the JSON that the editor saves."""

from typing import Any, NamedTuple

from wakeline.core.json_values import as_list, as_object, as_text
from wakeline.core.text import one_line
from wakeline.core.values import Json
from wakeline.workflows.definition.graph import CODE_TYPES, EXEC_IN, Flow, Node, Pin
from wakeline.workflows.nodes import NODES

_MOST_NODES = 5000
_LONGEST_NAME_CHARACTERS = 100
_LONGEST_LABEL_CHARACTERS = 80
_CONFIG_KEYS = ("effectConfig", "agentConfig", "eventConfig", "concatConfig", "providerModelsConfig")
_NEW_PIN_NAMES = {
    "task": "prompt",
    "include_context": "use_context",
    "response_schema": "resp_schema",
    "max_input_tokens": "max_in_tokens",
    "max_output_tokens": "max_out_tokens",
}


class NotAFlowError(Exception):
    """The message says why, in words that follow "FILE is not a flow:"."""


class Identity(NamedTuple):
    id: str
    name: str


def read_identity(raw: Any) -> Identity:
    """Read only the flow's id and name. Raises NotAFlowError."""
    if not isinstance(raw, dict) or not isinstance(raw.get("nodes"), list):
        raise NotAFlowError('it must be a JSON object with a list of "nodes"')
    flow_id = str(raw["id"]).strip() if isinstance(raw.get("id"), str | int) else ""
    if not flow_id:
        raise NotAFlowError('it has no "id"')
    return Identity(flow_id, one_line(as_text(raw.get("name")), _LONGEST_NAME_CHARACTERS) or flow_id)


def read_flow(raw: Any, source: str) -> Flow:
    """Read the graph, noting the faults of its nodes and edges in it. Raises NotAFlowError if there is no graph."""
    identity = read_identity(raw)
    edges = raw.get("edges") or []
    if not isinstance(edges, list):
        raise NotAFlowError('its "edges" must be a list')
    if len(raw["nodes"]) > _MOST_NODES:
        raise NotAFlowError(f"it has over {_MOST_NODES:,} nodes, the limit")

    flow = Flow(identity.id, identity.name, source, raw)
    for number, raw_node in enumerate(raw["nodes"], 1):
        _add_node(flow, _read_node(as_object(raw_node)), number)
    for edge in map(as_object, edges):
        _add_edge(
            flow,
            start=Pin(as_text(edge.get("source")), as_text(edge.get("sourceHandle"))),
            end=Pin(as_text(edge.get("target")), as_text(edge.get("targetHandle"))),
        )
    for node in flow.of_type("llm_call", "agent"):
        _rename_old_pins(node)
    return flow


def _read_node(raw: Json) -> Node:
    data = as_object(raw.get("data"))
    node_type = as_text(raw.get("type") or data.get("nodeType")).strip().removeprefix("NodeType.").lower()
    inputs = _read_pins(data.get("inputs"))
    outputs = _read_pins(data.get("outputs"))
    defaults = dict(as_object(data.get("pinDefaults")))
    data_inputs = {pin: pin_type for pin, pin_type in inputs.items() if pin_type != "execution"}
    lists_execution_pin = "execution" in (*inputs.values(), *outputs.values())
    return Node(
        id=as_text(raw.get("id")),
        type=node_type,
        label=one_line(as_text(data.get("label")), _LONGEST_LABEL_CHARACTERS) or node_type,
        data=data,
        inputs=data_inputs or dict.fromkeys(defaults, "any"),
        outputs=[pin for pin, pin_type in outputs.items() if pin_type != "execution"],
        defaults=defaults,
        config={key: value for name in _CONFIG_KEYS for key, value in as_object(data.get(name)).items()},
        is_exec=lists_execution_pin or _is_always_exec(node_type),
    )


def _read_pins(raw: Any) -> dict[str, str]:
    """Return the type of each pin, by its id."""
    return {as_text(pin.get("id")): as_text(pin.get("type")) for pin in map(as_object, as_list(raw)) if pin}


def _is_always_exec(node_type: str) -> bool:
    """Tell whether nodes of this type are exec nodes even where a file lists no pins. Code nodes may be pure."""
    return node_type in NODES and NODES[node_type].is_exec and node_type not in CODE_TYPES


def _add_node(flow: Flow, node: Node, number: int) -> None:
    if not node.id:
        flow.problems.append(f"node number {number} has no id.")
    elif not node.type:
        flow.problems.append(f"node {node.id} has no type.")
    elif node.id in flow.nodes:
        flow.problems.append(f"two nodes have the id {node.id}.")
    else:
        flow.nodes[node.id] = node


def _add_edge(flow: Flow, start: Pin, end: Pin) -> None:
    source = flow.nodes.get(start.node_id)
    target = flow.nodes.get(end.node_id)
    if not (source and target and start.name and end.name):
        edge = f"the edge from {start.node_id or '?'} to {end.node_id or '?'}"
        flow.warnings.append(f"{edge} lacks an end, so it is dropped.")
    elif end.name != EXEC_IN:
        target.inputs.setdefault(end.name, "any")
        first = target.sources.setdefault(end.name, start)
        if first != start:
            flow.problems.append(f"{target}: its pin {end.name} has two edges, from {first.node_id} and {source.id}.")
    elif start.name not in source.next:
        source.next[start.name] = target
        source.is_exec = target.is_exec = True
        target.edges_in += 1
    elif source.next[start.name] is not target:
        targets = f"{source.next[start.name].id} and {target.id}"
        flow.problems.append(f"{source}: {start.name} has two edges, to {targets}. Use a sequence node.")


def _rename_old_pins(node: Node) -> None:
    for old, new in _NEW_PIN_NAMES.items():
        if old in node.inputs:
            node.inputs.setdefault(new, node.inputs.pop(old))
            node.renamed[old] = new
        if old in node.sources:
            node.sources.setdefault(new, node.sources.pop(old))
        for values in (node.defaults, node.config):
            if old in values and values.get(new) in (None, ""):
                values[new] = values.pop(old)
