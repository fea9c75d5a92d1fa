"""The one way to a tool: rules, then budgets, then approval, each decision in the ledger before anything runs."""

import asyncio
import logging
import time
from dataclasses import replace
from difflib import get_close_matches
from typing import Any

from wakeline.config.workspace import Workspace
from wakeline.core import events as e
from wakeline.core.errors import StorageError, ToolError
from wakeline.core.live import OutputGrew
from wakeline.core.state import OpenCall, State
from wakeline.core.text import one_line, to_json
from wakeline.core.values import Image, Json
from wakeline.engine.runtime import Runtime
from wakeline.policy import budgets
from wakeline.policy.approval import Allowed, Ask
from wakeline.tools.registry import TOOLS
from wakeline.tools.tool import Action, Question, Tool, ToolContext, ToolResult

log = logging.getLogger(__name__)

_MOST_SIDE_BY_SIDE = 8
_MOST_REDIRECTS = 5
_LARGEST_RESULT = 50_000


class BudgetSpentError(Exception):
    pass


class Gate:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._journal = runtime.journal

    async def advance(self) -> None:
        """Deal with the next open call, and with it any reads that follow. Stops at one that needs the user."""
        cleared: list[tuple[OpenCall, Action]] = []
        for open_call in self._journal.state.calls[:_MOST_SIDE_BY_SIDE]:
            tool = self._runtime.tools.get(open_call.call.name)
            alone = bool(tool and not tool.side_by_side)
            if alone and cleared:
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
        if action and turn and (reason := budgets.exceeded(self._runtime.config.budgets, turn.spent)):
            raise BudgetSpentError(reason)
        if isinstance(action, Question):
            self._ask(open_call, e.QuestionAsked(open_call.call.id, action.text, action.choices))
            return None
        return action if action and self._is_approved(open_call, action, may_ask) else None

    async def _past_rules(self, open_call: OpenCall) -> Action | Question | None:
        call, tools = open_call.call, TOOLS if open_call.typed else self._runtime.tools
        if refusal := open_call.refusal:
            self._finish(open_call, ToolResult(refusal.detail, refusal.outcome))
            return None
        if not (tool := tools.get(call.name)):
            near = get_close_matches(call.name, tools, 1, 0.8)
            advice = f"Did you mean {near[0]}?" if near else f"The tools are: {', '.join(tools) or 'none'}."
            raise ToolError(f"There is no tool called {call.name!r}. {advice}")
        if call.fault:
            raise ToolError(call.fault)
        if (given := self._journal.true_arguments(call)) is None:
            raise ToolError("This call's stored arguments were lost, so it did not run. Make it again.")
        if block := self._runtime.rules.check(call.name, *rule_inputs(tool, given, self._runtime.workspace)):
            self._journal.append(e.CallDecided(call.id, False, "rule", str(block)))
            self._finish(open_call, ToolResult(str(block), "blocked"))
            return None
        arguments, context = tool.parse(given), self._context(call.id)
        if tool.side_by_side:
            return tool.prepare(arguments, context)
        # Preparing an edit reads and compares files, so it goes to a thread, where it can be interrupted.
        return await asyncio.to_thread(tool.prepare, arguments, context)

    def _is_approved(self, open_call: OpenCall, action: Action, may_ask: bool) -> bool:
        call, intent, asked = open_call.call, action.intent, open_call.asked
        if open_call.phase in ("allowed", "started") and isinstance(asked, e.ApprovalRequested):
            shown = self._journal.secrets.mask(intent.summary)
            if (asked.change, asked.summary) == (intent.change, shown):
                return True
            verdict: Allowed | Ask = Ask("The file has changed since you approved this.")
        elif open_call.typed:
            verdict = Allowed("user", "typed it")
        elif open_call.edits[-1:] == ("user",):
            verdict = Ask("These are your edited arguments.")
        else:
            verdict = self._runtime.approver.decide(call.name, intent)
        if isinstance(verdict, Allowed):
            self._journal.append(e.CallDecided(call.id, True, verdict.by, verdict.detail))
        elif may_ask:
            reason = "The page redirects to another host." if open_call.edits[-1:] == ("redirect",) else verdict.reason
            details = intent.effect, intent.summary, reason, intent.preview, intent.change, verdict.always
            self._ask(open_call, e.ApprovalRequested(call.id, call.name, call.arguments, *details))
        return isinstance(verdict, Allowed)

    def _ask(self, open_call: OpenCall, request: e.ApprovalRequested | e.QuestionAsked) -> None:
        if open_call.phase != "asking" or open_call.asked != self._journal.secrets.mask_all(request):
            self._journal.append(request)

    async def _run(self, open_call: OpenCall, action: Action) -> None:
        call, intent = open_call.call, action.intent
        summary = one_line(self._journal.secrets.mask(intent.summary), 300)
        self._journal.append(e.CallStarted(call.id, call.name, summary, intent.repeatable, intent.change))
        began = time.monotonic()
        try:
            result = await action.run()
        except StorageError:
            raise
        except Exception as error:
            result = _failure(error)
        if result.redirect and open_call.edits.count("redirect") < _MOST_REDIRECTS:
            self._journal.append(e.CallEdited(replace(call, arguments=result.redirect), "redirect"))
        elif result.redirect:
            self._finish(open_call, ToolResult(f"{result.output} That is too many redirects.", "failed"))
        else:
            self._finish(open_call, result, time.monotonic() - began)

    def _finish(self, open_call: OpenCall, result: ToolResult, duration_s: float = 0) -> None:
        call, output = open_call.call, result.output
        if open_call.edits:
            who = "The user changed the arguments" if "user" in open_call.edits else "This was redirected"
            output += f"\n[{who} to {one_line(to_json(call.arguments), 2000)}]"
        image = Image(self._journal.blobs.put(result.image[0]), *result.image[1:]) if result.image else None
        details = round(duration_s, 3), result.diff, image, result.seen, result.changed
        self._journal.append(e.CallFinished(call.id, call.name, result.outcome, output, *details))

    def _context(self, call_id: str) -> ToolContext:
        runtime, state = self._runtime, self._journal.state
        profile = state.prepared.profile if state.prepared else None
        hidden = runtime.config.key_variables(state.settings.provider) - set(runtime.config.values.get("passEnv", []))
        return ToolContext(
            runtime.workspace,
            self._journal.secrets,
            # In characters: about a fifth of the window.
            room=min(profile.window * 3 // 4, _LARGEST_RESULT) if profile else _LARGEST_RESULT // 4,
            vision=not profile or profile.vision,
            seen_hash=lambda name: _seen_hash(state, name),
            on_output=lambda text: self._journal.show(OutputGrew(call_id, text)),
            marker=f"{self._journal.id}/{call_id}",
            hidden_variables=frozenset(hidden),
            searxng_url=runtime.config.searxng_url,
            leftovers=runtime.leftovers,
        )


def rule_inputs(tool: Tool[Any], given: Json, workspace: Workspace) -> list[Json]:
    """The arguments as given and as meant: another name for one, a link or a `..` must not hide it from a rule."""
    forms = [given, normal := tool.normalise(given)]
    for name, value in normal.items():
        if name.endswith("path") and isinstance(value, str) and "\0" not in value:
            path = workspace.locate(value)
            forms += [normal | {name: workspace.name(path)}, normal | {name: str(path)}]
    return forms


def _seen_hash(state: State, name: str) -> str | None:
    for record in reversed(state.history):
        if isinstance(event := record.event, e.CallFinished) and event.seen and event.seen[0] == name:
            return event.seen[1]
    return None


def _failure(error: Exception) -> ToolResult:
    if isinstance(error, ToolError):
        return ToolResult(str(error), "failed")
    if isinstance(error, OSError):
        return ToolResult(f"The system refused: {error}", "failed")
    log.error("A tool failed", exc_info=error)
    return ToolResult(f"The tool failed unexpectedly ({type(error).__name__}: {error}). Try another way.", "failed")
