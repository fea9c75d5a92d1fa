"""The steps that call a tool or a model. Each has a thread, and picks its next move from that thread's state."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from fnmatch import fnmatchcase
from typing import Any

from wakeline.core import events as e
from wakeline.core.live import Live, OutputGrew, ReplyGrew
from wakeline.core.state import State
from wakeline.core.text import one_line
from wakeline.core.tokens import CAUTIOUS_BYTES, text_bytes
from wakeline.core.values import Json, Settings, ToolCall, Usage
from wakeline.engine.agents import Agent
from wakeline.engine.context.attachments import show_attachments
from wakeline.engine.context.messages import Transcript
from wakeline.engine.context.window import Gauge
from wakeline.engine.gate import Gate
from wakeline.engine.loop import drive
from wakeline.engine.model_call import ask_model, get_ready
from wakeline.engine.recovery import settle_started
from wakeline.engine.replies import AFTER_ENDLESS, WAS_ENDLESS, call_id
from wakeline.engine.runtime import Runtime, ThreadRuntime
from wakeline.policy.budgets import BudgetSpentError
from wakeline.providers.protocol import ModelError
from wakeline.tools.tool import Tool
from wakeline.workflows.definition.pin_values import NodeError, as_json
from wakeline.workflows.execution import interrupted_calls, structured_output
from wakeline.workflows.execution.node_model import agreed_settings
from wakeline.workflows.execution.node_tool import OwnWork
from wakeline.workflows.interpreter.needs import Call, Consult, Work

ChooseModel = Callable[[], Awaitable[None]]  # for the session

_TEMPERATURE = 0.7
_SKIPPED = "This call was cut off, and the user chose to skip it. It may have run in whole or in part."
_AFTER_MISMATCH = "That was not JSON that fits the schema. Reply again."
_CALLER = Agent("node", "", own_tools=("execute_python",))
# For each argument that a server may refuse, the words by which its refusal is known.
_DISPENSABLE = {"response_format": ("response_format", "schema", "grammar"), "temperature": (), "seed": ()}


class _StepRuntime(ThreadRuntime):
    is_subagent = False

    @property
    def agent(self) -> Agent:
        return _CALLER

    @property
    def tools(self) -> Mapping[str, Tool[Any]]:
        return {name: tool for name, tool in super().tools.items() if name != "delegate"}

    def since_failure(self) -> list[e.Event]:
        """Latest first. What came before a failure that the user was told of is tried again."""
        events = []
        for record in reversed(self.state.history):
            if isinstance(record.event, e.TurnEnded) and record.event.status == "failed":
                break
            events.append(record.event)
        return events


class _WorkRuntime(_StepRuntime):
    def __init__(self, lead: Runtime, thread: str, tool: Tool[Any]) -> None:
        super().__init__(lead, thread)
        self._tool = tool

    @property
    def node_tools(self) -> Mapping[str, Tool[Any]]:
        return {self._tool.name: self._tool}


async def own_work(lead: Runtime, thread: str, need: Work, as_call: Call) -> Json | None:
    """Do the work if the gate lets that call by. None while it waits for the user."""
    work = OwnWork(lead, need, as_call)
    if not await _call(_WorkRuntime(lead, thread, work.tool), replace(as_call, own=True)):
        return None
    # After a crash the call may have finished while its result was lost. The work is harmless to repeat.
    return await need.do(lead) if work.result is None else work.result


async def call(lead: Runtime, thread: str, need: Call) -> Json | None:
    """None while it waits for the user."""
    return await _call(_StepRuntime(lead, thread), need)


async def _call(runtime: _StepRuntime, need: Call) -> Json | None:
    while True:
        settle_started(runtime)
        choice = interrupted_calls.choice_for(runtime)
        if choice == "waiting":
            return None
        if choice == "skip":
            return {"tool": need.tool, "outcome": "skipped", "output": _SKIPPED, "duration_s": 0.0}
        if runtime.state.calls:
            await Gate(runtime, drive).advance()
            if runtime.state.pending:
                return None
        elif choice == "again" or not (result := _standing_result(runtime, need)):
            runtime.append(e.NodeCalled(ToolCall(call_id(runtime), need.tool, as_json(need.arguments)), need.own))
        elif need.own and result.outcome != "ok":
            raise NodeError(result.output)
        else:
            return {name: getattr(result, name) for name in ("tool", "outcome", "output", "duration_s")}


def _standing_result(runtime: _StepRuntime, need: Call) -> e.CallFinished | None:
    """None if the call is to be made, or made again."""
    events = [record.event for record in reversed(runtime.state.history)]
    made = next((each.call.id for each in events if isinstance(each, e.NodeCalled)), None)
    result = next((each for each in events if isinstance(each, e.CallFinished) and each.call_id == made), None)
    if not result or result.outcome in ("not_run", "interrupted"):  # The user is asked first, unless that is harmless.
        return None
    return None if need.own and result.outcome != "ok" and result not in runtime.since_failure() else result


class _ModelRuntime(_StepRuntime):
    """The node's model, tools and history take the place of the session's."""

    def __init__(self, lead: Runtime, thread: str, need: Consult, settings: Settings, known: e.ModelPrepared | None):
        super().__init__(lead, thread)
        self._need = need
        self._known = known
        self.local.model_answered = bool(known)
        self.refused: set[str] = set()
        window = max(need.max_in_tokens, 1024) if need.max_in_tokens else settings.max_tokens
        steps = need.max_iterations or settings.max_iterations
        self._settings = replace(settings, max_tokens=window, max_iterations=steps, plan=False, review=False)
        self._history = lead.journal.secrets.mask_all(need.history)

    @property
    def state(self) -> State:
        return replace(super().state, settings=self._settings)

    @property
    def known(self) -> e.ModelPrepared | None:
        return self._known

    @property
    def agent(self) -> Agent:
        need = self._need
        system = "\n\n".join(
            filter(None, [need.system, structured_output.instruction(need.schema) if need.schema else ""])
        )
        return replace(_CALLER, guide=system, brief_guide=system, bare=need.kind == "model")

    @property
    def tools(self) -> Mapping[str, Tool[Any]]:
        listed = self._need.tools
        return {name: tool for name, tool in super().tools.items() if any(fnmatchcase(name, each) for each in listed)}

    @property
    def earlier(self) -> Sequence[Json]:
        """The latest that fit in half of the window."""
        room = self.state.prepared.profile.window // 2 * CAUTIOUS_BYTES if self.state.prepared else 0
        said = [each for each in self._history if each["content"].strip()]
        return [each for each in reversed(said) if (room := room - text_bytes(each["content"]) - 40) >= 0][::-1]

    @property
    def sampling(self) -> Json:
        need, prepared = self._need, self.state.prepared
        writes_calls = prepared and prepared.tools and not prepared.profile.native_tools  # which heat garbles
        wanted = {
            "temperature": _TEMPERATURE if need.temperature is None and not writes_calls else need.temperature,
            "seed": need.seed if need.seed >= 0 else None,
            "max_tokens": need.max_out_tokens or None,
            "response_format": structured_output.response_format(need.schema)
            if need.schema and not need.tools
            else None,
        }
        return {name: value for name, value in wanted.items() if value is not None and name not in self.refused}

    def show(self, update: Live) -> None:
        self.journal.show(OutputGrew(self.thread, update.text) if isinstance(update, ReplyGrew) else update)

    def does_without(self, refusal: str) -> bool:
        """Whether a server's refusal names an argument, which is then left out."""
        named = [
            x for x, words in _DISPENSABLE.items() if x in self.sampling and any(w in refusal for w in (x, *words))
        ]
        self.refused.update(named)
        if named:
            self.append(e.NoticeShown(f"{self._settings.model} refuses {' and '.join(named)}, so that is left out."))
        return bool(named)


async def consult(
    lead: Runtime, thread: str, need: Consult, known: dict[str, e.ModelPrepared], choose: ChooseModel
) -> Json | None:
    """None while an agent waits for the user, or is paused."""
    if not (settings := await agreed_settings(_StepRuntime(lead, thread), need, choose)):
        return None
    key = f"{settings.model_name} {settings.base_url} {settings.max_tokens} {need.max_in_tokens}"
    need = replace(
        need, system=lead.journal.secrets.mask(need.system), schema=lead.journal.secrets.mask_all(need.schema)
    )
    runtime = _ModelRuntime(lead, thread, need, settings, known.get(key))
    try:
        result = await (_ask_once(runtime, need) if need.kind == "model" else _work(runtime, need))
    except ModelError as error:
        pinned = f" The flow names {settings.model_name}; --model puts another in its place."
        raise NodeError(error.message + pinned * (settings.model_name != lead.state.settings.model_name)) from None
    if result and runtime.state.prepared:
        known[key] = runtime.state.prepared
    usage = runtime.state.usage
    facts = {"provider": settings.provider, "model": settings.model, "time": datetime.now(UTC).isoformat()}
    return result and result | facts | {"usage": _usage(usage)}


def _usage(usage: Usage) -> Json:
    sent, got = usage.input_tokens, usage.output_tokens
    both_spellings = {"input_tokens": sent, "output_tokens": got, "prompt_tokens": sent, "completion_tokens": got}
    return both_spellings | {"total_tokens": sent + got}


async def _ask_once(runtime: _ModelRuntime, need: Consult) -> Json:
    if need.schema:
        structured_output.check(need.schema)
    while not (reply := next((x for x in runtime.since_failure() if isinstance(x, e.ModelReplied)), None)):
        if runtime.state.turn and (refused := runtime.state.turn.reply):
            was_endless = isinstance(refused.event, e.ModelReplied) and refused.event.finish_reason == e.ENDLESS
            runtime.append(e.NoteAdded("try_again", AFTER_ENDLESS if was_endless else _AFTER_MISMATCH))
        await get_ready(runtime, first=True)
        show_attachments(runtime)
        try:
            await ask_model(runtime, Transcript(runtime.journal.blobs), Gauge(), first=True)
        except ModelError as error:
            if not runtime.does_without(error.message):
                raise
    if reply.finish_reason == e.ENDLESS:
        raise NodeError(WAS_ENDLESS)
    data = None
    try:
        data = structured_output.read(reply.text, need.schema) if need.schema and not reply.calls else None
    except NodeError:
        if not need.lenient:
            raise
    calls = [
        {"name": each.name, "arguments": runtime.journal.true_arguments(each), "call_id": each.provider_id or each.id}
        for each in reply.calls
    ]
    return {"content": reply.text, "data": data, "tool_calls": calls, "finish_reason": reply.finish_reason}


async def _work(runtime: _ModelRuntime, need: Consult) -> Json | None:
    settle_started(runtime)
    if (choice := interrupted_calls.choice_for(runtime)) == "waiting":
        return None
    if choice:
        interrupted_calls.tell_agent(runtime, choice)
    await drive(runtime)
    while (turn := runtime.state.turn) and turn.status == "failed":
        if not runtime.does_without(turn.error or ""):
            raise ModelError("final", turn.error or "")
        runtime.append(e.TurnResumed())
        await drive(runtime)
    if not turn or turn.status not in ("completed", "limit"):
        return None
    if turn.status == "limit" and not (need.max_iterations and turn.spent.steps >= need.max_iterations):
        raise BudgetSpentError(turn.error)  # The limit is the user's, and resuming goes on.
    events = [record.event for record in (*runtime.state.archived, *runtime.state.history)]
    results = {each.call_id: each for each in events if isinstance(each, e.CallFinished)}
    steps = [
        {"text": reply.text, "calls": [_made(each, results[each.id]) for each in reply.calls if each.id in results]}
        for reply in events
        if isinstance(reply, e.ModelReplied)
    ]
    stopped = f"The agent reached its limit of {need.max_iterations} iterations on: {one_line(need.prompt)}"
    return {"content": turn.response or stopped, "success": turn.status == "completed", "steps": steps}


def _made(call: ToolCall, result: e.CallFinished) -> Json:
    asked = {"call_id": call.id, "name": call.name, "arguments": call.arguments}
    return asked | {"outcome": result.outcome, "output": result.output}
