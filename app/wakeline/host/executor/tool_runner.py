"""Carrying out a client's calls under this machine's rules. Approval is the client's business: nobody is asked here."""

import asyncio
import base64
import itertools
import os
from collections.abc import Callable
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from wakeline.config.secrets.child_environment import ChildEnvironment
from wakeline.config.secrets.known_secrets import secrets_of
from wakeline.core import events as e
from wakeline.core.cancellation import to_the_end
from wakeline.core.errors import ToolError, UsageError
from wakeline.core.intent import Intent
from wakeline.core.secrets import Secrets
from wakeline.core.text import well_formed
from wakeline.core.values import Json
from wakeline.engine.calls.rule_checks import is_hidden_from_searches, rule_against_reading, rule_inputs
from wakeline.engine.context.instructions import load_instructions
from wakeline.engine.context.prompt import describe_workspace
from wakeline.host.executor import edit_checks, hooks
from wakeline.host.executor.client_options import ClientOptions
from wakeline.host.executor.edit_notes import EditNote, settle_cut_off_edits
from wakeline.host.workspace.checkout import Checkout
from wakeline.policy.rules import Rules
from wakeline.policy.shell.checks import find_checks
from wakeline.tools.builtin.check_job import CHECK_JOB
from wakeline.tools.builtin.execute_command import EXECUTE_COMMAND
from wakeline.tools.execution.context import ExecutionContext
from wakeline.tools.execution.jobs import Jobs
from wakeline.tools.execution.output_store import RecentOutputs
from wakeline.tools.execution.processes import Leftovers, Watchdog
from wakeline.tools.execution.sandbox import Sandbox
from wakeline.tools.mcp.executor_tools import ENDED_JOBS_TOOL, EXECUTOR_EFFECTS, META_KEY, PREVIEW_TOOL
from wakeline.tools.registry import TOOLS
from wakeline.tools.tool import Action, RunResult, ToolContext, ToolResult

_ASSUMED_WINDOW_TOKENS = 32_000  # The project's instructions are cut to suit this, as the client's model is unknown.
_PREVIEW_LISTING = {
    "name": PREVIEW_TOOL,
    "description": "Say what a call of another tool would do, without making it.",
    "inputSchema": {
        "type": "object",
        "properties": {"tool": {"type": "string"}, "arguments": {"type": "object"}},
        "required": ["tool", "arguments"],
    },
}
_ENDED_JOBS_LISTING = {
    "name": ENDED_JOBS_TOOL,
    "description": "Say which of these jobs have ended, and how.",
    "inputSchema": {"type": "object", "properties": {"jobs": {"type": "array", "items": {"type": "integer"}}}},
}


def _changes_of(intent: Intent) -> list[Json]:
    return [asdict(change) for change in intent.changes]


async def _run_with_a_note(action: Action) -> RunResult:
    """Run an action. An edit of several files first leaves a note, by which it is taken back if it is cut off."""
    if len(action.intent.changes) <= 1:
        return await action.run()
    note = await to_the_end(asyncio.to_thread(EditNote, action.intent))
    try:
        return await action.run()
    finally:
        await to_the_end(asyncio.to_thread(note.remove))


class ToolRunner:
    def __init__(self, checkout: Checkout, sandbox: Sandbox | None, log: Callable[[str], None]) -> None:
        self._checkout = checkout
        self._sandbox = sandbox
        self._log = log
        self._jobs = Jobs(self._remember_end, 0)
        self._job_ends: dict[int, e.JobEnded] = {}  # There is no ledger to record them in.
        self._leftovers = Leftovers()
        self._outputs = RecentOutputs()
        self._marker = os.urandom(5).hex()
        self._call_numbers = itertools.count()
        self._watchdog = Watchdog.stopping(f"{self._marker}/")

    @property
    def instructions(self) -> str:
        workspace = self._checkout.workspace
        text = (
            f"{describe_workspace(workspace.root)}\n{load_instructions(workspace, _ASSUMED_WINDOW_TOKENS)[0]}".strip()
        )
        return well_formed(self._secrets().mask(text))

    def _remember_end(self, event: e.Event) -> None:
        if isinstance(event, e.JobEnded):
            self._job_ends[event.number] = event

    def _secrets(self) -> Secrets:
        return secrets_of(self._checkout.config, self._checkout.workspace, keep_key=True)

    def listing(self) -> list[Json]:
        """Return the tools as MCP lists them."""
        tools = [TOOLS[name] for name in EXECUTOR_EFFECTS]
        entries = [
            {"name": tool.name, "description": tool.description, "inputSchema": tool.parameters()} for tool in tools
        ]
        return [*entries, _PREVIEW_LISTING, _ENDED_JOBS_LISTING]

    async def call(self, name: str, arguments: Json, meta: Json, on_output: Callable[[str], None]) -> Json:
        """Carry out a call, or preview one, and return the result in MCP's form."""
        options = ClientOptions.of(meta)
        marker = self._new_marker()
        try:
            await asyncio.to_thread(settle_cut_off_edits, self._log)
            if name == PREVIEW_TOOL:
                return await self._preview(str(arguments.get("tool")), arguments.get("arguments") or {}, options)
            if name == ENDED_JOBS_TOOL:
                return await self._ended_jobs(arguments.get("jobs"), options)
            action = await self._prepare(name, arguments, options, marker=marker, on_output=on_output)
            result = await self._run(action, options)
        except (ToolError, UsageError, OSError) as error:
            result = ToolResult(str(error), "failed")
        job = self._jobs.begun_by(marker)
        details = {
            "diff": result.diff,
            "seen": result.seen,
            "changes": [asdict(change) for change in result.changes],
            "exit_code": result.exit_code,
            "checks": [asdict(check) for check in result.checks],
            "started_job": job.number if job else None,
            "ended_job": result.ended_job,
        }
        return self._to_mcp_result(result, details)

    async def _ended_jobs(self, numbers: Any, options: ClientOptions) -> Json:
        if not isinstance(numbers, list) or not all(isinstance(number, int) for number in numbers):
            raise ToolError("jobs must be a list of numbers.")
        ended = []
        for number in numbers:
            if number not in self._jobs.all:  # It ended with an earlier run of the executor.
                ended.append(e.JobEnded(number, None))
            elif end := self._job_ends.get(number):
                try:  # Its last lines are shown only if a call could read them.
                    await self._prepare(CHECK_JOB.name, {"job": number}, options, marker=self._new_marker())
                except ToolError:
                    end = replace(end, last_lines="")
                ended.append(end)
        return self._to_mcp_result(ToolResult(f"Ended: {len(ended)}"), {"ended": [asdict(end) for end in ended]})

    async def _preview(self, name: str, arguments: Any, options: ClientOptions) -> Json:
        action = await self._prepare(name, arguments, options, marker=self._new_marker())
        intent = action.intent
        details = {
            "summary": intent.summary,
            "preview": intent.preview,
            "changes": _changes_of(intent),
            "located_by": dict(intent.located_by),
            "forms": intent.forms or rule_inputs(TOOLS[name], arguments, self._checkout.workspace),
            "caution": self._caution(intent),
        }
        return self._to_mcp_result(ToolResult(intent.summary), details)

    async def _run(self, action: Action, options: ClientOptions) -> ToolResult:
        if not options.expects(_changes_of(action.intent)):
            raise ToolError("A file has just been changed by someone else. Read it again, then redo the change.")
        self._log(self._secrets().mask(action.intent.summary))
        before = await asyncio.to_thread(lambda: edit_checks.texts_before(self._files_to_check(action.intent, options)))
        # It gets a task of its own, since a cancelled tool tidies up, and the SDK's way of cancelling would not let it.
        running = asyncio.ensure_future(_run_with_a_note(action))
        try:
            result = await asyncio.shield(running)
        finally:
            running.cancel()
        assert isinstance(result, ToolResult)
        if before and result.changes:
            workspace = self._checkout.workspace
            if errors := await asyncio.to_thread(edit_checks.describe_new_errors, before, workspace, self._secrets()):
                return replace(result, output=f"{result.output}\nWarning: {errors}")
        return result

    def _files_to_check(self, intent: Intent, options: ClientOptions) -> list[Path]:
        """Return the files of an edit whose errors may be quoted."""
        checkout = self._checkout
        if not intent.changes or not options.may_quote or checkout.config.diagnostics == "off":
            return []
        rules = checkout.rules()
        paths = [path for path in intent.files if not checkout.workspace.may_hold_secrets(path)]
        return [path for path in paths if not rule_against_reading(rules, checkout.workspace, str(path))]

    async def _prepare(
        self,
        name: str,
        arguments: Any,
        options: ClientOptions,
        *,
        marker: str,
        on_output: Callable[[str], None] = lambda _: None,
    ) -> Action:
        """Put a call to the rules, the hooks and the sandbox. Return its action, or raise ToolError."""
        if name not in EXECUTOR_EFFECTS or not isinstance(arguments, dict):
            raise ToolError(f"There is no tool called {name!r}. The tools are: {', '.join(EXECUTOR_EFFECTS)}.")
        tool = TOOLS[name]
        rules = await self._check_rules(name, arguments)
        secrets = self._secrets()
        await asyncio.to_thread(secrets.refresh, thorough=True)
        await self._check_hooks(name, tool.normalise(arguments), secrets)
        context = ToolContext(
            self._checkout.workspace,
            secrets,
            room=options.room,
            vision=options.vision,
            offered=options.offered,
            on_output=on_output,
            find_checks=find_checks,
            is_forbidden=lambda path: is_hidden_from_searches(rules, self._checkout.workspace, path, tool=name),
            marker=marker,
            environment=ChildEnvironment.of(self._checkout.config),
            leftovers=self._leftovers,
            sandbox=self._sandbox,
            jobs=self._jobs,
            call_id=marker,
            outputs=self._outputs,
        )
        parsed = tool.parse(arguments)
        if command := tool.as_command(parsed, context):
            await self._check_rules(EXECUTE_COMMAND.name, command)
            await self._check_hooks(EXECUTE_COMMAND.name, command, secrets)
        action = await asyncio.to_thread(tool.prepare, parsed, context)
        assert isinstance(action, Action)
        for form in action.intent.forms:
            await self._check_rules(EXECUTE_COMMAND.name, form)
        self._check_sandbox(action.intent)
        return action

    async def _check_rules(self, name: str, arguments: Json) -> Rules:
        """Raise ToolError if a rule forbids the call. Otherwise return the rules."""
        checkout = self._checkout
        await checkout.refresh(None, lambda *_: None)
        if checkout.config.unreadable:  # Elsewhere every call would ask, and here there is nobody to ask.
            problems = " ".join(checkout.config.unreadable)
            raise ToolError(f"The executor runs nothing until its settings can be read. {problems}")
        rules = await asyncio.to_thread(checkout.rules)
        if block := rules.check(name, *rule_inputs(TOOLS[name], arguments, checkout.workspace)):
            self._log(f"{name} was {block}")
            raise ToolError(f"On the executor this is {block}")
        return rules

    def _check_sandbox(self, intent: Intent) -> None:
        if intent.sandbox == "leaves":
            raise ToolError("This executor runs commands only in its sandbox.")
        # The file tools are held to the sandbox's limits too, or they would be a way round it.
        if not self._sandbox or intent.effect == "command":
            return
        workspace = self._checkout.workspace
        for path in intent.paths:
            if workspace.is_own(path) or (intent.effect == "edit" and workspace.is_guarded(path)):
                raise ToolError("This executor's sandbox keeps that file from you.")

    async def _check_hooks(self, name: str, arguments: Json, secrets: Secrets) -> None:
        """Run the beforeTool hooks. A preview must pass them too, since it can show a file's text."""
        config = self._checkout.config
        context = ExecutionContext(
            self._checkout.workspace,
            secrets,
            marker=self._new_marker(),
            environment=ChildEnvironment.of(config),
            leftovers=self._leftovers,
        )
        if block := await hooks.before_tool(config.hooks, name, arguments, context):
            self._log(secrets.mask(f"{name} was {block}"))
            raise ToolError(f"On the executor this is {block}")

    def _new_marker(self) -> str:
        return f"{self._marker}/{next(self._call_numbers):08x}"

    def _caution(self, intent: Intent) -> str:
        """Say why the client should ask its user about a file, or return "" if there is no reason to."""
        if intent.effect == "command":
            return ""
        workspace = self._checkout.workspace
        for path in intent.paths:
            if workspace.may_hold_secrets(path):
                return "Files like this usually hold secrets."
            if intent.effect == "edit" and (workspace.is_guarded(path) or not path.is_relative_to(workspace.root)):
                return "This file controls git or wakeline, or is in a mount."
        return ""

    def _to_mcp_result(self, result: ToolResult, details: Json) -> Json:
        secrets = self._secrets()
        secrets.refresh()
        content: list[Json] = [{"type": "text", "text": well_formed(secrets.mask(result.output))}]
        for image in result.images:
            content.append(
                {"type": "image", "data": base64.b64encode(image.data).decode(), "mimeType": image.media_type}
            )
        masked_details = {
            name: well_formed(value) if isinstance(value, str) else value
            for name, value in secrets.mask_all(details).items()
        }
        return {"content": content, "isError": result.outcome != "ok", "_meta": {META_KEY: masked_details}}

    async def close(self) -> None:
        await self._jobs.close()
        await self._leftovers.close()
        self._watchdog.dismiss()
        if self._sandbox:
            await self._sandbox.close()
