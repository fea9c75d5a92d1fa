"""The one way to a tool: rules, then budgets, then approval, each decision in the ledger before anything runs."""

import asyncio
from dataclasses import replace
from typing import Literal

from wakeline.core import events as e
from wakeline.core.errors import StorageError
from wakeline.core.intent import Intent
from wakeline.core.state import OpenCall, Turn
from wakeline.engine.calls.examination import BlockedError, ExaminedCall, examine, is_resuming, verdict_on
from wakeline.engine.calls.mcp_tools import wait_for_tool
from wakeline.engine.calls.results import failed_result, record_result
from wakeline.engine.calls.runner import CallRunner
from wakeline.engine.delegation import Drive
from wakeline.engine.model.budget_checks import check_turn_budgets
from wakeline.engine.runtime import Runtime
from wakeline.policy.approval import Allowed, Ask
from wakeline.policy.shell.findings import Findings
from wakeline.tools.tool import Question, ToolResult
from wakeline.tools.traits import traits_of

_MOST_CALLS_AT_ONCE = 8
_PLAN_FIRST = "Plan mode allows only reading until the user has accepted a plan."
_ANSWER_NOW = "The user has asked for your answer now, with no more tool calls."
_NOBODY_IS_ASKED = "This would need approval, which cannot be asked for here."


class Gate:
    def __init__(self, runtime: Runtime, drive: Drive) -> None:
        """Make a gate for one thread. `drive` is the loop that sub-agents run."""
        self._runtime = runtime
        self._drive = drive
        self._journal = runtime.journal

    @property
    def _turn(self) -> Turn | None:
        """Return the turn that is under way. The limits of one that has ended do not hold for a review on demand."""
        state = self._journal.state
        return state.turn if state.status in ("running", "waiting") else None

    async def advance(self) -> None:
        """Deal with the next open call, and with it any reads that follow. Stop at one that needs the user."""
        first = self._runtime.state.calls[0]
        if first.is_agents:
            await wait_for_tool(self._runtime, first.call.name)
        batch = await self._admit_batch()
        try:
            async with asyncio.TaskGroup() as group:
                for admitted in batch:
                    group.create_task(admitted.run())
        except ExceptionGroup as errors:
            raise errors.exceptions[0] from None

    async def _admit_batch(self) -> list[CallRunner]:
        """Admit as many of the next open calls as may run side by side."""
        batch: list[CallRunner] = []
        for open_call in self._runtime.state.calls[:_MOST_CALLS_AT_ONCE]:
            tool = self._runtime.tools.get(open_call.call.name)
            runs_alone = tool is not None and not tool.side_by_side
            if batch and runs_alone:
                break
            admitted = await self._admit(open_call, may_ask=not batch)
            if not admitted:
                break
            batch.append(admitted)
            if runs_alone or open_call.cell or not admitted.intent.repeatable:
                break
        return batch

    async def _admit(self, open_call: OpenCall, *, may_ask: bool) -> CallRunner | None:
        """Return the call if it may run now. If not, it has been given its result, or waits for the user."""
        runtime = self._runtime
        examined = await self._examine(open_call)
        if not examined:
            return None
        if self._turn and not open_call.typed:
            check_turn_budgets(runtime, self._turn)
        if isinstance(examined, Question):
            question = e.QuestionAsked(open_call.call.id, examined.text, examined.choices, examined.free_text)
            self._ask(open_call, question)
            return None
        intent = examined.action.intent
        only_reads = runtime.approver.only_reads(intent, examined.findings)
        effect = "read" if only_reads and intent.effect == "command" else intent.effect
        if is_resuming(open_call):
            return CallRunner(runtime, examined, effect)
        if reason := self._refusal_by_mode(open_call, intent, examined.findings):
            self._block(open_call, "mode", reason)
            return None
        if intent.sandbox == "inside" and not only_reads:
            examined = await self._with_objection(examined)
        return CallRunner(runtime, examined, effect) if self._seek_approval(examined, may_ask=may_ask) else None

    async def _examine(self, open_call: OpenCall) -> ExaminedCall | Question | None:
        """Return the call as its tool has prepared it. If it is refused or wrong, give it that as its result."""
        if refusal := open_call.refusal:
            record_result(self._runtime, open_call, ToolResult(refusal.detail, refusal.outcome))
            return None
        try:
            return await examine(self._runtime, self._drive, open_call)
        except StorageError:
            raise
        except BlockedError as blocked:
            self._block(open_call, blocked.by, str(blocked))
        except Exception as error:
            record_result(self._runtime, open_call, failed_result(error))
        return None

    def _refusal_by_mode(self, open_call: OpenCall, intent: Intent, findings: Findings) -> str | None:
        state = self._journal.state
        if open_call.typed:
            return None
        if self._turn and self._turn.concluding and not traits_of(open_call.call.name).after_conclude:
            return _ANSWER_NOW
        approver = self._runtime.approver
        if state.planning and not approver.only_reads(intent, findings):
            advice = "" if self._runtime.thread else "Write one with update_plan."
            return " ".join(filter(None, [_PLAN_FIRST, advice, approver.why_not_read_only(intent, findings)]))
        return None

    async def _with_objection(self, examined: ExaminedCall) -> ExaminedCall:
        """Judge a sandboxed command again, knowing whether a rewind could take it back."""
        runtime = self._runtime
        objection = await runtime.services.safeguards.objection(examined.action.intent, runtime.workspace)
        intent = replace(examined.action.intent, irreversible=objection)
        verdict = verdict_on(examined.open_call, intent, examined.findings, runtime.approver)
        return replace(examined, action=replace(examined.action, intent=intent), verdict=verdict)

    def _block(self, open_call: OpenCall, by: Literal["rule", "hook", "mode"], reason: str) -> None:
        self._runtime.append(e.CallDecided(open_call.call.id, allowed=False, by=by, detail=reason))
        record_result(self._runtime, open_call, ToolResult(reason, "blocked"))

    def _seek_approval(self, examined: ExaminedCall, *, may_ask: bool) -> bool:
        """Tell whether the call is approved, and record what approved it. If nothing has, ask the user."""
        open_call = examined.open_call
        intent = examined.action.intent
        call = open_call.call
        asked = open_call.asked
        if open_call.phase in ("allowed", "started") and isinstance(asked, e.ApprovalRequested):
            is_as_shown = asked.summary == self._journal.secrets.mask(intent.summary)
            if is_as_shown and asked.file_changes == intent.changes:
                return True
            subject = "A file" if len(intent.changes) > 1 else "The file"
            verdict: Allowed | Ask = Ask(f"{subject} has changed since you approved this.")
        else:
            verdict = examined.verdict

        if isinstance(verdict, Allowed):
            self._runtime.append(e.CallDecided(call.id, allowed=True, by=verdict.by, detail=verdict.detail))
            return True
        if not self._runtime.may_wait:
            self._block(open_call, "mode", f"{_NOBODY_IS_ASKED} {verdict.reason}".rstrip())
        elif may_ask:
            was_redirected = bool(open_call.edits) and open_call.edits[-1] == "redirect"
            request = e.ApprovalRequested(
                call_id=call.id,
                tool=call.name,
                arguments=call.arguments,
                effect=intent.effect,
                summary=intent.summary,
                reason="The page redirects to another host." if was_redirected else verdict.reason,
                preview=intent.preview,
                changes=intent.changes,
                always=verdict.always,
            )
            self._ask(open_call, request)
        return False

    def _ask(self, open_call: OpenCall, request: e.ApprovalRequested | e.QuestionAsked) -> None:
        """Put the request to the user, unless the same one is already waiting."""
        if open_call.phase != "asking" or open_call.asked != self._journal.secrets.mask_all(request):
            self._runtime.append(request)
