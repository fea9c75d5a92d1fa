"""A flow with every subflow that it reaches, checked and ready to run."""

import json
from collections.abc import Callable
from dataclasses import dataclass, field
from graphlib import CycleError, TopologicalSorter
from typing import Any

from wakeline.core.errors import UsageError
from wakeline.core.values import Json
from wakeline.workflows.definition.graph import AGENT_INTERFACE, Flow, Node, NotAFlowError, read_flow
from wakeline.workflows.definition.pin_values import NodeError
from wakeline.workflows.nodes import NODES, UNSUPPORTED
from wakeline.workflows.nodes.tools import source_of

Document = tuple[Any, str]  # a flow's JSON, and where it came from
Finder = Callable[[str], Document]  # by id. Raises UsageError, whose words follow "its subflow ID"

_MOST_FLOWS = 500
_LONGEST_CHAIN = 200
_MOST_PROBLEMS = 30
_MODEL_NODES = ("llm_call", "agent", "memory_compact")


@dataclass(frozen=True, slots=True)
class Program:
    root: Flow
    flows: dict[str, Flow]
    input: Json = field(default_factory=dict)

    @property
    def warnings(self) -> list[str]:
        return [f"{flow.source}: {warning}" for flow in self.flows.values() for warning in flow.warnings]

    @property
    def calls_a_model(self) -> bool:
        return any(flow.of_type(*_MODEL_NODES) for flow in self.flows.values())

    @property
    def pins(self) -> list[str]:
        """The inputs that it names."""
        return self.root.entry.outputs if self.root.entry else []

    def to_bytes(self) -> bytes:
        """A run keeps this, so that editing or deleting the files does not change it."""
        flows = [{"source": flow.source, "flow": flow.raw} for flow in self.flows.values()]
        return json.dumps({"flows": flows, "input": self.input}).encode()

    @classmethod
    def from_bytes(cls, data: bytes, *, is_agent: bool) -> "Program":
        stored = json.loads(data)
        flows = [_flow((each["flow"], each["source"])) for each in stored["flows"]]
        program = cls(flows[0], {flow.id: flow for flow in flows}, stored["input"])
        return as_agent(program) if is_agent else program


def _flow(document: Document) -> Flow:
    def always_exec(kind: str) -> bool:
        return kind in NODES and NODES[kind].is_exec and kind not in ("code", "function")

    try:
        return read_flow(*document, always_exec)
    except (NotAFlowError, NodeError) as error:
        raise UsageError(f"{document[1]} is not a flow: {str(error).rstrip('.')}.") from None


def load(root: Document, find: Finder) -> Program:
    """Raises UsageError with every problem, one a line."""
    queue, problems = [_flow(root)], []
    missing: dict[str, str] = {}
    flows = {queue[0].id: queue[0]}
    for flow in queue:
        problems += [f"{flow.source}: {problem}" for problem in (*flow.problems, *_problems(flow))]
        listeners = (x for x in flow.of_type("on_event") if flow is not queue[0] and x is not flow.entry)
        flow.warnings += [f"{node}: only the root flow's nodes listen, so it never runs." for node in listeners]
        for node in flow.of_type("subflow"):
            if (wanted := node.subflow) and wanted not in flows and wanted not in missing:
                if len(flows) >= _MOST_FLOWS:
                    raise UsageError(f"{root[1]} reaches over {_MOST_FLOWS} flows, the limit.")
                try:
                    flows[wanted] = _flow(find(wanted))
                    queue.append(flows[wanted])
                except UsageError as error:
                    missing[wanted] = str(error)
            if not wanted or wanted in missing:
                why = f"its subflow {wanted} cannot be loaded. {missing[wanted]}" if wanted else "it names no subflow."
                problems.append(f"{flow.source}: {node}: {why}")
    if problems:
        more = [f"… and {len(problems) - _MOST_PROBLEMS:,} more."] * (len(problems) > _MOST_PROBLEMS)
        raise UsageError("\n".join(problems[:_MOST_PROBLEMS] + more))
    return Program(queue[0], flows)


def _pure_sources(flow: Flow, node: Node) -> list[Node]:
    pins = (*node.sources.values(), *(pin for by_route in node.routes.values() for pin in by_route.values()))
    return [source for source_id, _ in pins if (source := flow.nodes.get(source_id)) and not source.is_exec]


def _problems(flow: Flow) -> list[str]:
    problems = [] if flow.entry else ["it has no node to start from. Add an on_flow_start node."]
    needed = dict.fromkeys(queue := flow.reachable())
    for node in queue:
        new = [source for source in _pure_sources(flow, node) if source not in needed]
        needed |= dict.fromkeys(new)
        queue += new
    for node in flow.nodes.values():
        if node.type in UNSUPPORTED:
            words = f"{node}: wakeline has no {UNSUPPORTED[node.type]} nodes."
            (problems if node in needed else flow.warnings).append(
                words + " This one never runs." * (node not in needed)
            )
        elif node.type not in NODES:
            problems.append(f"{node}: wakeline does not know this type of node.")
        elif node.type in ("code", "function") and node in needed:
            problems += _syntax_problems(node)
        elif node.is_exec and node not in needed:
            flow.warnings.append(f"{node}: no execution edge leads to it, so it never runs.")
    return problems + _pure_problems(flow)


def _syntax_problems(node: Node) -> list[str]:
    try:
        compile(source_of(node)[0], node.id, "exec", dont_inherit=True)
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        line = f": {text.strip()}" if (text := getattr(error, "text", None)) else ""
        return [f"{node}: its code is not valid Python ({getattr(error, 'msg', error)}){line}"]
    return []


def _pure_problems(flow: Flow) -> list[str]:
    sources = {node: _pure_sources(flow, node) for node in flow.nodes.values() if not node.is_exec}
    depths: dict[Node, int] = {}
    try:
        for node in TopologicalSorter(sources).static_order():
            depths[node] = 1 + max((depths[source] for source in sources[node]), default=0)
            if depths[node] > _LONGEST_CHAIN:
                return [f"{node}: it ends a chain of over {_LONGEST_CHAIN} pure nodes, the limit."]
    except CycleError as error:
        cycle = error.args[1]
        return [f"{cycle[0]}: it is in a cycle of pure nodes: {' → '.join(each.id for each in cycle[:20])}."]
    return []


def as_agent(program: Program) -> Program:
    """With the pins that the contract promises. Raises UsageError for a flow that cannot be an agent."""
    flow = program.root
    starts, ends = flow.of_type("on_flow_start"), flow.of_type("on_flow_end")
    if AGENT_INTERFACE not in flow.interfaces:
        advice = "`wakeline flow run` runs it as it is."
        raise UsageError(f'{flow.source} cannot be an agent: its "interfaces" lack {AGENT_INTERFACE}. {advice}')
    if not starts or not ends:
        raise UsageError(f"{flow.source} cannot be an agent: it has no on_flow_{'end' if starts else 'start'} node.")
    for node in starts:
        node.outputs = list(dict.fromkeys([*node.outputs, "provider", "model", "prompt", "tools"]))
    for node in ends:
        node.inputs |= {pin: "any" for pin in ("response", "success", "meta") if pin not in node.inputs}
    return program
