"""A call that an interruption or a crash cut off. It is no result, so the user says how the flow goes on."""

from typing import Literal

from wakeline.core import events as e
from wakeline.core.state import State, Subagent
from wakeline.core.values import ToolCall
from wakeline.engine.model.replies import new_call_id
from wakeline.engine.runtime import Runtime
from wakeline.tools.builtin.ask_user import ASK_USER
from wakeline.workflows.errors import NodeError

Choice = Literal["waiting", "again", "skip"]

_AGAIN = "Run again"
_SKIP = "Skip"
_STOP = "Stop"
_NOTES = {
    "again": "The user wants you to make that call again, since it was cut off.",
    "skip": "The user wants you to go on without repeating the call that was cut off.",
}


def _is_question(call: ToolCall) -> bool:
    """Tell our question from the one that an ask_user node makes."""
    return call.name == ASK_USER.name and "cut_off" in call.arguments


def holds_the_run(step: Subagent | None) -> bool:
    """Tell whether the step awaits the answer. No other thread goes on meanwhile, as it may depend on that call."""
    if step is None:
        return False
    return any(open_call.of_node and _is_question(open_call.call) for open_call in step.state.calls)


def ask_how_to_go_on(runtime: Runtime) -> Choice | None:
    """Ask about the step's latest call if that was cut off, or return the answer. Return None if nothing was.

    The question does not pass the gate, where a rule on ask_user would leave no way to go on. Raises NodeError if the
    user chose to stop.
    """
    if runtime.state.calls:
        return _carry_on_asking(runtime)
    events = _since_latest_calls(runtime.state)
    started = _cut_off_call(events)
    if not started:
        return None

    answer = _latest_answer(events)
    if answer == _STOP:
        raise NodeError(
            f"The run was stopped at a call that had been cut off ({started.summary}). Resuming asks again."
        )
    if answer:
        return "again" if answer == _AGAIN else "skip"

    question = f"This was cut off, and may have run in whole or in part: {started.summary}\nHow should the flow go on?"
    arguments = {"question": question, "choices": [_AGAIN, _SKIP, _STOP], "cut_off": started.call_id}
    runtime.append(e.NodeCalled(ToolCall(new_call_id(runtime), ASK_USER.name, arguments), own=True))
    return _carry_on_asking(runtime)


def tell_agent(runtime: Runtime, choice: Choice) -> None:
    """Tell an agent what the user chose, since it makes its own calls."""
    runtime.append(e.NoteAdded("cut_off", _NOTES[choice]))


def _carry_on_asking(runtime: Runtime) -> Choice | None:
    open_call = runtime.state.calls[0]
    call = open_call.call
    if not (open_call.of_node and _is_question(call)):
        return None
    if open_call.refusal:
        runtime.append(e.CallFinished(call.id, call.name, "denied", open_call.refusal.detail))
        return ask_how_to_go_on(runtime)
    if open_call.phase != "asking":
        runtime.append(e.QuestionAsked(call.id, call.arguments["question"], (_AGAIN, _SKIP, _STOP), free_text=False))
    return "waiting"


def _since_latest_calls(state: State) -> list[e.Event]:
    """Return what has happened since the node or its model last made calls, the latest first."""
    events = []
    for record in reversed(state.history):
        match record.event:
            case e.ModelReplied() | e.NoteAdded(kind="cut_off"):
                break
            case e.NodeCalled(call=call) if not _is_question(call):
                break
        events.append(record.event)
    return events


def _cut_off_call(events: list[e.Event]) -> e.CallStarted | None:
    """Return the first call that was cut off. One that never began, or only reads, is simply made again instead."""
    results = (event for event in events if isinstance(event, e.CallFinished))
    unfinished = {result.call_id for result in results if result.outcome in ("interrupted", "may_have_run")}
    starts = (event for event in reversed(events) if isinstance(event, e.CallStarted))
    return next((start for start in starts if start.call_id in unfinished and not start.repeatable), None)


def _latest_answer(events: list[e.Event]) -> str | None:
    """Return the latest answer. It is used up once the run has failed, so that resuming after "Stop" asks again."""
    question_ids = {event.call.id for event in events if isinstance(event, e.NodeCalled)}
    for event in events:
        if isinstance(event, e.TurnEnded) and event.status == "failed":
            break
        if isinstance(event, e.CallFinished) and event.call_id in question_ids:
            if event.outcome == "denied":
                return _STOP
            return event.output if event.outcome == "ok" else None
    return None
