"""The node that runs Python, through the gate."""

import json
from typing import Any

from wakeline.core.json_values import (
    as_object,
    as_text,
)
from wakeline.workflows.definition.code_source import source_of
from wakeline.workflows.definition.graph import CODE_TYPES, EXEC_OUT
from wakeline.workflows.interpreter.needs import (
    CallTool,
    Needs,
)
from wakeline.workflows.interpreter.node_type import Done, NodeContext
from wakeline.workflows.interpreter.pin_values import as_run_output
from wakeline.workflows.nodes.registry import exec_node

_TIMEOUT_S = 10
_FULL_ACCESS_TIMEOUT_S = 300


@exec_node(*CODE_TYPES)
def run_code(ctx: NodeContext) -> Needs[Done]:
    full_access = _asks_for_full_access(ctx)
    source = source_of(ctx.node)
    usual_timeout_s = _FULL_ACCESS_TIMEOUT_S if full_access else _TIMEOUT_S
    arguments = {
        "code": source.module,
        "function": source.function,
        "input": {pin: value for pin, value in ctx.pins.items() if pin != "permissions"},
        "full_access": full_access,
        "timeout_s": ctx.listed.get("timeout_s") or ctx.node.defaults.get("timeout_s") or usual_timeout_s,
    }
    result = yield CallTool("execute_python", arguments, own=True)
    error = result["output"] if result["outcome"] == "skipped" else None
    value = None if error else json.loads(result["output"])
    outputs = {"output": value, "result": value, "success": not error, "error": error} | as_object(value)
    outputs.setdefault("execution", {"duration_ms": round(result["duration_s"] * 1000)})
    return Done(outputs, next=_choose_handle(ctx, value), carry=outputs, last=as_run_output(value))


def _asks_for_full_access(ctx: NodeContext) -> bool:
    # Only the node itself may ask for more: the carry holds what a model or a user gave.
    own_pins = ctx.listed if "permissions" in ctx.node.sources else ctx.node.defaults
    permissions = ctx.with_pins(own_pins).get("permissions", ctx.node.data.get("permissions"))
    return as_text(permissions).strip() == "full_access"


def _choose_handle(ctx: NodeContext, value: Any) -> str:
    """Return the wired handle that the `branch` in the code's result names."""
    if branch := as_text(as_object(value).get("branch")):
        for handle in (branch, branch.lower(), f"case:{branch}", "default"):
            if handle in ctx.node.next:
                return handle
    return EXEC_OUT
