"""What would stop a flow from running, found before it starts."""

from graphlib import CycleError, TopologicalSorter

from wakeline.workflows.definition.code_source import source_of
from wakeline.workflows.definition.graph import CODE_TYPES, Flow, Node
from wakeline.workflows.nodes import NODES, UNSUPPORTED

_LONGEST_CHAIN = 200  # of pure nodes
_MOST_SHOWN_OF_A_CYCLE = 20


def check_flow(flow: Flow) -> None:
    """Add to the flow's problems and warnings."""
    if not flow.entry:
        flow.problems.append("it has no node to start from. Add an on_flow_start node.")
    needed = _nodes_that_can_run(flow)
    for node in flow.nodes.values():
        if node.type in UNSUPPORTED:
            fault = f"{node}: wakeline has no {UNSUPPORTED[node.type]} nodes."
            if node in needed:
                flow.problems.append(fault)
            else:
                flow.warnings.append(f"{fault} This one never runs.")
        elif node.type not in NODES:
            flow.problems.append(f"{node}: wakeline does not know this type of node.")
        elif node.type in CODE_TYPES and node in needed:
            flow.problems += _syntax_problems(node)
        elif node.is_exec and node not in needed:
            flow.warnings.append(f"{node}: no execution edge leads to it, so it never runs.")
    flow.problems += _pure_chain_problems(flow)


def _nodes_that_can_run(flow: Flow) -> set[Node]:
    """Return the exec nodes that can be reached, and the pure nodes that they read."""
    nodes: set[Node] = set()
    stack = flow.reachable()
    while stack:
        node = stack.pop()
        if node not in nodes:
            nodes.add(node)
            stack += _pure_sources(flow, node)
    return nodes


def _pure_sources(flow: Flow, node: Node) -> list[Node]:
    pins = list(node.sources.values())
    for by_route in node.routes.values():
        pins += by_route.values()
    sources = (flow.nodes.get(pin.node_id) for pin in pins)
    return [source for source in sources if source and not source.is_exec]


def _syntax_problems(node: Node) -> list[str]:
    try:
        compile(source_of(node).module, node.id, "exec", dont_inherit=True)
    except SyntaxError as error:
        line = f": {error.text.strip()}" if error.text else ""
        return [f"{node}: its code is not valid Python ({error.msg}){line}"]
    except (ValueError, RecursionError, MemoryError) as error:
        return [f"{node}: its code is not valid Python ({error})"]
    return []


def _pure_chain_problems(flow: Flow) -> list[str]:
    sources = {node: _pure_sources(flow, node) for node in flow.nodes.values() if not node.is_exec}
    depths: dict[Node, int] = {}
    try:
        for node in TopologicalSorter(sources).static_order():
            depths[node] = 1 + max((depths[source] for source in sources[node]), default=0)
            if depths[node] > _LONGEST_CHAIN:
                return [f"{node}: it ends a chain of over {_LONGEST_CHAIN} pure nodes, the limit."]
    except CycleError as error:
        cycle = error.args[1]
        path = " → ".join(node.id for node in cycle[:_MOST_SHOWN_OF_A_CYCLE])
        return [f"{cycle[0]}: it is in a cycle of pure nodes: {path}."]
    return []
