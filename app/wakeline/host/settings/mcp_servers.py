"""Adding, removing, switching and describing MCP servers, for the commands and the screen."""

import asyncio
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from wakeline.config.config import load_config
from wakeline.config.schema.server_entries import read_server
from wakeline.config.settings_files.writer import save_config
from wakeline.core.errors import UsageError
from wakeline.core.text import count, one_line, short_count, to_json
from wakeline.core.values import Json
from wakeline.host.session.session import Session
from wakeline.tools.mcp.server import Server
from wakeline.tools.mcp.servers import Servers

ADD_USAGE = "add NAME URL [--header K=V]…, or add NAME stdio [--cwd FOLDER] [--env K=V]… -- COMMAND…"
_NAME = re.compile(r"[A-Za-z0-9][\w.-]{0,39}", re.ASCII)
_CHARACTERS_PER_TOKEN = 4
_LAST_LOG_LINES = 5


@dataclass(frozen=True, slots=True, kw_only=True)
class ServerTool:
    name: str
    called: str  # The name by which the model calls it.
    description: str
    tokens: int  # This is guessed from the length of its schema, which goes with every request.
    on: bool


@dataclass(frozen=True, slots=True, kw_only=True)
class ServerStatus:
    """All that is known of a server. `wakeline mcp list --json` prints these fields."""

    name: str
    state: str
    target: str
    problem: str | None
    executor: bool
    tokens: int
    tools: tuple[ServerTool, ...]
    left_out: Mapping[str, str]  # The tools that cannot be used, each with the reason.
    log: str


async def started_servers(session: Session) -> Servers:
    """Return the servers as config has them now. A script waits here until they have started."""
    if not session.work.is_running:
        await session.preparation.reload()
    session.preparation.start_servers()
    servers = session.runtime.services.servers
    await servers.settle(servers.all.values(), None if servers.waits_for_start else 0)
    return servers


def add_server(words: Sequence[str]) -> str:
    """To the user's config. `words` follow "add". Gives the name."""
    ours, command = (words[: words.index("--")], list(words[words.index("--") + 1 :])) if "--" in words else (words, [])
    options: dict[str, list[str]] = {"--header": [], "--env": [], "--cwd": []}
    plain, rest = [], iter(ours)
    for word in rest:
        flag, equals, value = word.partition("=")
        if flag in options:
            options[flag].append(value if equals else next(rest, ""))
        else:
            plain.append(word)
    name, target = [*plain, "", ""][:2]
    is_url = target not in ("", "stdio")
    misplaced = options["--env"] or options["--cwd"] if is_url else options["--header"]
    if len(plain) > 2 or is_url == bool(command) or misplaced:
        raise UsageError(f"Use mcp {ADD_USAGE}")
    if not _NAME.fullmatch(name) or name in ("all", "off"):
        raise UsageError(f"A server cannot be called {one_line(name)!r}. Use up to 40 letters, digits and dashes.")
    if name in load_config().servers:
        raise UsageError(f"There is already a server called {name}. Remove it first, or choose another name.")
    entry: Json = (
        {"url": target, "headers": _pairs(options["--header"])}
        if is_url
        else {"command": command[0], "args": command[1:]}
    )
    entry |= {"env": _pairs(options["--env"]), "cwd": "".join(options["--cwd"][-1:])}
    entry = {field: value for field, value in entry.items() if value}
    if (problem := read_server(name, entry).problem) and "which is not set" not in problem:
        raise UsageError(problem)
    save_config({"mcpServers": {name: entry}})
    return name


def _pairs(texts: list[str]) -> dict[str, str]:
    pairs = [re.fullmatch(r"([\w.-]+)(?:=|: *)(.*)", text, re.DOTALL) for text in texts]
    if not all(pairs):
        raise UsageError("Give each header or variable as NAME=VALUE.")
    return {pair[1]: pair[2] for pair in pairs if pair}


def remove_server(name: str, in_workspace: bool) -> None:
    config = load_config()
    if name not in config.servers:
        where = "is in this workspace's own files, so remove it there, or disable it"
        raise UsageError(f"{name} {where}." if in_workspace else f"No MCP server is called {name!r}.")
    off = [key for key in config.fields.mcp_disabled if key.partition("::")[0] != name]
    save_config({"mcpServers": {name: None}, "mcpDisabled": off or None})


async def switch(session: Session, server: Server, tool: str, *, on: bool) -> None:
    """Switch a server or one of its tools on or off, for every session from now on."""
    if tool and tool not in server.tools and (not on or server.state == "ready"):
        raise UsageError(f"{server.name} has no tool called {tool!r}. /mcp tools {server.name} lists them.")
    key = f"{server.name}::{tool}" if tool else server.name
    session.runtime.services.servers.switches[key] = on
    session.preparation.start_servers()
    async with session.shared.editing_config:
        config = await asyncio.to_thread(load_config)
        disabled = [other for other in config.fields.mcp_disabled if other != key]
        if not on:
            disabled.append(key)
        changes: Json = {"mcpDisabled": disabled or None}
        if on and not tool and server.spec.disabled and config.servers.get(server.name) == server.spec:
            changes["mcpServers"] = {server.name: {"disabled": None, "enabled": None}}
        await session.shared.save_choice(changes, about=session.id)


async def toggle(session: Session, name: str, tool: str) -> None:
    servers = session.runtime.services.servers
    server = servers.find(name)
    await switch(session, server, tool, on=not servers.is_on(server, tool))


def restart(session: Session, name: str) -> None:
    """Start a server afresh, unless it is switched off."""
    servers = session.runtime.services.servers
    server = servers.find(name)
    if server.state != "off":
        servers.restart(server)


def describe(session: Session, server: Server) -> ServerStatus:
    servers = session.runtime.services.servers
    listed = server.tools if server.state == "ready" else {}
    tools = tuple(
        ServerTool(
            name=name,
            called=tool.name,
            description=tool.description,
            tokens=len(to_json(tool.schema())) // _CHARACTERS_PER_TOKEN,
            on=servers.is_on(server, name) and name not in server.left_out,
        )
        for name, tool in listed.items()
    )
    status = ServerStatus(
        name=server.name,
        state=server.state,
        target=server.spec.shown,
        problem=server.problem or None,
        executor=session.state.settings.executor == server.name,
        tokens=sum(tool.tokens for tool in tools if tool.on),
        tools=tools,
        left_out=dict(server.left_out),
        log=server.log,
    )
    return session.journal.secrets.mask_all(status)


def status_text(status: ServerStatus) -> str:
    lines = [f"{status.name}: {_summary(status)}", one_line(status.target, 200)]
    if status.problem:
        logged = [line[-300:] for line in status.log.splitlines() if line.strip()]
        lines += [status.problem, *logged[-_LAST_LOG_LINES:]]
    lines += [f"{name} is left out: {why}." for name, why in status.left_out.items()]
    return "\n  ".join(filter(None, lines))


def _summary(status: ServerStatus) -> str:
    parts = [status.state]
    if status.state == "ready":
        tools = count(len(status.tools), "tool")
        switched_on = sum(tool.on for tool in status.tools)
        parts.append(f"{switched_on} of {tools}" if switched_on < len(status.tools) else tools)
        parts.append(f"about {short_count(status.tokens)} tokens")
    if status.executor:
        parts.append("the executor")
    return ", ".join(parts)
