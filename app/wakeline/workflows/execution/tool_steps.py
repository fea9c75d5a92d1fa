"""The step that calls a tool."""

from wakeline.core import events as e
from wakeline.core.json_values import as_json
from wakeline.core.values import Json, ToolCall
from wakeline.engine.calls.gate import Gate
from wakeline.engine.loop import drive
from wakeline.engine.model.replies import new_call_id
from wakeline.engine.recovery import settle_started
from wakeline.workflows.errors import NodeError
from wakeline.workflows.execution import interrupted_calls
from wakeline.workflows.execution.step_runtime import StepRuntime
from wakeline.workflows.interpreter.needs import CallTool

_SKIPPED = "This call was cut off, and the user chose to skip it. It may have run in whole or in part."


async def call_tool(runtime: StepRuntime, need: CallTool) -> Json | None:
    """Take the call through the gate, and return its result, or None while it waits for the user."""
    while True:
        await settle_started(runtime)
        choice = interrupted_calls.ask_how_to_go_on(runtime)
        if choice == "waiting":
            return None
        if choice == "skip":
            return {"tool": need.tool, "outcome": "skipped", "output": _SKIPPED, "duration_s": 0.0}
        if runtime.state.calls:
            await Gate(runtime, drive).advance()
            if runtime.state.pending:
                return None
            continue

        result = None if choice == "again" else _usable_result(runtime, need)
        if not result:
            call = ToolCall(new_call_id(runtime), need.tool, as_json(need.arguments))
            runtime.append(e.NodeCalled(call, own=need.own))
            continue
        if need.own and result.outcome != "ok":
            raise NodeError(result.output)
        return {
            "tool": result.tool,
            "outcome": result.outcome,
            "output": result.output,
            "duration_s": result.duration_s,
        }


def _usable_result(runtime: StepRuntime, need: CallTool) -> e.CallFinished | None:
    """Return the result of the step's latest call, or None if the call is to be made, or made again."""
    events = [record.event for record in reversed(runtime.state.history)]
    latest_id = next((event.call.id for event in events if isinstance(event, e.NodeCalled)), None)
    result = next((event for event in events if isinstance(event, e.CallFinished) and event.call_id == latest_id), None)
    # Before an interrupted call is made again, the user has been asked, unless it is harmless.
    if not result or result.outcome in ("not_run", "interrupted"):
        return None
    already_failed_the_run = need.own and result.outcome != "ok" and result not in runtime.since_failure()
    return None if already_failed_the_run else result
