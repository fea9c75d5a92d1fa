"""A call that an interruption or a crash cut off. It is no result, so the user says how the flow goes on."""

from typing import Literal

from wakeline.core import events as e
from wakeline.core.state import State, Subagent
from wakeline.core.values import ToolCall
from wakeline.engine.replies import call_id
from wakeline.engine.runtime import Runtime
from wakeline.workflows.definition.pin_values import NodeError

Choice = Literal["waiting", "again", "skip"]

_AGAIN, _SKIP, _STOP = "Run again", "Skip", "Stop"
_NOTES = {
    "again": "The user wants you to make that call again, since it was cut off.",
    "skip": "The user wants you to go on without repeating the call that was cut off.",
}


def is_question(call: ToolCall) -> bool:
    """Tell our question from the one that an ask_user node makes."""
    return call.name == "ask_user" and "cut_off" in call.arguments


def holds_the_run(step: Subagent | None) -> bool:
    """No other thread goes on before the answer, since it may depend on what was cut off."""
    return step is not None and any(each.of_node and is_question(each.call) for each in step.state.calls)


def choice_for(runtime: Runtime) -> Choice | None:
    """Ask about the step's latest call if that was cut off, or give the answer. None if nothing was cut off.

    The question does not pass the gate, where a rule on ask_user would leave no way to go on. Raises NodeError if the
    user chose to stop.
    """
    if runtime.state.calls:
        return _carry_on_asking(runtime)
    events = _since_latest_calls(runtime.state)
    if not (started := _cut_off_call(events)):
        return None

    answer = _standing_answer(events)
    if answer == _STOP:
        raise NodeError(
            f"The run was stopped at a call that had been cut off ({started.summary}). Resuming asks again."
        )
    if answer:
        return "again" if answer == _AGAIN else "skip"

    question = f"This was cut off, and may have run in whole or in part: {started.summary}\nHow should the flow go on?"
    arguments = {"question": question, "choices": [_AGAIN, _SKIP, _STOP], "cut_off": started.call_id}
    runtime.append(e.NodeCalled(ToolCall(call_id(runtime), "ask_user", arguments), own=True))
    return _carry_on_asking(runtime)


def tell_agent(runtime: Runtime, choice: Choice) -> None:
    """An agent makes its own calls, so it is told what the user chose."""
    runtime.append(e.NoteAdded("cut_off", _NOTES[choice]))


def _carry_on_asking(runtime: Runtime) -> Choice | None:
    open_call = runtime.state.calls[0]
    call = open_call.call
    if not (open_call.of_node and is_question(call)):
        return None
    if open_call.refusal:
        runtime.append(e.CallFinished(call.id, call.name, "denied", open_call.refusal.detail))
        return choice_for(runtime)
    if open_call.phase != "asking":
        runtime.append(e.QuestionAsked(call.id, call.arguments["question"], (_AGAIN, _SKIP, _STOP), free_text=False))
    return "waiting"


def _since_latest_calls(state: State) -> list[e.Event]:
    """Give what has happened since the node or its model last made calls, the latest first."""
    events = []
    for record in reversed(state.history):
        match event := record.event:
            case e.ModelReplied() | e.NoteAdded(kind="cut_off"):
                break
            case e.NodeCalled(call=call) if not is_question(call):
                break
        events.append(event)
    return events


def _cut_off_call(events: list[e.Event]) -> e.CallStarted | None:
    """A call that never began, or that only reads, is simply made again and so does not count."""
    results = (each for each in events if isinstance(each, e.CallFinished))
    unfinished = {each.call_id for each in results if each.outcome in ("interrupted", "may_have_run")}
    starts = (each for each in reversed(events) if isinstance(each, e.CallStarted))
    return next((each for each in starts if each.call_id in unfinished and not each.repeatable), None)


def _standing_answer(events: list[e.Event]) -> str | None:
    """An answer is used up once the run has failed, so that resuming after "Stop" asks again."""
    questions = {each.call.id for each in events if isinstance(each, e.NodeCalled)}
    for event in events:
        if isinstance(event, e.TurnEnded) and event.status == "failed":
            break
        if isinstance(event, e.CallFinished) and event.call_id in questions:
            return {"ok": event.output, "denied": _STOP}.get(event.outcome)
    return None
