"""A flow and its subflows as a Mermaid chart."""

import re

from wakeline.workflows.definition.graph import EXEC_OUT, Flow, Node
from wakeline.workflows.definition.program import Program


def mermaid(program: Program) -> str:
    """Return the chart's text. Execution edges are thick, data edges dotted, and pure nodes round."""
    # The chart has ids of its own, since those in a file may hold any character.
    flow_ids = {flow_id: f"f{number}" for number, flow_id in enumerate(program.flows)}
    node_ids = {
        flow_id: {node_id: f"{flow_ids[flow_id]}n{number}" for number, node_id in enumerate(flow.nodes)}
        for flow_id, flow in program.flows.items()
    }
    lines = ["flowchart TD"]
    calls = []
    for flow_id, flow in program.flows.items():
        lines.append(f'  subgraph {flow_ids[flow_id]}["{_escape(flow.name)}"]')
        lines += [f"    {line}" for line in _draw_flow(flow, node_ids[flow_id])]
        lines.append("  end")
        for node in flow.of_type("subflow"):
            entry = program.flows[node.subflow].entry
            assert entry
            calls.append(f"  {node_ids[flow_id][node.id]} -->|calls| {node_ids[node.subflow][entry.id]}")
    return "\n".join(lines + calls)


def _draw_flow(flow: Flow, ids: dict[str, str]) -> list[str]:
    lines = [ids[node.id] + _draw_box(node) for node in flow.nodes.values()]
    for node in flow.nodes.values():
        for handle, target in node.next.items():
            label = "" if handle == EXEC_OUT else f'|"{_escape(handle)}"|'
            lines.append(f"{ids[node.id]} ==>{label} {ids[target.id]}")
        for pin, source in node.sources.items():
            label = pin if pin == source.name else f"{source.name} to {pin}"
            lines.append(f'{ids[source.node_id]} -.->|"{_escape(label)}"| {ids[node.id]}')
    return lines


def _draw_box(node: Node) -> str:
    subtitle = node.id if node.label == node.type else f"{node.id}: {node.type}"
    text = f"{_escape(node.label)}<br>{_escape(subtitle)}"
    return f'["{text}"]' if node.is_exec else f'(["{text}"])'


def _escape(text: str) -> str:
    return re.sub(r"[^\w .,:()/+=?!'-]", lambda match: f"#{ord(match[0])};", text)
