"""The one way to a tool: rules, then budgets, then approval, each decision in the ledger before anything runs."""

import asyncio
import logging
import os
import shutil
import time
from collections.abc import Mapping, Sequence
from contextlib import AbstractAsyncContextManager, nullcontext
from dataclasses import replace
from difflib import get_close_matches
from inspect import iscoroutinefunction
from typing import Any, assert_never, cast

from wakeline.core import events as e
from wakeline.core.errors import StorageError, ToolError
from wakeline.core.intent import Intent
from wakeline.core.state import CallOrigin, OpenCall
from wakeline.core.text import one_line, to_json
from wakeline.core.tool_traits import ToolKind
from wakeline.core.values import Effect, Image, Json, ToolCall
from wakeline.engine.calls import hooks
from wakeline.engine.calls.mcp_tools import wait_for_tool
from wakeline.engine.calls.rule_checks import rule_inputs
from wakeline.engine.calls.tool_context import context_for
from wakeline.engine.delegation import Drive
from wakeline.engine.disk import append_and_sync, wait_for_disk
from wakeline.engine.model.replies import call_id
from wakeline.engine.rewind.checkpoints import Recording
from wakeline.engine.rewind.safeguards import Safeguarded
from wakeline.engine.rewind.sources import Source
from wakeline.engine.runtime import Runtime
from wakeline.policy import budgets
from wakeline.policy.approval import Allowed, Ask
from wakeline.policy.budgets import BudgetSpentError
from wakeline.tools.builtin.execute_command import EXECUTE_COMMAND
from wakeline.tools.registry import TOOLS, traits_of
from wakeline.tools.tool import Action, NestedCall, Question, Redirect, RunResult, Suspended, Tool, ToolResult

log = logging.getLogger(__name__)

_MOST_SIDE_BY_SIDE = 8
_MOST_REDIRECTS = 5
_PLAN_FIRST = "Plan mode allows only reading until the user has accepted a plan."
_ANSWER_NOW = "The user has asked for your answer now, with no more tool calls."


class Gate:
    def __init__(self, runtime: Runtime, drive: Drive) -> None:
        """`drive` is the loop, for sub-agents."""
        self._runtime = runtime
        self._drive = drive
        self._journal = runtime.journal

    async def advance(self) -> None:
        """Deal with the next open call, and with it any reads that follow. Stops at one that needs the user."""
        first = self._runtime.state.calls[0]
        if first.is_agents:
            await wait_for_tool(self._runtime, first.call.name)
        cleared: list[tuple[OpenCall, Action]] = []
        for open_call in self._runtime.state.calls[:_MOST_SIDE_BY_SIDE]:
            tool = self._runtime.tools.get(open_call.call.name)
            alone = bool(tool and not tool.side_by_side)
            if cleared and (alone or cleared[-1][0].cell):
                break
            action = await self._clear(open_call, may_ask=not cleared)
            if action:
                cleared.append((open_call, action))
            if not action or alone or not action.intent.repeatable:
                break
        try:
            async with asyncio.TaskGroup() as group:
                for open_call, action in cleared:
                    group.create_task(self._run(open_call, action))
        except ExceptionGroup as errors:
            raise errors.exceptions[0] from None

    async def _clear(self, open_call: OpenCall, *, may_ask: bool) -> Action | None:
        """The action, if it may run now. Otherwise the call has been given its result, or waits for the user."""
        try:
            action = await self._past_rules(open_call)
        except StorageError:
            raise
        except Exception as error:
            self._finish(open_call, _failure(error))
            return None
        turn = None if open_call.typed else self._journal.state.turn
        if action and turn and (reason := budgets.reason_to_stop(self._runtime.setup.config.budgets, turn.spent)):
            raise BudgetSpentError(reason)
        if isinstance(action, Question):
            self._ask(open_call, e.QuestionAsked(open_call.call.id, action.text, action.choices, action.free_text))
            return None
        if not action or self._goes_on(open_call):
            return action
        if reason := self._ruled_out(open_call, action.intent):
            self._runtime.append(e.CallDecided(open_call.call.id, False, "mode", reason))
            self._finish(open_call, ToolResult(reason, "blocked"))
            return None
        if action.intent.sandbox == "inside" and not self._runtime.approver.only_reads(action.intent):
            objection = await self._runtime.services.safeguards.objection(action.intent, self._runtime.workspace)
            action = replace(action, intent=replace(action.intent, irreversible=objection))
        return action if self._is_approved(open_call, action, may_ask) else None

    def _goes_on(self, open_call: OpenCall) -> bool:
        """It has passed the gate before, and each thing that it does in its later stages passes by itself."""
        tool = TOOLS.get(open_call.call.name)
        return open_call.phase == "started" and bool(tool and tool.in_stages) and not open_call.of_node

    def _ruled_out(self, open_call: OpenCall, intent: Intent) -> str | None:
        state = self._journal.state
        if open_call.typed:
            return None
        if state.turn and state.turn.concluding and not traits_of(open_call.call.name).after_conclude:
            return _ANSWER_NOW
        if state.planning and not self._runtime.approver.only_reads(intent):
            if self._runtime.thread:
                return _PLAN_FIRST
            return f"{_PLAN_FIRST} Write one with update_plan."
        return None

    def _tools_for(self, open_call: OpenCall) -> Mapping[str, Tool[Any]]:
        if self._goes_on(open_call):
            return TOOLS
        match open_call.origin:
            case CallOrigin.USER:  # It runs here, even with an executor.
                return TOOLS
            case CallOrigin.CHECK:
                return self._runtime.all_tools
            case CallOrigin.NODE:
                return {**self._runtime.tools, **self._runtime.node_tools}
            case CallOrigin.AGENT | CallOrigin.CELL:
                return self._runtime.tools

    async def _past_rules(self, open_call: OpenCall) -> Action | Question | None:
        call, runtime = open_call.call, self._runtime
        tools = self._tools_for(open_call)
        if refusal := open_call.refusal:
            self._finish(open_call, ToolResult(refusal.detail, refusal.outcome))
            return None
        if not (tool := tools.get(call.name)):
            raise ToolError(f"There is no tool called {call.name!r}. {self._instead_of(call.name)}")
        if call.fault:
            raise ToolError(call.fault)
        if (given := self._journal.true_arguments(call)) is None:
            raise ToolError("This call's stored arguments were lost, so it did not run. Make it again.")
        forms = rule_inputs(tool, given, self._runtime.workspace)
        if not self._goes_on(open_call) and self._is_blocked(open_call, tool, forms):
            return None
        context = context_for(self._runtime, self._drive, open_call)
        arguments = tool.parse(given, None if open_call.of_node else context.offered(call.name))
        hooked = not open_call.typed and not self._goes_on(open_call)
        if hooked and (why := await hooks.before_tool(runtime, open_call, tool.true_name, tool.normalise(given))):
            runtime.append(e.CallDecided(call.id, False, "hook", why))
            self._finish(open_call, ToolResult(why, "blocked"))
            return None
        if iscoroutinefunction(tool.prepare):
            action: Action = await tool.prepare(arguments, context)
            return None if self._is_blocked(open_call, tool, action.intent.forms) else action
        if tool.side_by_side:
            return cast(Action | Question, tool.prepare(arguments, context))
        # Preparing an edit reads and compares files, so it goes to a thread, where it can be interrupted.
        return cast(Action | Question, await asyncio.to_thread(tool.prepare, arguments, context))

    def _instead_of(self, name: str) -> str:
        runtime = self._runtime
        offered = [each for each in runtime.tools if not runtime.state.prepared or each in runtime.state.prepared.tools]
        if why := runtime.services.servers.why_missing(name):
            return why
        if near := get_close_matches(name, runtime.tools, 1, 0.8):
            return f"Did you mean {near[0]}?"
        if EXECUTE_COMMAND.name in offered and name.isidentifier() and shutil.which(name):
            return f'To run a program, call execute_command with {{"command": "{name} ..."}}.'
        return f"The tools are: {', '.join(offered) or 'none'}."

    def _is_blocked(self, open_call: OpenCall, tool: Tool[Any], forms: Sequence[Json]) -> bool:
        if block := self._runtime.setup.rules.check(tool.true_name, *forms):
            self._runtime.append(e.CallDecided(open_call.call.id, False, "rule", str(block)))
            self._finish(open_call, ToolResult(str(block), "blocked"))
        return bool(block)

    def _is_approved(self, open_call: OpenCall, action: Action, may_ask: bool) -> bool:
        call, intent, asked = open_call.call, action.intent, open_call.asked
        if open_call.phase in ("allowed", "started") and isinstance(asked, e.ApprovalRequested):
            shown = self._journal.secrets.mask(intent.summary)
            if (asked.change, asked.summary) == (intent.change, shown):
                return True
            verdict: Allowed | Ask = Ask("The file has changed since you approved this.")
        elif open_call.origin is CallOrigin.CHECK and self._runtime.approver.unreadable:
            verdict = Ask(self._runtime.approver.why_all_asks)
        elif open_call.origin is CallOrigin.CHECK:
            verdict = Allowed("user", "set it as the check")
        elif open_call.origin is CallOrigin.USER:
            verdict = Allowed("user", "typed it")
        elif open_call.edits[-1:] == ("user",):
            plan = intent.effect == "plan"
            verdict = Allowed("user", "edited and accepted it") if plan else Ask("These are your edited arguments.")
        else:
            verdict = self._runtime.approver.decide(call.name, intent)
        if isinstance(verdict, Allowed):
            self._runtime.append(e.CallDecided(call.id, True, verdict.by, verdict.detail))
        elif may_ask:
            reason = "The page redirects to another host." if open_call.edits[-1:] == ("redirect",) else verdict.reason
            details = intent.effect, intent.summary, reason, intent.preview, intent.change, verdict.always
            self._ask(open_call, e.ApprovalRequested(call.id, call.name, call.arguments, *details))
        return isinstance(verdict, Allowed)

    def _ask(self, open_call: OpenCall, request: e.ApprovalRequested | e.QuestionAsked) -> None:
        if open_call.phase != "asking" or open_call.asked != self._journal.secrets.mask_all(request):
            self._runtime.append(request)

    async def _run(self, open_call: OpenCall, action: Action) -> None:
        call, intent = open_call.call, action.intent
        effect = "read" if intent.effect == "command" and self._runtime.approver.only_reads(intent) else intent.effect
        async with (
            self._recording(open_call, intent, effect) as recording,
            self._safeguards(call, intent, effect) as safe,
        ):
            if not self._goes_on(open_call):
                started = e.CallStarted(
                    call.id,
                    call.name,
                    one_line(self._journal.secrets.mask(intent.summary), 300),
                    repeatable=intent.repeatable,
                    change=None if intent.remote else intent.change,  # After a crash we could not look there.
                    folder=self._folder_of(intent),
                    effect=effect,
                    checkpoint=recording.checkpoint,
                    sandboxed=intent.sandbox == "inside",
                    remote=intent.remote,
                    history=safe.history,
                )
                await append_and_sync(self._journal, started, self._runtime.thread)
            began = time.monotonic()
            result = await _attempt(action)
            duration_s = time.monotonic() - began
            if isinstance(result, ToolResult):
                recording.output = safe.output = result.output
                recording.wrote = bool(result.changed)
        match result:
            case ToolResult():
                output = "\n".join([result.output, *(f"[{remark}]" for remark in safe.remarks)])
                await self._complete(open_call, replace(result, output=output), duration_s)
            case NestedCall():
                nested = ToolCall(call_id(self._runtime), result.tool, result.arguments)
                self._runtime.append(e.CallNested(call.id, nested))
            case Redirect() if open_call.edits.count("redirect") < _MOST_REDIRECTS:
                self._runtime.append(e.CallEdited(replace(call, arguments=result.arguments), "redirect"))
            case Redirect():
                self._finish(open_call, ToolResult(f"{result.explanation} That is too many redirects.", "failed"))
            case Suspended():
                pass
            case _:
                assert_never(result)

    async def _complete(self, open_call: OpenCall, result: ToolResult, duration_s: float) -> None:
        """Record the result of a call that has run, and then run the user's hooks for it."""
        call = open_call.call
        images = await self._store_images(result)
        if result.event:
            self._runtime.append(result.event)
        finished = self._finish(open_call, result, duration_s=duration_s, images=images)
        tool = self._runtime.all_tools.get(call.name)
        task = asyncio.current_task()
        is_interrupted = task and task.cancelling()
        if tool and not open_call.typed and result.outcome in ("ok", "failed") and not is_interrupted:
            arguments = tool.normalise(self._journal.true_arguments(call) or {})
            await hooks.after_tool(self._runtime, tool.true_name, arguments, finished)

    def _recording(self, open_call: OpenCall, intent: Intent, effect: Effect) -> AbstractAsyncContextManager[Recording]:
        checkpoints, owner = self._runtime.services.checkpoints, (open_call.call.id, self._runtime.thread)
        if intent.change and intent.path:
            return checkpoints.around_edit(owner, intent.path, intent.change)
        if effect not in ("command", "mcp") or intent.remote:
            return nullcontext(Recording())
        if not open_call.is_agents:
            return checkpoints.around_users_command()
        return checkpoints.around_command(owner, Source.of(intent, self._runtime.workspace.root))

    def _safeguards(self, call: ToolCall, intent: Intent, effect: Effect) -> AbstractAsyncContextManager[Safeguarded]:
        if intent.sandbox == "inside" and effect == "command":
            return self._runtime.services.safeguards.around(call.id, intent)
        return nullcontext(Safeguarded())

    def _folder_of(self, intent: Intent) -> str:
        root = self._runtime.workspace.root
        folder = intent.path and (intent.path if os.path.isdir(intent.path) else intent.path.parent)  # noqa: PTH112
        return str(folder.relative_to(root)) if folder and root in folder.parents else ""

    async def _store_images(self, result: ToolResult) -> tuple[Image, ...]:
        def store() -> tuple[Image, ...]:
            blobs = self._journal.blobs
            return tuple(Image(blobs.put(data), media_type, name) for data, media_type, name in result.images)

        return await wait_for_disk(store) if result.images else ()

    def _finish(
        self, open_call: OpenCall, result: ToolResult, *, duration_s: float = 0, images: tuple[Image, ...] = ()
    ) -> e.CallFinished:
        call, output = open_call.call, result.output
        if open_call.edits and traits_of(call.name).kind is ToolKind.PLAN:
            output = f"The user edited the plan. {output}"
        elif open_call.edits:
            who = "The user changed the arguments" if "user" in open_call.edits else "This was redirected"
            output += f"\n[{who} to {one_line(to_json(call.arguments), 2000)}]"
        finished = e.CallFinished(
            call.id,
            call.name,
            result.outcome,
            output,
            duration_s=round(duration_s, 3),
            diff=result.diff,
            images=images,
            seen=result.seen,
            changed=result.changed,
            exit_code=result.exit_code,
            checks=result.checks,
        )
        return cast(e.CallFinished, self._runtime.append(finished).event)


async def _attempt(action: Action) -> RunResult:
    """Run the action. An error becomes a failed result, unless it must stop the turn."""
    try:
        return await action.run()
    except (StorageError, BudgetSpentError):
        raise
    except Exception as error:
        return _failure(error)


def _failure(error: Exception) -> ToolResult:
    if isinstance(error, ToolError):
        return ToolResult(str(error), "failed")
    if isinstance(error, OSError):
        return ToolResult(f"The system refused: {error}", "failed")
    log.error("A tool failed", exc_info=error)
    return ToolResult(f"The tool failed unexpectedly ({type(error).__name__}: {error}). Try another way.", "failed")
