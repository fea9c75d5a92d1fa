"""Nodes that make the tool calls that they are given. Each call passes the gate."""

from typing import Any

from wakeline.core.json_values import as_list, as_names, as_object, as_text, parsed_if_json
from wakeline.core.tool_names import as_wire_name
from wakeline.core.values import Json
from wakeline.workflows.errors import NodeError
from wakeline.workflows.interpreter.needs import CallTool, Needs
from wakeline.workflows.interpreter.node_type import NodeContext
from wakeline.workflows.nodes.registry import exec_node

_AFTER_UNKNOWN_OUTCOME = "This call never ran, because it may depend on the one before, whose outcome is unknown."


@exec_node("tool_calls")
def tool_calls(ctx: NodeContext) -> Needs[Json]:
    results = yield from _make_calls(ctx, ctx.get("tool_calls"))
    return {"results": results, "success": all(result["success"] for result in results)}


@exec_node("call_tool")
def call_tool(ctx: NodeContext) -> Needs[Json]:
    calls = as_list(parsed_if_json(ctx.get("tool_call")))
    if not calls:
        raise NodeError("It has no tool_call.")
    [result] = yield from _make_calls(ctx, [calls[0]])
    return {"result": result["output"] if result["success"] else result["error"], "success": result["success"]}


def _make_calls(ctx: NodeContext, calls: Any) -> Needs[list[Json]]:
    """Make one call or a list of them, in our shape or OpenAI's, perhaps as JSON text."""
    allowlist = ctx.setting("allowed_tools")
    allowed = None if allowlist is None else set(map(as_wire_name, as_names(allowlist)))
    calls = parsed_if_json(calls or None)
    if isinstance(calls, str):
        raise NodeError("Its calls are text that is not JSON.")
    results = []
    outcome_unknown = False
    for call in map(as_object, as_list(calls)):
        function = as_object(call.get("function")) or call
        name = as_wire_name(as_text(function.get("name")).strip())
        arguments = parsed_if_json(function.get("arguments") or {})
        if outcome_unknown:
            result = {"outcome": "not_run", "output": _AFTER_UNKNOWN_OUTCOME}
        elif allowed is not None and name not in allowed:
            result = {"outcome": "blocked", "output": f"{name!r} is not among this node's allowed tools."}
        elif not isinstance(arguments, dict):
            result = {"outcome": "failed", "output": "The arguments are not a JSON object."}
        else:
            result = yield CallTool(name, arguments)
            # Only a run that release 0.1.0 stored has such a result.
            outcome_unknown = result["outcome"] == "may_have_run"
        call_id = as_text(call.get("call_id") or call.get("id")) or ctx.run.thread.new_id("call")
        results.append(tool_result(call_id, name, result))
    return results


def tool_result(call_id: str, name: str, result: Json) -> Json:
    """Return a call's `outcome` and `output` in the shape that flows read."""
    success = result["outcome"] == "ok"
    return {
        "call_id": call_id,
        "name": name,
        "success": success,
        "output": result["output"] if success else None,
        "error": None if success else result["output"],
    }
