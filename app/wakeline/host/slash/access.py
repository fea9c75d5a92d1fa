"""Commands about what the agent may do."""

import asyncio
import os
import re
from dataclasses import replace
from pathlib import Path

from wakeline.config.environment import expand_user
from wakeline.config.workspace.workspace import MOUNT_NAME
from wakeline.core.errors import UsageError
from wakeline.core.text import one_line
from wakeline.core.tool_names import as_wire_name, is_mcp
from wakeline.engine.runtime import is_allowed
from wakeline.engine.session.workspace import as_stored
from wakeline.host.display import rule_text
from wakeline.host.screens import FlashText
from wakeline.host.settings.mcp_servers import started_servers
from wakeline.host.slash.callers import ANYONE, RemoteOnlyIf
from wakeline.host.slash.command import ON_OFF, Command, Context, Result, number, switch, words_of
from wakeline.host.slash.settings import change
from wakeline.policy.grants import parse_grant
from wakeline.policy.shell.read_only import READ_ONLY
from wakeline.tools.registry import TOOLS


async def rules(context: Context, _: str) -> str:
    return rule_text.list_rules(await asyncio.to_thread(context.session.checkout.rules))


async def why(context: Context, text: str) -> str:
    return (
        "\n".join(rule_text.decisions(context.session.journal.records)[-number(text, 3) :])
        or "No call has been decided yet."
    )


async def permissions(context: Context, text: str) -> str:
    session = context.session
    verb, _, subject = text.partition(" ")
    subject, saved = subject.strip(), session.checkout.project.permissions
    await asyncio.to_thread(saved.reload)
    if verb == "allow" and subject in saved.revoked:
        await asyncio.to_thread(saved.set_revoked, subject, revoked=False)
    elif verb == "allow" and subject:
        await session.configurator.grant(replace(parse_grant(subject, TOOLS), scope="session"))
    elif verb == "revoke" and subject:
        numbered = enumerate(session.runtime.grants, 1)
        chosen = [
            grant for at, grant in numbered if subject in ("all", str(at), grant.pattern, f"host:{grant.pattern}")
        ]
        for grant in chosen:
            await session.configurator.revoke(grant)
        session.runtime.controls.all_approved &= subject != "all"
        if subject in READ_ONLY:
            await asyncio.to_thread(saved.set_revoked, subject, revoked=True)
        elif not chosen and subject != "all":
            raise UsageError(f"There is no grant or read-only command {subject!r}. /permissions lists them.")
    elif text:
        raise UsageError("Use /permissions, /permissions allow PATTERN, or /permissions revoke NUMBER|PATTERN|all.")
    lines = [f"{at}. {grant}" for at, grant in enumerate(session.runtime.grants, 1)] or ["No grants."]
    lines += [
        'Everything is approved until /clear, because you answered "all".'
    ] * session.runtime.controls.all_approved
    lines.append("Read-only commands that run unasked: " + ", ".join(x for x in READ_ONLY if x not in saved.revoked))
    return "\n".join([*lines, "Take one back with /permissions revoke NUMBER|PATTERN|all."])


async def sandbox(context: Context, text: str) -> Result:
    session = context.session
    if text:
        await change(session, "sandbox", switch(text, session.state.settings.sandbox))
    if warning := await session.preparation.sandbox_warning():
        return Result(warning)
    on = "on. Commands and Python run unasked, with no network, and write only to the workspace."
    older = " Jobs that are running stay as they began." * bool(text and session.state.jobs)
    return Result(
        f"Sandbox: {on if session.state.settings.sandbox else 'off.'}{older}", screen=FlashText() if text else None
    )


async def tools(context: Context, text: str) -> str:
    session = context.session
    verb, *given = re.split(r"[\s,]+", text)
    names = set(map(as_wire_name, given))
    if unknown := [name for name in names if name not in TOOLS and not is_mcp(name)]:
        raise UsageError(f"There is no tool called {unknown[0]!r}. The tools are: {', '.join(TOOLS)}.")
    await started_servers(session)
    settings = session.state.settings
    off, only = set(settings.disabled_tools), set(settings.only_tools)
    changes = {"only": (set(), names), "enable": (off - names, only and only | names), "disable": (off | names, only)}
    if verb in changes and names:
        off, only = changes[verb]
    elif verb == "reset":
        off, only = set(), set()
    elif verb:
        raise UsageError("Use /tools, /tools only|enable|disable NAME…, or /tools reset.")
    session.configurator.change(replace(settings, disabled_tools=tuple(sorted(off)), only_tools=tuple(sorted(only))))
    usable, settings = session.runtime.tools, session.state.settings
    return "\n".join(
        f"{'on ' if name in usable else 'off'} {name:<16} {one_line(tool.description.partition('. ')[0].rstrip('.'))}"
        for name, tool in session.runtime.all_tools.items()
        if name in usable or not is_allowed(name, settings)
    )


async def whitelist(context: Context, text: str) -> str:
    session = context.session
    workspace = session.runtime.workspace
    mounts, added = dict(workspace.mounts), dict(session.state.settings.mounts)
    for word in [] if text == "reset" else words_of(text):
        name, equals, folder = word.partition("=")
        named = bool(equals and MOUNT_NAME.fullmatch(name))
        path = Path(os.path.realpath(workspace.root / expand_user(folder if named else word)))
        if not path.is_dir():
            raise UsageError(f"{path} is not a folder.")
        name = name if named else re.sub(r"[^A-Za-z0-9_-]", "_", path.name)[:32] or "root"
        if mounts.get(name, path) != path or os.path.lexists(workspace.root / name):
            raise UsageError(f"The name {name} is taken. Choose another: /whitelist NAME={path}")
        mounts[name], added[name] = path, str(path)
    await change(session, "mounts", () if text == "reset" else tuple(added.items()))
    lines = [f"{name}/  {path}" for name, path in session.runtime.workspace.mounts.items()]
    return "\n".join(lines) or "No mounts. Add one: /whitelist FOLDER"


async def blacklist(context: Context, text: str) -> str:
    session = context.session
    workspace = session.runtime.workspace
    if text == "reset":
        await change(session, "blocked", ())
    elif text:
        for word in words_of(text):
            if re.search(r"[*?]", word) and not os.path.lexists(workspace.locate(word)):
                raise UsageError(
                    f"/blacklist takes paths, and {word} is a pattern. A rule can block by pattern: /rules."
                )
        added = [as_stored(workspace.locate(word), workspace.root) for word in words_of(text)]
        await change(session, "blocked", tuple(dict.fromkeys([*session.state.settings.blocked, *added])))
    lines = [
        f"Blocked: {path}" if os.path.lexists(path) else f"Blocked: {path} (nothing is there yet)"
        for path in session.runtime.workspace.blocked
    ]
    if lines and (executor := session.state.settings.executor):
        lines.append(f"These are paths on this machine. The tools run on {executor}, where only your rules hold.")
    return "\n".join(lines) or "Nothing is blocked. Block a path: /blacklist PATH"


_TOOL_CHOICES = {"reset": ""} | {f"{verb} {name}": "" for verb in ("disable", "enable", "only") for name in TOOLS}
COMMANDS = (
    Command(
        "permissions",
        permissions,
        "[allow|revoke …]",
        "List, add or revoke what is always allowed",
        callers=ANYONE,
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
