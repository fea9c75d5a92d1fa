"""The step that calls a model: once, or for an agent's whole turn."""

import asyncio
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any

from wakeline.core import events as e
from wakeline.core.state import State
from wakeline.core.text import one_line
from wakeline.core.values import Json, ToolCall, Usage
from wakeline.engine.context.attachments import read_attachments, show_attachments
from wakeline.engine.context.messages import Transcript
from wakeline.engine.context.window import Gauge
from wakeline.engine.loop import drive
from wakeline.engine.model.model_call import ask_model, prepare_model
from wakeline.engine.model.replies import ENDLESS_REPLY_MESSAGE, ENDLESS_REPLY_NOTE
from wakeline.engine.recovery import settle_started
from wakeline.engine.runtime import Runtime
from wakeline.policy.budgets import BudgetSpentError
from wakeline.providers.protocol import ModelError
from wakeline.workflows.errors import NodeError
from wakeline.workflows.execution import interrupted_calls, structured_output
from wakeline.workflows.execution.model_choice import ChooseModel, agree_on_model
from wakeline.workflows.execution.model_runtime import ModelRuntime
from wakeline.workflows.execution.step_runtime import StepRuntime
from wakeline.workflows.interpreter.needs import AskModel

_AFTER_MISMATCH = "That was not JSON that fits the schema. Reply again."


async def call_model(
    lead: Runtime, thread: str, need: AskModel, *, known_models: dict[str, e.ModelPrepared], choose_model: ChooseModel
) -> Json | None:
    """Return the step's result, or None while it waits for the user or is paused.

    What is learnt about the model is added to `known_models`, for later nodes.
    """
    settings = await agree_on_model(StepRuntime(lead, thread), need, choose_model)
    if not settings:
        return None
    model_key = f"{settings.model_name} {settings.base_url} {settings.max_tokens} {need.max_in_tokens}"
    secrets = lead.journal.secrets
    need = replace(need, system=secrets.mask(need.system), schema=secrets.mask_all(need.schema))
    runtime = ModelRuntime(lead, thread, need=need, settings=settings, known=known_models.get(model_key))
    result: Json | None
    try:
        if need.kind == "model":
            result = await _ask_once(runtime, need)
        else:
            result = await _run_agent(runtime, need)
    except ModelError as error:
        message = error.message
        if settings.model_name != lead.state.settings.model_name:
            message += f" The flow names {settings.model_name}; --model puts another in its place."
        raise NodeError(message) from None
    if result is None:
        return None
    state = runtime.state
    if state.prepared and not state.fallback:
        known_models[model_key] = state.prepared
    return result | {
        "provider": state.settings_in_use.provider,
        "model": state.settings_in_use.model,
        "time": datetime.now(UTC).isoformat(),
        "usage": _describe_usage(state.usage),
    }


def _describe_usage(usage: Usage) -> Json:
    """Return the counts under both of the spellings that flows read."""
    return {
        "input_tokens": usage.input_tokens,
        "output_tokens": usage.output_tokens,
        "prompt_tokens": usage.input_tokens,
        "completion_tokens": usage.output_tokens,
        "total_tokens": usage.input_tokens + usage.output_tokens,
    }


async def _ask_once(runtime: ModelRuntime, need: AskModel) -> Json:
    if need.schema:
        structured_output.check_schema(need.schema)
    while not (reply := _latest_reply(runtime)):
        await _request_reply(runtime)
    if reply.finish_reason == e.ENDLESS:
        raise NodeError(ENDLESS_REPLY_MESSAGE)
    data = _structured_data(reply, need)
    calls = [
        {"name": call.name, "arguments": runtime.journal.true_arguments(call), "call_id": call.provider_id or call.id}
        for call in reply.calls
    ]
    return {"content": reply.text, "data": data, "tool_calls": calls, "finish_reason": reply.finish_reason}


def _latest_reply(runtime: ModelRuntime) -> e.ModelReplied | None:
    return next((event for event in runtime.since_failure() if isinstance(event, e.ModelReplied)), None)


async def _request_reply(runtime: ModelRuntime) -> None:
    """Make one request. If an earlier reply failed the run, the model is first told what was wrong with it."""
    turn = runtime.state.turn
    if turn and turn.reply:
        rejected = turn.reply.event
        was_endless = isinstance(rejected, e.ModelReplied) and rejected.finish_reason == e.ENDLESS
        runtime.append(e.NoteAdded("try_again", ENDLESS_REPLY_NOTE if was_endless else _AFTER_MISMATCH))
    attachments = await asyncio.to_thread(read_attachments, runtime) if runtime.state.unshown else {}
    await prepare_model(runtime, first=True)
    show_attachments(runtime, attachments)
    try:
        await ask_model(runtime, Transcript(runtime.journal.blobs), Gauge(), first=True)
    except ModelError as error:
        if not runtime.drop_refused_arguments(error.message):
            raise


def _structured_data(reply: e.ModelReplied, need: AskModel) -> Any:
    if not need.schema or reply.calls:
        return None
    try:
        return structured_output.parse_reply(reply.text, need.schema)
    except NodeError:
        if need.lenient:
            return None
        raise


async def _run_agent(runtime: ModelRuntime, need: AskModel) -> Json | None:
    await settle_started(runtime)
    choice = interrupted_calls.ask_how_to_go_on(runtime)
    if choice == "waiting":
        return None
    if choice:
        interrupted_calls.tell_agent(runtime, choice)

    await drive(runtime)
    while (turn := runtime.state.turn) and turn.status == "failed":
        if not runtime.drop_refused_arguments(turn.error or ""):
            raise ModelError("final", turn.error or "")
        runtime.append(e.TurnResumed())
        await drive(runtime)
    if not turn or turn.status not in ("completed", "limit"):
        return None
    reached_its_own_limit = need.max_iterations > 0 and turn.spent.steps >= need.max_iterations
    if turn.status == "limit" and not reached_its_own_limit:
        raise BudgetSpentError(turn.error)  # The limit is the user's, and resuming goes on.

    stopped = f"The agent reached its limit of {need.max_iterations} iterations on: {one_line(need.prompt)}"
    steps = _describe_steps(runtime.state)
    return {"content": turn.response or stopped, "success": turn.status == "completed", "steps": steps}


def _describe_steps(state: State) -> list[Json]:
    """Return each of the agent's replies, with those of its calls that have a result."""
    events = [record.event for record in (*state.archived, *state.history)]
    results = {event.call_id: event for event in events if isinstance(event, e.CallFinished)}
    steps = []
    for event in events:
        if isinstance(event, e.ModelReplied):
            calls = [_describe_call(call, results[call.id]) for call in event.calls if call.id in results]
            steps.append({"text": event.text, "calls": calls})
    return steps


def _describe_call(call: ToolCall, result: e.CallFinished) -> Json:
    return {
        "call_id": call.id,
        "name": call.name,
        "arguments": call.arguments,
        "outcome": result.outcome,
        "output": result.output,
    }
