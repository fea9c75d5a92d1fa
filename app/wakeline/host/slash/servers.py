"""Commands about MCP servers, and running the tools on one."""

import asyncio
from collections.abc import Sequence
from dataclasses import replace

from wakeline.core.errors import UsageError, WakelineError
from wakeline.core.live import Progress
from wakeline.core.text import one_line
from wakeline.engine.runtime import Runtime
from wakeline.host.screens import ShowServers
from wakeline.host.session.session import Session
from wakeline.host.settings import mcp_servers as managing
from wakeline.host.slash.callers import RemoteOnlyIf
from wakeline.host.slash.command import Command, Context, Result, words_of
from wakeline.tools.mcp.executor_tools import EXECUTOR_EFFECTS
from wakeline.tools.mcp.server import Server

_USAGE = (
    f"Use /mcp {managing.ADD_USAGE}; list; sync [NAME]; remove, tools, log, login or logout NAME; "
    "or enable or disable NAME [TOOL]."
)


def _status(session: Session, servers: Sequence[Server]) -> str:
    lines = (managing.status_text(managing.describe(session, each)) for each in servers)
    advice = "\n/mcp shows how it goes." * any(each.state == "starting" for each in servers)
    return "\n".join(lines) + advice or f"There are no MCP servers. Use /mcp {managing.ADD_USAGE}"


async def mcp(context: Context, text: str) -> Result | str:
    session = context.session
    match words_of(text):
        case [] | ["list" | "ls" | "status"]:
            known = list((await managing.started_servers(session)).all.values())
            return Result(_status(session, known), screen=ShowServers() if known and not text else None)
        case ["add", *words]:
            _require_config(session)
            name = await asyncio.to_thread(managing.add_server, words)
            await session.preparation.reload(ask=not session.work.is_running)
            server = (await managing.started_servers(session)).find(name)
            return f"Added {name}.\n{_status(session, [server])}"
        case ["remove" | "rm" | "delete", name]:
            _require_config(session)
            if session.state.settings.executor == name:
                raise UsageError(f"{name} is the executor. Use /executor off first.")
            await asyncio.to_thread(managing.remove_server, name, name in session.checkout.config.servers)
            await session.preparation.reload(ask=not session.work.is_running)
            if session.runtime.services.servers.all:
                session.preparation.start_servers()
            return f"Removed {name}."
        case ["sync" | "restart", *names] if len(names) < 2:
            return await _sync(session, "".join(names))
        case ["enable" | "disable" as verb, name, *tool] if len(tool) < 2:
            server = (await managing.started_servers(session)).find(name)
            await managing.switch(session, server, "".join(tool), on=verb == "enable")
            return f"{' '.join([name, *tool])} is {'on' if verb == 'enable' else 'off'}."
        case ["tools" | "log" | "login" | "logout" as verb, name]:
            return await _about_one(context, verb, (await managing.started_servers(session)).find(name))
    raise UsageError(_USAGE)


def _require_config(session: Session) -> None:
    if session.shared.no_state:
        raise UsageError("With --no-state nothing is kept on disk, so servers cannot be added or removed.")


async def _sync(session: Session, name: str) -> str:
    running = set(session.runtime.services.servers.all.values())
    servers = await managing.started_servers(session)
    chosen = list(servers.all.values()) if name in ("", "all") else [servers.find(name)]
    for server in chosen:
        if server in running and server.state != "off":
            servers.restart(server)
    await managing.started_servers(session)
    return _status(session, chosen)


async def _about_one(context: Context, verb: str, server: Server) -> Result | str:
    session = context.session
    status = managing.describe(session, server)
    servers = session.runtime.services.servers
    if verb == "log":
        return status.log.strip() or f"{server.name} has logged nothing."
    if verb == "tools":
        rows = (
            f"{'on ' if tool.on else 'off'} {tool.name}  ~{tool.tokens} tokens  {one_line(tool.description, 80)}"
            for tool in status.tools
        )
        return "\n".join([managing.status_text(status), *rows])
    if not server.spec.url:
        raise UsageError(f"{server.name} is a program here, and only a server with an address has a sign-in.")
    if verb == "logout":
        await servers.sign_out(server)
        return f"Signed out of {server.name}."

    def show_address(address: str) -> None:
        session.runtime.show(Progress("Waiting for you to sign in"))
        session.audience.tell(f"To sign in to {server.name}, open this in a browser on this machine:\n{address}")

    async def sign_in(_: Runtime) -> str:
        servers.restart(server, show_address)
        try:
            await server.settled.wait()
        finally:
            if server.state == "starting":  # The user gave up.
                servers.restart(server)
        if server.state != "ready":
            raise WakelineError(f"Signing in to {server.name} failed. {server.problem}")
        said = _status(session, [server])
        if context.front_end.stays_open:  # A script prints the report when the work ends.
            session.audience.tell(said)
        return said

    await session.turns.start_side_job(sign_in, needs_model=False)
    return Result(started_side_job=True)


async def _use(session: Session, name: str) -> None:
    session.configurator.change(replace(session.state.settings, executor=name))
    if not session.shared.no_state:
        await asyncio.to_thread(session.checkout.project.permissions.set_executor, name)


async def executor(context: Context, text: str) -> str:
    session = context.session
    words = words_of(text)
    if words[:1] in (["use"], ["off"]) and (session.work.is_running or session.state.calls):
        raise UsageError("A call is under way or waiting, and was meant for where the tools are now. Finish it first.")
    match words:
        case ["off"] | ["use", "off" | "local"]:
            await _use(session, "")
        case ["use", name]:
            server = (await managing.started_servers(session)).find(name)
            await server.settled.wait()
            if server.state != "ready":
                raise UsageError(f"It cannot be the executor now. {_status(session, [server])}")
            if not server.replacement_tools:
                raise UsageError(f"{name} has none of our file and command tools. `wakeline mcp serve` has them all.")
            await _use(session, name)
        case ["list"]:
            able = [each for each in (await managing.started_servers(session)).all.values() if each.replacement_tools]
            return (
                "\n".join(f"{each.name}: {', '.join(each.replacement_tools)}" for each in able)
                or "No server has our tools."
            )
        case [] | ["status"]:
            pass
        case _:
            raise UsageError("Use /executor use NAME, list, status or off.")
    if not (name := session.state.settings.executor):
        return "The file and command tools run here."
    server = (await managing.started_servers(session)).find(name)
    lacking = [tool for tool in EXECUTOR_EFFECTS if tool not in server.replacement_tools and server.state == "ready"]
    said = f"The file and command tools run on {name} ({server.state}). A rewind cannot reach its files."
    said += " The sandbox here does not confine them." * session.state.settings.sandbox
    return said + f" It has no {', '.join(lacking)}." * bool(lacking)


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
