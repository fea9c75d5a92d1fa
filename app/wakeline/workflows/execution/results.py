"""What a run's output comes to for the user."""

from wakeline.core import events as e
from wakeline.core.flow_state import FlowState
from wakeline.core.values import Json
from wakeline.workflows.definition.pin_values import as_object, as_text, dumps

_ANSWERS = ("response", "answer", "message", "text", "content")


def _shown(value: object) -> str:
    return dumps(value, indent=2) if isinstance(value, dict | list) else as_text(value)


def answer_in(*objects: object) -> str:
    answers = (as_object(each).get(name) for each in objects for name in _ANSWERS)
    return next((text for text in map(_shown, answers) if text.strip()), "")


def _last_words(flow: FlowState) -> str:
    steps = (record.event for record in reversed(flow.results) if isinstance(record.event, e.NodeFinished))
    return next((answer_in(each.result) for each in steps if each.place.kind in ("message", "model", "agent")), "")


def _stand_in(output: Json) -> str:
    """Its one output, or all of them."""
    rest = {name: value for name, value in output.items() if name != "success" and value not in (None, "", {})}
    if len(rest) != 1:
        return _shown(rest or None)
    [value] = rest.values()
    return answer_in(value) if "scratchpad" in as_object(value) else _shown(value)  # which marks an agent's result


def finished(output: Json, flow: FlowState, *, at_an_end_node: bool) -> e.FlowFinished:
    result = output.get("result")
    answer = answer_in(result, output) or (_shown(result) if flow.run.is_agent else "")
    if not answer and not flow.run.is_agent:
        trailed_off = not at_an_end_node and output.keys() <= {"result", "success"}  # as at the end of a loop
        answer = (trailed_off and _last_words(flow)) or _stand_in(output)
    verdicts = output.get("success"), as_object(output.get("meta")).get("success")
    return e.FlowFinished(output, answer, next((each for each in verdicts if isinstance(each, bool)), True))
