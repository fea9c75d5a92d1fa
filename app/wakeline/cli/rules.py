"""wakeline rules"""

import asyncio
import os
from argparse import Namespace

from wakeline.cli.launch_options import launch_of
from wakeline.cli.output import say, say_json, warn
from wakeline.config.formats.json_files import parse_json
from wakeline.config.session_settings import resolve_settings
from wakeline.core.errors import ToolError, UsageError
from wakeline.core.intent import Intent
from wakeline.core.tool_names import as_wire_name, is_mcp
from wakeline.core.values import Json
from wakeline.engine.calls.rule_checks import rule_inputs
from wakeline.host.checkout import Checkout
from wakeline.host.display.rule_text import list_rules
from wakeline.host.launch import Launch
from wakeline.ledger.store import Store
from wakeline.policy.approval import Allowed, Approver, Ask
from wakeline.policy.grants import parse_grant
from wakeline.policy.tool_patterns import built_in_tools_covered
from wakeline.tools.execution.sandbox import Sandbox
from wakeline.tools.registry import TOOLS, TRAITS
from wakeline.tools.tool import Action, ToolContext


def run(args: Namespace) -> int:
    launch = launch_of(args)
    checkout = Checkout(launch.workspace, Store.at(launch.state_file), launch.session_options.access)
    asyncio.run(checkout.refresh(None, warn))
    if args.verb == "list":
        say(list_rules(checkout.rules()))
        return 0
    try:
        arguments = parse_json(os.fsencode(args.arguments), "ARGUMENTS")
    except UsageError as error:
        raise UsageError(f"""{error} Give them as '{{"command": "ls"}}'.""") from None
    if not isinstance(arguments, dict):
        raise UsageError("""The arguments must be a JSON object, such as '{"command": "ls"}'.""")
    verdict, detail = _foresee(args.tool, arguments, checkout, launch)
    if args.json:
        say_json({"verdict": verdict, "detail": detail})
    else:
        say(detail if verdict == "blocked" else f"{verdict}: {detail}")
    return 0


def _foresee(name: str, arguments: Json, checkout: Checkout, launch: Launch) -> tuple[str, str]:
    if "*" not in name:
        name = next(iter(built_in_tools_covered(name, TRAITS)), name)
    rules, tool = checkout.rules(), TOOLS.get(name)
    warn(*rules.warnings)
    if block := rules.check(name, *(rule_inputs(tool, arguments, checkout.workspace) if tool else [arguments])):
        return "blocked", str(block)
    settings = resolve_settings(launch.flags, checkout.config)
    grants = [*(parse_grant(pattern, TOOLS) for pattern in launch.allow), *checkout.project.permissions.grants]
    unreadable = [*checkout.config.unreadable, *rules.unreadable]
    revoked = checkout.project.permissions.revoked
    approver = Approver(settings.approvals, checkout.workspace, grants, revoked, unreadable=unreadable)
    if is_mcp(name):
        return _in_words(approver.decide(as_wire_name(name), Intent("mcp", name)), settings.approvals)
    if not tool:
        raise UsageError(f"No rule blocks it, but there is no tool called {name!r}. The tools are: {', '.join(TOOLS)}.")
    try:
        context = ToolContext(checkout.workspace, sandbox=Sandbox() if settings.sandbox else None)
        action = tool.prepare(tool.parse(arguments), context)
    except (ToolError, OSError) as error:
        return "refused", f"no rule blocks it, but the tool would say: {error}"
    if not isinstance(action, Action):
        return "allowed", "it only asks you a question"
    return _in_words(approver.decide(name, action.intent), settings.approvals)


def _in_words(verdict: Allowed | Ask, mode: str) -> tuple[str, str]:
    if isinstance(verdict, Allowed):
        return "allowed", verdict.detail
    return "asks", f"no rule blocks it, and {mode} mode needs your approval. {verdict.reason}".strip()
