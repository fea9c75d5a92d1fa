"""Finding out what a call would do, and what the rules, the hooks and the approval mode say of that.

Nearly all of this reads the disk, so it is done on a thread. Nothing here records a decision: the gate does.
"""

import asyncio
import os
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from inspect import iscoroutinefunction
from typing import Any, Literal, cast

from wakeline.core.errors import ToolError
from wakeline.core.intent import Intent
from wakeline.core.state import CallOrigin, OpenCall
from wakeline.core.values import Json
from wakeline.engine.calls import hooks
from wakeline.engine.calls.rule_checks import rule_inputs
from wakeline.engine.calls.tool_context import context_for
from wakeline.engine.delegation import Drive
from wakeline.engine.runtime import Runtime
from wakeline.policy.approval import Allowed, Approver, Ask
from wakeline.policy.shell.findings import Findings
from wakeline.tools.builtin.execute_command import EXECUTE_COMMAND
from wakeline.tools.registry import TOOLS
from wakeline.tools.tool import Action, Arguments, Question, Tool

_LEAST_LIKENESS = 0.8  # A tool's name must be this like a wrong one, out of 1, to be suggested.


class BlockedError(Exception):
    """A rule or a hook forbids the call."""

    def __init__(self, by: Literal["rule", "hook"], reason: str) -> None:
        super().__init__(reason)
        self.by = by


@dataclass(frozen=True, slots=True)
class ExaminedCall:
    """A call that no rule or hook forbids, and that its tool has prepared."""

    open_call: OpenCall
    arguments: Json  # No secret is masked in these.
    action: Action
    findings: Findings
    verdict: Allowed | Ask
    folders: list[str]  # The subfolders of the workspace that it works in.


@dataclass(frozen=True, slots=True)
class _CheckedArguments:
    given: Json
    parsed: Arguments
    command: Json | None  # The arguments of execute_command, if the call counts as a command.


async def examine(runtime: Runtime, drive: Drive, open_call: OpenCall) -> ExaminedCall | Question:
    """Put the call to the rules and the hooks, and have its tool prepare it. Raise BlockedError or ToolError."""
    call = open_call.call
    tools = _tools_for(runtime, open_call)
    if call.name not in tools:
        raise ToolError(f"There is no tool called {call.name!r}. {await _suggest_instead_of(runtime, call.name)}")
    if call.fault:
        raise ToolError(call.fault)
    if runtime.setup.config.hooks and not open_call.typed and not is_resuming(open_call):
        await _Examination(runtime, drive, open_call, tools).put_to_hooks()
    while True:  # If the user changes the mode, blocks a path or revokes a grant meanwhile, it is done again.
        examination = _Examination(runtime, drive, open_call, tools)
        examined = await examination.result()
        if examination.approver == runtime.approver:
            return examined


def is_resuming(open_call: OpenCall) -> bool:
    """Tell whether a call in stages has passed the gate before. What it does in later stages passes by itself."""
    tool = TOOLS.get(open_call.call.name)
    return open_call.phase == "started" and bool(tool and tool.in_stages) and not open_call.of_node


def verdict_on(open_call: OpenCall, intent: Intent, findings: Findings, approver: Approver) -> Allowed | Ask:
    """Say whether the call may run unasked. This reads the disk, unless the call is a command."""
    if open_call.origin is CallOrigin.CHECK:
        if approver.unreadable:
            return Ask(approver.why_all_asks)
        return Allowed("user", "set it as the check")
    if open_call.origin is CallOrigin.USER:
        return Allowed("user", "typed it")
    if open_call.edits and open_call.edits[-1] == "user":
        if intent.effect == "plan":
            return Allowed("user", "edited and accepted it")
        return Ask("These are your edited arguments.")
    # A grant to look at jobs must not cover typing into one.
    return approver.decide(EXECUTE_COMMAND.name if intent.job else open_call.call.name, intent, findings)


class _Examination:
    """One call, under the settings of the moment at which this is made. Its private methods read the disk."""

    def __init__(self, runtime: Runtime, drive: Drive, open_call: OpenCall, tools: Mapping[str, Tool[Any]]) -> None:
        self.approver = runtime.approver
        self._runtime = runtime
        self._open_call = open_call
        self._tool = tools[open_call.call.name]
        self._may_run_commands = EXECUTE_COMMAND.name in tools
        self._context = context_for(runtime, drive, open_call)
        self._offered = None if open_call.of_node else self._context.offered(open_call.call.name)

    async def put_to_hooks(self) -> None:
        """Run the beforeTool hooks, unless a rule forbids the call anyway."""
        arguments = await asyncio.to_thread(self._check_arguments)
        forms = hooks.forms_of(self._open_call.call.name, self._tool, arguments.given, command=arguments.command)
        if reason := await hooks.before_tool(self._runtime, self._open_call, forms):
            raise BlockedError("hook", reason)

    async def result(self) -> ExaminedCall | Question:
        if not iscoroutinefunction(self._tool.prepare):
            return await asyncio.to_thread(self._examine_here)
        arguments = await asyncio.to_thread(self._check_arguments)
        action = await self._tool.prepare(arguments.parsed, self._context)
        return await asyncio.to_thread(self._judge, action, arguments)

    def _examine_here(self) -> ExaminedCall | Question:
        arguments = self._check_arguments()
        action = cast(Action | Question, self._tool.prepare(arguments.parsed, self._context))
        return action if isinstance(action, Question) else self._judge(action, arguments)

    def _check_arguments(self) -> _CheckedArguments:
        workspace = self._context.workspace
        workspace.look_at_granted(thorough=False)  # A secret name there may have become a link to another file.
        given = self._runtime.journal.true_arguments(self._open_call.call)
        if given is None:
            raise ToolError("This call's stored arguments were lost, so it did not run. Make it again.")
        if not is_resuming(self._open_call):
            self._check_rules(self._tool, rule_inputs(self._tool, given, workspace))
        parsed = self._tool.parse(given, offered=self._offered)
        command = self._tool.as_command(parsed, self._context)
        if command and not self._may_run_commands:
            raise ToolError(f"That counts as a command, and {EXECUTE_COMMAND.name} is switched off.")
        if command:
            self._check_rules(EXECUTE_COMMAND, [command])
        return _CheckedArguments(given, parsed, command)

    def _check_rules(self, tool: Tool[Any], forms: Sequence[Json]) -> None:
        if block := self.approver.rules.check(tool.true_name, *forms):
            raise BlockedError("rule", str(block))

    def _judge(self, action: Action, arguments: _CheckedArguments) -> ExaminedCall:
        intent = action.intent
        if intent.forms:  # Only now is it known where an executor's paths lead, and which folder a job has gone to.
            self._check_rules(EXECUTE_COMMAND if arguments.command else self._tool, intent.forms)
        findings = self.approver.examine(intent)
        root = self._context.workspace.root
        folders = dict.fromkeys(path if os.path.isdir(path) else path.parent for path in intent.paths)  # noqa: PTH112
        return ExaminedCall(
            self._open_call,
            arguments=arguments.given,
            action=action,
            findings=findings,
            verdict=verdict_on(self._open_call, intent, findings, self.approver),
            folders=[str(folder.relative_to(root)) for folder in folders if root in folder.parents],
        )


def _tools_for(runtime: Runtime, open_call: OpenCall) -> Mapping[str, Tool[Any]]:
    if is_resuming(open_call):
        return TOOLS
    match open_call.origin:
        case CallOrigin.USER:  # It runs here, even with an executor.
            return TOOLS
        case CallOrigin.CHECK:
            return runtime.all_tools
        case CallOrigin.NODE:
            return {**runtime.tools, **runtime.node_tools}
        case CallOrigin.AGENT | CallOrigin.CELL:
            return runtime.tools


async def _is_a_program(name: str) -> bool:
    return await asyncio.to_thread(lambda: shutil.which(name) is not None)


async def _suggest_instead_of(runtime: Runtime, name: str) -> str:
    """Advise a model that has called a tool which does not exist."""
    tools = runtime.tools
    prepared = runtime.state.prepared
    offered = [tool for tool in tools if not prepared or tool in prepared.tools]
    if reason := runtime.services.servers.why_missing(name):
        return reason
    if similar := get_close_matches(name, tools, n=1, cutoff=_LEAST_LIKENESS):
        return f"Did you mean {similar[0]}?"
    if EXECUTE_COMMAND.name in offered and name.isidentifier() and await _is_a_program(name):
        return f'To run a program, call execute_command with {{"command": "{name} ..."}}.'
    return f"The tools are: {', '.join(offered) or 'none'}."
