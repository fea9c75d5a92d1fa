"""A flow with every subflow that it reaches."""

from dataclasses import dataclass, field

from wakeline.core.errors import UsageError
from wakeline.core.values import Json
from wakeline.workflows.definition.graph import AGENT_INTERFACE, Flow

_MODEL_NODES = ("llm_call", "agent", "memory_compact")
_AGENT_START_PINS = ("provider", "model", "prompt", "tools")
_AGENT_END_PINS = ("response", "success", "meta")


@dataclass(frozen=True, slots=True)
class Program:
    root: Flow
    flows: dict[str, Flow]  # by id, with the root first
    input: Json = field(default_factory=dict)

    @property
    def warnings(self) -> list[str]:
        return [f"{flow.source}: {warning}" for flow in self.flows.values() for warning in flow.warnings]

    @property
    def calls_a_model(self) -> bool:
        return any(flow.of_type(*_MODEL_NODES) for flow in self.flows.values())

    @property
    def pins(self) -> list[str]:
        """Return the inputs that the root flow names."""
        return self.root.entry.outputs if self.root.entry else []


def as_agent(program: Program) -> Program:
    """Give the program the pins that the agent interface promises. Raises UsageError if it cannot be an agent."""
    flow = program.root
    if AGENT_INTERFACE not in flow.interfaces:
        advice = "`wakeline flow run` runs it as it is."
        raise UsageError(f'{flow.source} cannot be an agent: its "interfaces" lack {AGENT_INTERFACE}. {advice}')
    for node_type in ("on_flow_start", "on_flow_end"):
        if not flow.of_type(node_type):
            raise UsageError(f"{flow.source} cannot be an agent: it has no {node_type} node.")
    for node in flow.of_type("on_flow_start"):
        node.outputs = list(dict.fromkeys([*node.outputs, *_AGENT_START_PINS]))
    for node in flow.of_type("on_flow_end"):
        for pin in _AGENT_END_PINS:
            node.inputs.setdefault(pin, "any")
    return program
