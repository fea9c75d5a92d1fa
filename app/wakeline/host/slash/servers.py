"""Commands about MCP servers, and running the tools on one."""

import asyncio
from collections.abc import Sequence
from dataclasses import replace

from wakeline.core.errors import UsageError, WakelineError
from wakeline.core.live import Progress
from wakeline.core.server_state import ServerState
from wakeline.core.text import one_line
from wakeline.engine.runtime import Runtime
from wakeline.host.screens import ShowServers
from wakeline.host.session.session import Session
from wakeline.host.settings import mcp_entries, mcp_servers, mcp_status
from wakeline.host.slash.arguments import (
    split_words,
)
from wakeline.host.slash.callers import RemoteOnlyIf
from wakeline.host.slash.command import Command, Context, Result
from wakeline.tools.mcp.executor_tools import EXECUTOR_EFFECTS
from wakeline.tools.mcp.server import Server

_USAGE = (
    f"Use /mcp {mcp_entries.ADD_USAGE}; list; sync [NAME]; remove, tools, log, login or logout NAME; "
    "or enable or disable NAME [TOOL]."
)
_LONGEST_DESCRIPTION = 80  # characters


def _status(session: Session, servers: Sequence[Server]) -> str:
    if not servers:
        return f"There are no MCP servers. Use /mcp {mcp_entries.ADD_USAGE}"
    lines = [mcp_status.status_text(mcp_status.describe(session, server)) for server in servers]
    if any(server.state == ServerState.STARTING for server in servers):
        lines.append("/mcp shows how it goes.")
    return "\n".join(lines)


async def _find(session: Session, name: str) -> Server:
    servers = await mcp_servers.started_servers(session)
    return servers.find(name)


async def _all_servers(session: Session) -> list[Server]:
    servers = await mcp_servers.started_servers(session)
    return list(servers.all.values())


async def mcp(context: Context, text: str) -> Result | str:
    session = context.session
    match split_words(text):
        case [] | ["list" | "ls" | "status"]:
            servers = await _all_servers(session)
            return Result(_status(session, servers), screen=ShowServers() if servers and not text else None)
        case ["add", *words]:
            return await _add(session, words)
        case ["remove" | "rm" | "delete", name]:
            return await _remove(session, name)
        case ["sync" | "restart"]:
            return await _sync(session, "all")
        case ["sync" | "restart", name]:
            return await _sync(session, name)
        case ["enable" | "disable" as verb, name]:
            return await _switch(session, name, None, on=verb == "enable")
        case ["enable" | "disable" as verb, name, tool]:
            return await _switch(session, name, tool, on=verb == "enable")
        case ["log", name]:
            server = await _find(session, name)
            return mcp_status.describe(session, server).log.strip() or f"{server.name} has logged nothing."
        case ["tools", name]:
            return _list_tools(session, await _find(session, name))
        case ["login", name]:
            return await _login(context, await _find_with_address(session, name))
        case ["logout", name]:
            server = await _find_with_address(session, name)
            await session.runtime.services.servers.sign_out(server)
            return f"Signed out of {server.name}."
    raise UsageError(_USAGE)


async def _add(session: Session, words: list[str]) -> str:
    _require_config(session)
    name = await asyncio.to_thread(mcp_entries.add_server, words)
    await session.preparation.reload(ask=not session.work.is_running)
    server = await _find(session, name)
    return f"Added {name}.\n{_status(session, [server])}"


async def _remove(session: Session, name: str) -> str:
    _require_config(session)
    if session.state.settings.executor == name:
        raise UsageError(f"{name} is the executor. Use /executor off first.")
    await asyncio.to_thread(mcp_entries.remove_server, name, name in session.checkout.config.servers)
    await session.preparation.reload(ask=not session.work.is_running)
    if session.runtime.services.servers.all:
        session.preparation.start_servers()
    return f"Removed {name}."


async def _switch(session: Session, name: str, tool: str | None, *, on: bool) -> str:
    await mcp_servers.switch(session, await _find(session, name), tool or "", on=on)
    subject = name if tool is None else f"{name} {tool}"
    return f"{subject} is {'on' if on else 'off'}."


def _require_config(session: Session) -> None:
    if session.shared.no_state:
        raise UsageError("With --no-state nothing is kept on disk, so servers cannot be added or removed.")


async def _sync(session: Session, name: str) -> str:
    running = set(session.runtime.services.servers.all.values())
    servers = await mcp_servers.started_servers(session)
    chosen = list(servers.all.values()) if name in ("", "all") else [servers.find(name)]
    for server in chosen:
        if server in running and server.state != ServerState.OFF:
            servers.restart(server)
    await mcp_servers.started_servers(session)
    return _status(session, chosen)


def _list_tools(session: Session, server: Server) -> str:
    status = mcp_status.describe(session, server)
    lines = [mcp_status.status_text(status)]
    for tool in status.tools:
        state = "on" if tool.on else "off"
        description = one_line(tool.description, _LONGEST_DESCRIPTION)
        lines.append(f"{state:<3} {tool.name}  ~{tool.tokens} tokens  {description}")
    return "\n".join(lines)


async def _find_with_address(session: Session, name: str) -> Server:
    server = await _find(session, name)
    if not server.spec.url:
        raise UsageError(f"{server.name} is a program here, and only a server with an address has a sign-in.")
    return server


async def _login(context: Context, server: Server) -> Result:
    session = context.session
    servers = session.runtime.services.servers

    def show_address(address: str) -> None:
        session.runtime.show(Progress("Waiting for you to sign in"))
        session.audience.tell(f"To sign in to {server.name}, open this in a browser on this machine:\n{address}")

    async def sign_in(_: Runtime) -> str:
        servers.restart(server, show_address)
        try:
            await server.settled.wait()
        finally:
            if server.state == ServerState.STARTING:  # The user gave up.
                servers.restart(server)
        if server.state != ServerState.READY:
            raise WakelineError(f"Signing in to {server.name} failed. {server.problem}")
        report = _status(session, [server])
        if context.front_end.stays_open:  # A script prints the report when the work ends.
            session.audience.tell(report)
        return report

    await session.turns.start_side_job(sign_in, needs_model=False)
    return Result(started_side_job=True)


async def _set_executor(session: Session, name: str) -> None:
    session.configurator.change(replace(session.state.settings, executor=name))
    if not session.shared.no_state:
        await asyncio.to_thread(session.checkout.project.permissions.set_executor, name)


async def executor(context: Context, text: str) -> str:
    session = context.session
    words = split_words(text)
    moves_the_tools = bool(words) and words[0] in ("use", "off")
    if moves_the_tools and (session.work.is_running or session.state.calls):
        raise UsageError("A call is under way or waiting, and was meant for where the tools are now. Finish it first.")
    match words:
        case ["off"] | ["use", "off" | "local"]:
            await _set_executor(session, "")
        case ["use", name]:
            await _require_fit_executor(session, name)
            await _set_executor(session, name)
        case ["list"]:
            servers = [server for server in await _all_servers(session) if server.replacement_tools]
            lines = [f"{server.name}: {', '.join(server.replacement_tools)}" for server in servers]
            return "\n".join(lines) or "No server has our tools."
        case [] | ["status"]:
            pass
        case _:
            raise UsageError("Use /executor use NAME, list, status or off.")
    return await _executor_status(session)


async def _require_fit_executor(session: Session, name: str) -> None:
    server = await _find(session, name)
    await server.settled.wait()
    if server.state != ServerState.READY:
        raise UsageError(f"It cannot be the executor now. {_status(session, [server])}")
    if not server.replacement_tools:
        raise UsageError(f"{name} has none of our file and command tools. `wakeline mcp serve` has them all.")


async def _executor_status(session: Session) -> str:
    name = session.state.settings.executor
    if not name:
        return "The file and command tools run here."
    server = await _find(session, name)
    report = f"The file and command tools run on {name} ({server.state}). A rewind cannot reach its files."
    if session.state.settings.sandbox:
        report += " The sandbox here does not confine them."
    missing = [tool for tool in EXECUTOR_EFFECTS if tool not in server.replacement_tools]
    if missing and server.state == ServerState.READY:
        report += f" It has no {', '.join(missing)}."
    return report


async def _mcp_choices(session: Session) -> dict[str, str]:
    verbs = "sync", "tools", "log", "enable", "disable", "login", "logout", "remove"
    return {f"{verb} {name}": "" for name in session.checkout.config.servers for verb in verbs}


async def _executors(session: Session) -> dict[str, str]:
    return {
        f"use {name}": "" for name, server in session.runtime.services.servers.all.items() if server.replacement_tools
    }


COMMANDS = (
    Command(
        "mcp",
        mcp,
        "[add|list|sync|remove …]",
        "MCP servers: their state, tools and logs",
        callers=RemoteOnlyIf.matching("|list|(sync|tools|log|enable|disable)( .*)?"),
        choices={"add": "", "list": "", "sync": ""},
        suggest=_mcp_choices,
    ),
    Command(
        "executor",
        executor,
        "[use NAME|list|status|off]",
        "Run the file and command tools on an MCP server",
        callers=RemoteOnlyIf.matching("|status|list"),
        aliases=("target",),
        choices=dict.fromkeys(("list", "status", "off"), ""),
        suggest=_executors,
    ),
)
