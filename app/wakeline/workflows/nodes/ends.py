"""Where a run begins and ends, and where it calls another."""

from wakeline.core.values import Json
from wakeline.workflows.definition.pin_values import as_object, as_text, brief
from wakeline.workflows.interpreter.needs import Enter, Fact, Needs
from wakeline.workflows.nodes.node import Done, Use, step
from wakeline.workflows.nodes.variables import messages_of

_NOT_INPUT = ("input", "vars", "inherit_context", "inheritContext", "session_id", "child_session_id")


def _given(use: Use) -> Json:
    return {name: value for name, value in use.run.variables.items() if not name.startswith("_")}


@step("on_flow_start")
def start(use: Use) -> Done:
    node, variables = use.node, use.run.variables
    for pin in node.outputs or node.defaults:
        if variables.get(pin) is None and pin in node.defaults:
            variables[pin] = node.defaults[pin]
    pins = {pin: variables.get(pin) for pin in node.outputs} or _given(use)
    return Done(_given(use) | pins, carry=pins, last=pins)  # An edge may name a pin that the node does not list.


@step("on_user_request on_agent_message")
def requested(use: Use) -> Done:
    given = _given(use)
    said = next((given[name] for name in ("message", "prompt") if given.get(name) is not None), "")
    others: Json = {"context": {}} if use.node.type == "on_user_request" else {"sender": "", "channel": ""}
    return Done(pins := others | given | {"message": said}, carry=pins)


@step("on_flow_end")
def end(use: Use) -> Done:
    return Done({pin: use.get(pin) for pin in use.node.inputs} or boxed(use.run.carried_to(use.node)), ends_run=True)


def boxed(result: object) -> Json:
    return result if isinstance(result, dict) else {"response": result}


@step("subflow")
def subflow(use: Use) -> Needs[Json]:
    pins = use.listed
    variables = as_object(use.get("input", use.get("vars")) if use.node.inputs else use.run.carried_to(use.node))
    variables = variables | {pin: value for pin, value in pins.items() if pin not in _NOT_INPUT}
    if use.setting("inherit_context", use.node.config.get("inheritContext")):
        ours = as_object(use.run.variables.get("context"))
        inherited = {"messages": messages_of(ours), "attachments": ours.get("attachments") or []}
        theirs = as_object(variables.get("context"))
        variables["context"] = theirs | {name: theirs.get(name) or value for name, value in inherited.items()}
    session = as_text(pins.get("child_session_id") or pins.get("session_id")) or use.run.session
    child = use.run.new_id("sub")
    shown = brief(variables, use.run.strand.mask)
    yield Fact("subflow", {"sub_run_id": child, "flow": use.node.subflow, "input": shown})
    output = yield Enter(use.node.subflow, child, variables, session)
    # Older flows return their pins inside `result`, which must not hide those that they return beside it.
    return as_object(output.get("result")) | {"result": output, "output": output, "sub_run_id": child} | dict(output)
