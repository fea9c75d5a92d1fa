"""The gate for a file that reaches a model without a call: one shown to a small model, mentioned or reviewed.

It is judged as the call that would read it, and the decision is recorded. Nobody is asked: what would ask is not shown.
"""

from typing import Literal, cast

from wakeline.core import events as e
from wakeline.core.errors import ToolError
from wakeline.core.state import OpenCall
from wakeline.core.values import ToolCall
from wakeline.engine.calls import hooks
from wakeline.engine.calls.rule_checks import rule_inputs
from wakeline.engine.runtime import Runtime
from wakeline.policy.approval import Allowed
from wakeline.tools.registry import TOOLS
from wakeline.tools.tool import Action, ToolContext

Reader = Literal["read_file", "list_files"]
_PATH_ARGUMENT = {"read_file": "file_path", "list_files": "directory_path"}


def _call(runtime: Runtime, tool: Reader, path: str) -> ToolCall:
    return ToolCall(f"v{runtime.journal.state.seq + 1:08x}", tool, {_PATH_ARGUMENT[tool]: path})


def _decide(runtime: Runtime, call: ToolCall, approval: Allowed | None) -> e.CallDecided:
    """Put the call to the rules and to approval. That leaves the hooks, which are programs."""
    tool, workspace = TOOLS[call.name], runtime.workspace
    if block := runtime.setup.rules.check(call.name, *rule_inputs(tool, call.arguments, workspace)):
        return e.CallDecided(call.id, False, "rule", str(block), call)
    if approval:
        return e.CallDecided(call.id, True, approval.by, approval.detail, call)
    try:
        action = cast(Action, tool.prepare(tool.parse(call.arguments), ToolContext(workspace, runtime.journal.secrets)))
    except (ToolError, OSError) as error:
        return e.CallDecided(call.id, False, "mode", str(error), call)
    verdict = runtime.approver.decide(call.name, action.intent)
    if isinstance(verdict, Allowed):
        return e.CallDecided(call.id, True, verdict.by, verdict.detail, call)
    return e.CallDecided(call.id, False, "mode", f"It is not shown, since a read would ask. {verdict.reason}", call)


async def decide(runtime: Runtime, tool: Reader, path: str, approval: Allowed | None = None) -> e.CallDecided:
    """Decide whether the path may be shown, and record that. `approval` is for what the user has asked to be shown."""
    call = _call(runtime, tool, path)
    decision = _decide(runtime, call, approval)
    if decision.allowed and (why := await hooks.before_tool(runtime, OpenCall(call), tool, call.arguments)):
        decision = e.CallDecided(call.id, False, "hook", why, call)
    runtime.append(decision)
    return decision


def is_cleared(runtime: Runtime, path: str) -> bool:
    """Tell, without running a hook, whether the file may be read unasked. Hooks must have let it by in this turn."""
    call, state = _call(runtime, "read_file", path), runtime.state
    if not _decide(runtime, call, None).allowed:
        return False
    if not hooks.hooks_for(runtime, "beforeTool", call.name):
        return True
    for record in reversed(state.history):
        if isinstance(record.event, e.MessageSent):
            break
        if isinstance(event := record.event, e.CallDecided) and event.call and event.call.arguments == call.arguments:
            return event.allowed
    return False


async def for_review(runtime: Runtime, diffs: dict[str, str]) -> dict[str, str]:
    """Leave out the changes of each file that a rule or a hook forbids reading."""
    shown = {}
    for name, diff in diffs.items():
        decision = await decide(runtime, "read_file", name, Allowed("mode", "you asked for a review"))
        shown[name] = diff if decision.allowed else f"{name} was changed. Its contents are not shown."
    return shown
