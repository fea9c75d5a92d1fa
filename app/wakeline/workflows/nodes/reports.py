"""Nodes that put an agent's work into words."""

from wakeline.core.text import count, fenced, one_line
from wakeline.workflows.definition.pin_values import as_list, as_object, as_text, dumps, joined
from wakeline.workflows.nodes.node import Use, pure

_LONGEST_OUTPUT = 420


@pure("format_tool_results")
def format_tool_results(use: Use) -> str:
    lines = []
    for result in map(as_object, as_list(use.get("tool_results"))):
        given = sorted(as_object(result.get("arguments")).values(), key=lambda value: not isinstance(value, str))
        main = one_line(as_text(given[0])) if given else ""
        ok = result.get("success", not result.get("error"))
        output = as_text(result.get("output") if ok else result.get("error") or result.get("output"))
        verdict = "SUCCESS" if ok else "FAILURE"
        lines.append(f"- {as_text(result.get('name'))}({main}) [{verdict}] : {one_line(output, _LONGEST_OUTPUT)}")
    return joined("\n", lines)


@pure("agent_trace_report")
def agent_trace_report(use: Use) -> str:
    scratchpad = as_object(use.get("scratchpad"))
    steps = list(map(as_object, as_list(scratchpad.get("steps"))))
    parts = [f"# Agent trace ({count(len(steps), 'step')})", as_text(scratchpad.get("task"))]
    for number, each in enumerate(steps, 1):
        parts += [f"## Step {number}", as_text(each.get("text"))]
        for call in map(as_object, as_list(each.get("calls"))):
            parts.append(f"**{call.get('name')}** ({call.get('outcome')})")
            parts.append(fenced(f"{dumps(call.get('arguments'))}\n{as_text(call.get('output'))[:_LONGEST_OUTPUT]}"))
    return joined("\n\n", filter(None, parts))
