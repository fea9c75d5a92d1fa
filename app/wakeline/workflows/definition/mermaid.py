"""A flow and its subflows as a Mermaid chart."""

import re

from wakeline.workflows.definition.graph import Flow
from wakeline.workflows.definition.program import Program


def _quoted(text: str) -> str:
    return re.sub(r"[^\w .,:()/+=?!'-]", lambda match: f"#{ord(match[0])};", text)


def mermaid(program: Program) -> str:
    """Execution edges are thick, data edges dotted, and pure nodes round."""
    prefixes = {flow_id: f"f{at}" for at, flow_id in enumerate(program.flows)}
    lines, calls = ["flowchart TD"], []
    for flow_id, flow in program.flows.items():
        prefix = prefixes[flow_id]
        names = {node_id: f"{prefix}n{at}" for at, node_id in enumerate(flow.nodes)}
        lines += [f'  subgraph {prefix}["{_quoted(flow.name)}"]', *(f"    {x}" for x in _body(flow, names)), "  end"]
        for node in flow.of_type("subflow"):
            called = program.flows[node.subflow]
            assert called.entry
            entry = f"{prefixes[node.subflow]}n{list(called.nodes).index(called.entry.id)}"
            calls.append(f"  {names[node.id]} -->|calls| {entry}")
    return "\n".join(lines + calls)


def _body(flow: Flow, names: dict[str, str]) -> list[str]:
    lines = []
    for node in flow.nodes.values():
        text = f"{_quoted(node.label)}<br>{_quoted(node.id + f': {node.type}' * (node.label != node.type))}"
        lines.append(f'{names[node.id]}["{text}"]' if node.is_exec else f'{names[node.id]}(["{text}"])')
    for node in flow.nodes.values():
        for handle, target in node.next.items():
            label = "" if handle == "exec-out" else f'|"{_quoted(handle)}"|'
            lines.append(f"{names[node.id]} ==>{label} {names[target.id]}")
        for pin, (source, output) in node.sources.items():
            label = pin if pin == output else f"{output} to {pin}"
            lines.append(f'{names[source]} -.->|"{_quoted(label)}"| {names[node.id]}')
    return lines
