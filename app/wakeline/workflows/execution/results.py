"""What a run's output comes to for the user."""

from wakeline.core import events as e
from wakeline.core.flow_state import FlowState
from wakeline.core.json_values import as_object, as_text, dumps
from wakeline.core.values import Json
from wakeline.workflows.definition.graph import Node

_ANSWER_KEYS = ("response", "answer", "message", "text", "content")


def answer_in(*objects: object) -> str:
    """Return the first text under one of the keys that flows use for an answer, or "" if there is none."""
    for candidate in objects:
        for key in _ANSWER_KEYS:
            text = _display(as_object(candidate).get(key))
            if text.strip():
                return text
    return ""


def finishing_event(output: Json, flow: FlowState, last_node: Node) -> e.FlowFinished:
    return e.FlowFinished(output, _answer(output, flow, last_node), _succeeded(output))


def _answer(output: Json, flow: FlowState, last_node: Node) -> str:
    if answer := answer_in(output.get("result"), output):
        return answer
    if flow.run.is_agent:
        return _display(output.get("result"))
    # A run that simply runs out of nodes, as at the end of a loop, has nothing of its own to say.
    ran_out = last_node.type != "on_flow_end" and output.keys() <= {"result", "success"}
    if ran_out and (answer := _last_message(flow)):
        return answer
    return _display_outputs(output)


def _succeeded(output: Json) -> bool:
    for verdict in (output.get("success"), as_object(output.get("meta")).get("success")):
        if isinstance(verdict, bool):
            return verdict
    return True


def _last_message(flow: FlowState) -> str:
    for record in reversed(flow.results):
        event = record.event
        if isinstance(event, e.NodeFinished) and event.place.kind in ("message", "model", "agent"):
            return answer_in(event.result)
    return ""


def _display_outputs(output: Json) -> str:
    """Return the run's only output, or all of them if it has several."""
    outputs = {name: value for name, value in output.items() if name != "success" and value not in (None, "", {})}
    if len(outputs) != 1:
        return _display(outputs or None)
    [value] = outputs.values()
    is_agent_result = "scratchpad" in as_object(value)
    return answer_in(value) if is_agent_result else _display(value)


def _display(value: object) -> str:
    return dumps(value, indent=2) if isinstance(value, dict | list) else as_text(value)
