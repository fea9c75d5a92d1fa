"""Nodes that put an agent's work into words."""

from typing import Any

from wakeline.core.json_values import as_list, as_object, as_text, dumps
from wakeline.core.text import count, fenced, one_line
from wakeline.core.values import Json
from wakeline.workflows.interpreter.node_type import NodeContext
from wakeline.workflows.interpreter.pin_values import joined
from wakeline.workflows.nodes.registry import pure_node

_LONGEST_OUTPUT_CHARACTERS = 420


@pure_node("format_tool_results")
def format_tool_results(ctx: NodeContext) -> str:
    return joined("\n", [_describe_result(as_object(result)) for result in as_list(ctx.get("tool_results"))])


def _describe_result(result: Json) -> str:
    argument = one_line(as_text(_main_argument(as_object(result.get("arguments")))))
    if result.get("success", not result.get("error")):
        verdict = "SUCCESS"
        output = as_text(result.get("output"))
    else:
        verdict = "FAILURE"
        output = as_text(result.get("error") or result.get("output"))
    return f"- {as_text(result.get('name'))}({argument}) [{verdict}] : {one_line(output, _LONGEST_OUTPUT_CHARACTERS)}"


def _main_argument(arguments: Json) -> Any:
    """Return the first argument that is text, or else the first of all."""
    for value in arguments.values():
        if isinstance(value, str):
            return value
    return next(iter(arguments.values()), None)


@pure_node("agent_trace_report")
def agent_trace_report(ctx: NodeContext) -> str:
    scratchpad = as_object(ctx.get("scratchpad"))
    steps = [as_object(step) for step in as_list(scratchpad.get("steps"))]
    parts = [f"# Agent trace ({count(len(steps), 'step')})", as_text(scratchpad.get("task"))]
    for number, step in enumerate(steps, 1):
        parts += [f"## Step {number}", as_text(step.get("text"))]
        for call in map(as_object, as_list(step.get("calls"))):
            output = as_text(call.get("output"))[:_LONGEST_OUTPUT_CHARACTERS]
            parts.append(f"**{call.get('name')}** ({call.get('outcome')})")
            parts.append(fenced(f"{dumps(call.get('arguments'))}\n{output}"))
    return joined("\n\n", filter(None, parts))
