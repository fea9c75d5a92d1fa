"""Carrying out a client's calls under this machine's rules. Approval is the client's business: nobody is asked here."""

import asyncio
import base64
import itertools
import os
from collections.abc import Callable
from dataclasses import asdict
from functools import partial
from typing import Any

from wakeline.config.secrets.child_environment import ChildEnvironment
from wakeline.config.secrets.known_secrets import secrets_of
from wakeline.core.errors import ToolError, UsageError
from wakeline.core.intent import Intent
from wakeline.core.secrets import Secrets
from wakeline.core.text import well_formed
from wakeline.core.values import Json
from wakeline.engine.calls.rule_checks import rule_inputs
from wakeline.engine.context.instructions import load_instructions
from wakeline.engine.context.prompt import place
from wakeline.host.checkout import Checkout
from wakeline.host.executor import hooks
from wakeline.policy.shell.checks import find_checks
from wakeline.tools.execution.jobs import Jobs
from wakeline.tools.execution.processes import Leftovers, Watchdog
from wakeline.tools.execution.sandbox import Sandbox
from wakeline.tools.mcp.executor_tools import EXECUTOR_EFFECTS, META_KEY, PREVIEW_TOOL
from wakeline.tools.registry import TOOLS
from wakeline.tools.tool import Action, ToolContext, ToolResult

_USUAL_ROOM = 40_000
_LARGEST_ROOM = 500_000
_PREVIEW_LISTED = {
    "name": PREVIEW_TOOL,
    "description": "Say what a call of another tool would do, without making it.",
    "inputSchema": {
        "type": "object",
        "properties": {"tool": {"type": "string"}, "arguments": {"type": "object"}},
        "required": ["tool", "arguments"],
    },
}


def _offered(by_client: Any, name: str) -> list[str] | None:
    """Give the arguments that the client's model can use here. A client that does not say has our whole listing."""
    if name not in EXECUTOR_EFFECTS or (isinstance(by_client, dict) and not isinstance(by_client.get(name), list)):
        return None
    listed = by_client[name] if isinstance(by_client, dict) else TOOLS[name].parameters()["properties"]
    return [each for each in listed if isinstance(each, str) and each != "outside_sandbox"]


class ToolRunner:
    def __init__(self, checkout: Checkout, sandbox: Sandbox | None, log: Callable[[str], None]) -> None:
        self._checkout = checkout
        self._sandbox = sandbox
        self._log = log
        self._jobs, self._leftovers = Jobs(lambda _: None, 0), Leftovers()
        self._marker, self._numbers = os.urandom(5).hex(), itertools.count()
        self._survivor = Watchdog.stopping(f"{self._marker}/")

    @property
    def instructions(self) -> str:
        workspace = self._checkout.workspace
        said = f"{place(workspace.root)}\n{load_instructions(workspace, 32_000)[0]}".strip()
        return well_formed(self._secrets().mask(said))

    def _secrets(self) -> Secrets:
        return secrets_of(self._checkout.config, self._checkout.workspace, keep_key=True)

    def listing(self) -> list[Json]:
        tools = (TOOLS[name] for name in EXECUTOR_EFFECTS)
        return [
            *({"name": x.name, "description": x.description, "inputSchema": x.parameters()} for x in tools),
            _PREVIEW_LISTED,
        ]

    async def call(self, name: str, given: Json, meta: Json, on_output: Callable[[str], None]) -> Json:
        """Gives an MCP result."""
        previewing, wishes = name == PREVIEW_TOOL, meta.get(META_KEY) if isinstance(meta.get(META_KEY), dict) else {}
        assert wishes is not None
        try:
            if previewing:
                name, given = str(given.get("tool")), given.get("arguments") or {}
            action = await self._prepare(name, given, wishes, on_output)
            intent = action.intent
            change = intent.change and asdict(intent.change)
            if previewing:
                facts: Json = {"summary": intent.summary, "preview": intent.preview, "change": change}
                facts["forms"] = rule_inputs(TOOLS[name], given, self._checkout.workspace)[2:]
                return self._answer(ToolResult(intent.summary), facts | {"caution": self._caution(intent)})
            if wishes.get("change", change) != change:
                raise ToolError("The file has just been changed by someone else. Read it again, then redo the change.")
            self._log(self._secrets().mask(intent.summary))
            # A task of its own: a tool that is cancelled tidies up, and the SDK's way of cancelling would not let it.
            running = asyncio.ensure_future(action.run())
            try:
                result = await asyncio.shield(running)
                assert isinstance(result, ToolResult)
            finally:
                running.cancel()
        except (ToolError, UsageError, OSError) as error:
            result = ToolResult(str(error), "failed")
        details = {"diff": result.diff, "seen": result.seen, "exit_code": result.exit_code}
        return self._answer(result, details | {"checks": [asdict(run) for run in result.checks]})

    async def _prepare(self, name: str, given: Any, wishes: Json, on_output: Callable[[str], None]) -> Action:
        if name not in EXECUTOR_EFFECTS or not isinstance(given, dict):
            raise ToolError(f"There is no tool called {name!r}. The tools are: {', '.join(EXECUTOR_EFFECTS)}.")
        checkout, tool = self._checkout, TOOLS[name]
        await checkout.refresh(None, lambda *_: None)
        if checkout.config.unreadable:  # Elsewhere every call would ask, and here there is nobody to ask.
            raise ToolError(
                f"The executor runs nothing until its settings can be read. {' '.join(checkout.config.unreadable)}"
            )
        rules = await asyncio.to_thread(checkout.rules)
        if block := rules.check(name, *rule_inputs(tool, given, checkout.workspace)):
            self._log(f"{name} was {block}")
            raise ToolError(f"On the executor this is {block}")
        secrets = self._secrets()
        await asyncio.to_thread(secrets.refresh, thorough=True)
        await self._pass_hooks(name, tool.normalise(given), secrets)
        room = wishes.get("room")
        context = ToolContext(
            checkout.workspace,
            secrets,
            max(min(room, _LARGEST_ROOM), 300) if isinstance(room, int) else _USUAL_ROOM,
            vision=wishes.get("vision") is not False,
            offered=partial(_offered, wishes.get("offered")),
            on_output=on_output,
            find_checks=find_checks,
            marker=self._new_marker(),
            environment=ChildEnvironment.of(checkout.config),
            leftovers=self._leftovers,
            sandbox=self._sandbox,
            jobs=self._jobs,
        )
        action = await asyncio.to_thread(tool.prepare, tool.parse(given), context)
        assert isinstance(action, Action)
        if action.intent.sandbox == "leaves":
            raise ToolError("This executor runs commands only in its sandbox.")
        if self._sandbox and action.intent.effect != "command" and (path := action.intent.path):
            # Or the file tools would be a way round it.
            editing = action.intent.effect == "edit"
            if checkout.workspace.is_own(path) or (editing and checkout.workspace.is_guarded(path)):
                raise ToolError("This executor's sandbox keeps that file from you.")
        return action

    async def _pass_hooks(self, name: str, arguments: Json, secrets: Secrets) -> None:
        """A preview passes them too, since it can show a file's text."""
        config = self._checkout.config
        context = ToolContext(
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
        return f"{self._marker}/{next(self._numbers):08x}"

    def _caution(self, intent: Intent) -> str:
        workspace, path = self._checkout.workspace, intent.effect != "command" and intent.path
        if path and workspace.may_hold_secrets(path):
            return "Files like this usually hold secrets."
        if path and intent.effect == "edit" and (workspace.is_guarded(path) or not path.is_relative_to(workspace.root)):
            return "This file controls git or wakeline, or is in a mount."
        return ""

    def _answer(self, result: ToolResult, details: Json) -> Json:
        secrets = self._secrets()
        secrets.refresh()
        content: list[Json] = [{"type": "text", "text": well_formed(secrets.mask(result.output))}]
        content += ({"type": "image", "data": base64.b64encode(x[0]).decode(), "mimeType": x[1]} for x in result.images)
        details = {name: well_formed(x) if isinstance(x, str) else x for name, x in secrets.mask_all(details).items()}
        return {"content": content, "isError": result.outcome != "ok", "_meta": {META_KEY: details}}

    async def close(self) -> None:
        await self._jobs.close()
        await self._leftovers.close()
        self._survivor.dismiss()
        if self._sandbox:
            self._sandbox.close()
