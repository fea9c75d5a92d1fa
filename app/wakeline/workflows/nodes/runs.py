"""Nodes that begin a run, end it, or start a child run."""

from wakeline.core.json_values import as_object, as_text, brief
from wakeline.core.values import Json
from wakeline.workflows.interpreter.needs import EnterSubflow, Fact, Needs
from wakeline.workflows.interpreter.node_type import Done, NodeContext
from wakeline.workflows.interpreter.pin_values import as_run_output
from wakeline.workflows.nodes.conversation import messages_of
from wakeline.workflows.nodes.registry import exec_node

# These pins of a subflow node are not passed to the child under their own names.
_SUBFLOW_SETTINGS = ("input", "vars", "inherit_context", "inheritContext", "session_id", "child_session_id")


@exec_node("on_flow_start")
def start(ctx: NodeContext) -> Done:
    node = ctx.node
    variables = ctx.run.variables
    for pin in node.outputs or node.defaults:
        if variables.get(pin) is None and pin in node.defaults:
            variables[pin] = node.defaults[pin]
    inputs = ctx.run.public_variables()
    pins = {pin: variables.get(pin) for pin in node.outputs} or inputs
    return Done(inputs | pins, carry=pins, last=pins)  # An edge may name a pin that the node does not list.


@exec_node("on_user_request", "on_agent_message")
def start_with_message(ctx: NodeContext) -> Done:
    inputs = ctx.run.public_variables()
    message = next((inputs[name] for name in ("message", "prompt") if inputs.get(name) is not None), "")
    defaults: Json = {"context": {}} if ctx.node.type == "on_user_request" else {"sender": "", "channel": ""}
    pins = defaults | inputs | {"message": message}
    return Done(pins, carry=pins)


@exec_node("on_flow_end")
def end(ctx: NodeContext) -> Done:
    pins = {pin: ctx.get(pin) for pin in ctx.node.inputs}
    return Done(pins or as_run_output(ctx.run.carry_for(ctx.node)), ends_run=True)


@exec_node("subflow")
def subflow(ctx: NodeContext) -> Needs[Json]:
    pins = ctx.listed
    flow_id = ctx.node.subflow
    variables = _child_variables(ctx)
    session = as_text(pins.get("child_session_id") or pins.get("session_id")) or ctx.run.session
    run_id = ctx.run.thread.new_id("sub")
    yield Fact("subflow", {"sub_run_id": run_id, "flow": flow_id, "input": brief(variables, ctx.run.thread.mask)})
    output: Json = yield EnterSubflow(flow_id=flow_id, run_id=run_id, variables=variables, session=session)
    # Older flows return their pins inside `result`, which must not hide those that they return beside it.
    return as_object(output.get("result")) | {"result": output, "output": output, "sub_run_id": run_id} | output


def _child_variables(ctx: NodeContext) -> Json:
    whole = ctx.get("input", ctx.get("vars")) if ctx.node.inputs else ctx.run.carry_for(ctx.node)
    variables = as_object(whole) | {pin: value for pin, value in ctx.listed.items() if pin not in _SUBFLOW_SETTINGS}
    if ctx.setting("inherit_context", ctx.node.config.get("inheritContext")):
        parent = as_object(ctx.run.variables.get("context"))
        child = as_object(variables.get("context"))
        variables["context"] = child | {
            "messages": child.get("messages") or messages_of(parent),
            "attachments": child.get("attachments") or parent.get("attachments") or [],
        }
    return variables
