"""The gate for a file that reaches a model without a call: one shown to a small model, mentioned or reviewed.

It is judged as the call that would read it, and the decision is recorded. Nobody is asked: what would ask is not shown.
"""

import asyncio
from typing import Any, Literal, cast

from wakeline.core import events as e
from wakeline.core.errors import ToolError
from wakeline.core.state import OpenCall
from wakeline.core.values import ToolCall
from wakeline.engine.calls import hooks
from wakeline.engine.calls.rule_checks import rule_inputs
from wakeline.engine.runtime import Runtime
from wakeline.policy.approval import Allowed
from wakeline.tools.builtin.list_files import LIST_FILES
from wakeline.tools.builtin.read_file import READ_FILE
from wakeline.tools.registry import TOOLS
from wakeline.tools.tool import Action, Tool, ToolContext

_PATH_ARGUMENT = {READ_FILE.name: "file_path", LIST_FILES.name: "directory_path"}


def _call_that_reads(runtime: Runtime, tool: Tool[Any], path: str) -> ToolCall:
    return ToolCall(f"v{runtime.journal.state.seq + 1:08x}", tool.name, {_PATH_ARGUMENT[tool.name]: path})


def _allowed(call: ToolCall, approval: Allowed) -> e.CallDecided:
    return e.CallDecided(call.id, allowed=True, by=approval.by, detail=approval.detail, call=call)


def _refused(call: ToolCall, by: Literal["rule", "hook", "mode"], reason: str) -> e.CallDecided:
    return e.CallDecided(call.id, allowed=False, by=by, detail=reason, call=call)


def _apply_policy(runtime: Runtime, call: ToolCall, approval: Allowed | None) -> e.CallDecided:
    """Put the call to the rules and to approval. That leaves the hooks, which are programs. This reads the disk."""
    tool = TOOLS[call.name]
    workspace = runtime.workspace
    if block := runtime.setup.rules.check(call.name, *rule_inputs(tool, call.arguments, workspace)):
        return _refused(call, "rule", str(block))
    if approval:
        return _allowed(call, approval)
    try:
        action = cast(Action, tool.prepare(tool.parse(call.arguments), ToolContext(workspace, runtime.journal.secrets)))
    except (ToolError, OSError) as error:
        return _refused(call, "mode", str(error))
    verdict = runtime.approver.decide(call.name, action.intent)
    if isinstance(verdict, Allowed):
        return _allowed(call, verdict)
    return _refused(call, "mode", f"It is not shown, since a read would ask. {verdict.reason}")


async def decide(runtime: Runtime, tool: Tool[Any], path: str, approval: Allowed | None = None) -> e.CallDecided:
    """Decide whether the path may be shown, and record that. `approval` is for what the user has asked to be shown."""
    call = _call_that_reads(runtime, tool, path)
    approver = None
    while approver != runtime.approver:  # The user may change the mode or block a path meanwhile.
        approver = runtime.approver
        decision = await asyncio.to_thread(_apply_policy, runtime, call, approval)
    if decision.allowed:
        reason = await hooks.before_tool(
            runtime, OpenCall(call), [hooks.HookedCall(tool.name, tool.name, call.arguments)]
        )
        if reason:
            decision = _refused(call, "hook", reason)
    runtime.append(decision)
    return decision


async def for_review(runtime: Runtime, diffs: dict[str, str]) -> dict[str, str]:
    """Leave out the changes of each file that a rule or a hook forbids reading."""
    shown = {}
    for name, diff in diffs.items():
        decision = await decide(runtime, READ_FILE, name, Allowed("mode", "you asked for a review"))
        shown[name] = diff if decision.allowed else f"{name} was changed. Its contents are not shown."
    return shown
