"""Commands about what the agent may do."""

import asyncio
import os
import re
from dataclasses import replace
from pathlib import Path

from wakeline.config.environment import expand_user
from wakeline.config.workspace.workspace import MOUNT_NAME, Workspace
from wakeline.core.errors import UsageError
from wakeline.core.text import one_line
from wakeline.core.tool_names import as_wire_name, is_mcp
from wakeline.core.values import Settings
from wakeline.engine.runtime import is_allowed
from wakeline.engine.session.workspace import as_stored
from wakeline.host.display import rule_text
from wakeline.host.screens import FlashText
from wakeline.host.session.session import Session
from wakeline.host.settings.mcp_servers import started_servers
from wakeline.host.slash.arguments import (
    ON_OFF,
    parse_number,
    parse_switch,
    split_words,
)
from wakeline.host.slash.callers import ANYONE, RemoteOnlyIf
from wakeline.host.slash.command import Command, Context, Result
from wakeline.host.slash.settings import change_setting
from wakeline.policy.grants import parse_grant
from wakeline.policy.shell.read_only.judge import READ_ONLY
from wakeline.tools.registry import TOOLS

_DECISIONS_SHOWN = 3
_LONGEST_MOUNT_NAME = 32


async def rules(context: Context, _: str) -> str:
    return rule_text.list_rules(await asyncio.to_thread(context.session.checkout.rules))


async def why(context: Context, text: str) -> str:
    decisions = rule_text.decisions(context.session.journal.records)
    how_many = parse_number(text, _DECISIONS_SHOWN)
    return "\n".join(decisions[-how_many:]) or "No call has been decided yet."


async def permissions(context: Context, text: str) -> str:
    session = context.session
    verb, _, subject = text.partition(" ")
    subject = subject.strip()
    await asyncio.to_thread(session.checkout.project.permissions.reload)
    if verb == "allow" and subject:
        await _allow(session, subject)
    elif verb == "revoke" and subject:
        await _revoke(session, subject)
    elif text:
        raise UsageError("Use /permissions, /permissions allow PATTERN, or /permissions revoke NUMBER|PATTERN|all.")
    return _list_permissions(session)


async def _allow(session: Session, pattern: str) -> None:
    saved = session.checkout.project.permissions
    if pattern in saved.revoked:
        await asyncio.to_thread(saved.set_revoked, pattern, revoked=False)
    else:
        grant = await asyncio.to_thread(parse_grant, pattern, TOOLS, session.runtime.workspace)
        await session.configurator.grant(replace(grant, scope="session"))


async def _revoke(session: Session, subject: str) -> None:
    """Revoke a grant by its number or its pattern, all grants, or a read-only command."""
    matching = [
        grant
        for number, grant in enumerate(session.runtime.grants, 1)
        if subject in ("all", str(number), grant.pattern, f"{grant.kind}:{grant.pattern}")
    ]
    for grant in matching:
        await session.configurator.revoke(grant)
    if subject == "all":
        session.runtime.controls.all_approved = False
    elif subject in READ_ONLY:
        await asyncio.to_thread(session.checkout.project.permissions.set_revoked, subject, revoked=True)
    elif not matching:
        raise UsageError(f"There is no grant or read-only command {subject!r}. /permissions lists them.")


def _list_permissions(session: Session) -> str:
    lines = [f"{number}. {grant}" for number, grant in enumerate(session.runtime.grants, 1)] or ["No grants."]
    if session.runtime.controls.all_approved:
        lines.append('Everything is approved until /clear, because you answered "all".')
    revoked = session.checkout.project.permissions.revoked
    read_only = ", ".join(command for command in READ_ONLY if command not in revoked)
    lines.append(f"Read-only commands that run unasked: {read_only}")
    lines.append("Take one back with /permissions revoke NUMBER|PATTERN|all.")
    return "\n".join(lines)


async def sandbox(context: Context, text: str) -> Result:
    session = context.session
    if text:
        await change_setting(session, "sandbox", parse_switch(text, session.state.settings.sandbox))
    if warning := await session.preparation.sandbox_warning():
        return Result(warning)
    if session.state.settings.sandbox:
        report = "Sandbox: on. Commands and Python run unasked, with no network, and write only to the workspace."
    else:
        report = "Sandbox: off."
    if not text:
        return Result(report)
    if session.state.jobs:
        report += " Jobs that are running stay as they began."
    return Result(report, screen=FlashText())


async def tools(context: Context, text: str) -> str:
    session = context.session
    verb, *words = re.split(r"[\s,]+", text)
    names = {as_wire_name(word) for word in words}
    if unknown := [name for name in names if name not in TOOLS and not is_mcp(name)]:
        raise UsageError(f"There is no tool called {unknown[0]!r}. The tools are: {', '.join(TOOLS)}.")
    await started_servers(session)
    session.configurator.change(_with_tools(session.state.settings, verb, names))
    return _list_tools(session)


def _with_tools(settings: Settings, verb: str, names: set[str]) -> Settings:
    disabled = set(settings.disabled_tools)
    only = set(settings.only_tools)  # If it is empty, every tool that is not disabled can be used.
    if verb == "only" and names:
        disabled.clear()
        only = names
    elif verb == "enable" and names:
        disabled -= names
        if only:
            only |= names
    elif verb == "disable" and names:
        disabled |= names
    elif verb == "reset":
        disabled.clear()
        only.clear()
    elif verb:
        raise UsageError("Use /tools, /tools only|enable|disable NAME…, or /tools reset.")
    return replace(settings, disabled_tools=tuple(sorted(disabled)), only_tools=tuple(sorted(only)))


def _list_tools(session: Session) -> str:
    """List the tools that can be used, and those that the user has switched off."""
    usable = session.runtime.tools
    lines = []
    for name, tool in session.runtime.all_tools.items():
        if name in usable or not is_allowed(name, session.state.settings):
            state = "on" if name in usable else "off"
            first_sentence = tool.description.partition(". ")[0].rstrip(".")
            lines.append(f"{state:<3} {name:<16} {one_line(first_sentence)}")
    return "\n".join(lines)


async def whitelist(context: Context, text: str) -> str:
    session = context.session
    mounts = () if text == "reset" else await asyncio.to_thread(_mounts_with, session, split_words(text))
    await change_setting(session, "mounts", mounts)
    workspace = await session.runtime.resolve_workspace()
    lines = [f"{name}/  {path}" for name, path in workspace.mounts.items()]
    return "\n".join(lines) or "No mounts. Add one: /whitelist FOLDER"


def _mounts_with(session: Session, words: list[str]) -> tuple[tuple[str, str], ...]:
    """Return the session's own mounts with those that the words add."""
    workspace = session.runtime.workspace
    all_mounts = dict(workspace.mounts)
    own_mounts = dict(session.state.settings.mounts)
    for word in words:
        name, path = _parse_mount(word, workspace.root)
        if all_mounts.get(name, path) != path or os.path.lexists(workspace.root / name):
            raise UsageError(f"The name {name} is taken. Choose another: /whitelist NAME={path}")
        all_mounts[name] = path
        own_mounts[name] = str(path)
    return tuple(own_mounts.items())


def _parse_mount(word: str, root: Path) -> tuple[str, Path]:
    """Read NAME=FOLDER, or a FOLDER alone, which is then mounted under its own name."""
    name, equals, folder = word.partition("=")
    if not (equals and MOUNT_NAME.fullmatch(name)):
        name = ""
        folder = word
    path = Path(os.path.realpath(root / expand_user(folder)))
    if not path.is_dir():
        raise UsageError(f"{path} is not a folder.")
    folder_name = re.sub(r"[^A-Za-z0-9_-]", "_", path.name)[:_LONGEST_MOUNT_NAME]
    return name or folder_name or "root", path


async def blacklist(context: Context, text: str) -> str:
    session = context.session
    if text == "reset":
        await change_setting(session, "blocked", ())
    elif text:
        added = await asyncio.to_thread(_paths_to_block, session.runtime.workspace, split_words(text))
        await change_setting(session, "blocked", tuple(dict.fromkeys([*session.state.settings.blocked, *added])))
    lines = await asyncio.to_thread(_list_blocked, session)
    executor = session.state.settings.executor
    if lines and executor:
        lines.append(f"These are paths on this machine. The tools run on {executor}, where only your rules hold.")
    return "\n".join(lines) or "Nothing is blocked. Block a path: /blacklist PATH"


def _paths_to_block(workspace: Workspace, words: list[str]) -> list[str]:
    for word in words:
        if re.search(r"[*?]", word) and not os.path.lexists(workspace.locate(word)):
            raise UsageError(f"/blacklist takes paths, and {word} is a pattern. A rule can block by pattern: /rules.")
    return [as_stored(workspace.locate(word), workspace.root) for word in words]


def _list_blocked(session: Session) -> list[str]:
    return [
        f"Blocked: {path}" if os.path.lexists(path) else f"Blocked: {path} (nothing is there yet)"
        for path in session.runtime.workspace.blocked
    ]


_TOOL_CHOICES = {"reset": ""} | {f"{verb} {name}": "" for verb in ("disable", "enable", "only") for name in TOOLS}
COMMANDS = (
    Command(
        "permissions",
        permissions,
        "[allow|revoke …]",
        "List, add or revoke what is always allowed",
        callers=RemoteOnlyIf.matching(r"(?!allow\s+read:).*"),
        choices={"allow": "", "revoke": "", "revoke all": ""},
    ),
    Command(
        "sandbox",
        sandbox,
        "[on|off]",
        "Confine commands, so that they need not ask",
        callers=RemoteOnlyIf.matching("on"),
        choices=ON_OFF,
    ),
    Command("rules", rules, "", "List the rules that block calls", callers=ANYONE),
    Command("why", why, "[N]", "Say what decided the last N calls, and when", callers=ANYONE),
    Command(
        "tools",
        tools,
        "[only|enable|disable|reset …]",
        "List or narrow the tools",
        callers=ANYONE,
        aliases=("tool", "toolset"),
        choices=_TOOL_CHOICES,
    ),
    Command(
        "whitelist",
        whitelist,
        "[[NAME=]FOLDER…|reset]",
        "Let this session's file tools use other folders",
        callers=RemoteOnlyIf.matching(""),
    ),
    Command(
        "blacklist",
        blacklist,
        "[PATH…|reset]",
        "Keep this session's file tools and sandbox out of paths",
        callers=RemoteOnlyIf.matching("(?!reset$).*"),
    ),
)
