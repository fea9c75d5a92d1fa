"""Plan mode for a flow, whose plan is the list of its nodes."""

from wakeline.core import events as e
from wakeline.core.flow_state import MAIN_FLOW_THREAD
from wakeline.core.plans import MOST_STEPS
from wakeline.core.values import FlowRun, Place, Step
from wakeline.engine.runtime import Runtime
from wakeline.tools.builtin.update_plan import UPDATE_PLAN
from wakeline.workflows.errors import FlowError, NodeError
from wakeline.workflows.execution.step_runtime import StepRuntime
from wakeline.workflows.execution.tool_steps import call_tool
from wakeline.workflows.interpreter.needs import CallTool


async def offer_plan(runtime: Runtime, run: FlowRun) -> bool:
    """Return True once the user has accepted the plan, and False while they are asked. Raises FlowError if not."""
    labels = [label for _, label in run.outline][:MOST_STEPS]
    if not runtime.state.subagent(MAIN_FLOW_THREAD):
        place = Place(step=0, kind=CallTool.kind, run=run.id, flow=run.flow, node="", label=run.name)
        runtime.journal.append(e.NodeStarted(place), MAIN_FLOW_THREAD)
    try:
        if not await call_tool(
            StepRuntime(runtime, MAIN_FLOW_THREAD), CallTool(UPDATE_PLAN.name, {"todos": labels}, own=True)
        ):
            return False
    except NodeError:
        raise FlowError(f"The plan was not accepted, so {run.name} did not run.") from None
    runtime.append(e.PlanUpdated(tuple(map(Step, labels)), accepted=True))
    return True
