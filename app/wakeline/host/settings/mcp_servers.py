"""Adding, removing, switching and describing MCP servers, for the commands and the screen."""

import asyncio
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from wakeline.config.config import load_config
from wakeline.config.schema.server_entries import read_server
from wakeline.config.settings_files.writer import save_config
from wakeline.core.errors import UsageError
from wakeline.core.text import count, one_line, short_count, to_json
from wakeline.core.values import Json
from wakeline.host.session.session import Session
from wakeline.tools.mcp.server import Server, ServerState
from wakeline.tools.mcp.servers import Servers

ADD_USAGE = "add NAME URL [--header K=V]…, or add NAME stdio [--cwd FOLDER] [--env K=V]… -- COMMAND…"
_NAME = re.compile(r"[A-Za-z0-9][\w.-]{0,39}", re.ASCII)
_PAIR = re.compile(r"([\w.-]+)(?:=|: *)(.*)", re.DOTALL)  # NAME=VALUE, or NAME: VALUE
_CHARACTERS_PER_TOKEN = 4
_LAST_LOG_LINES = 5
_LONGEST_LOG_LINE = 300


@dataclass(slots=True, kw_only=True)
class NewServer:
    """The arguments of `mcp add`, not yet checked."""

    positionals: list[str] = field(default_factory=list)  # the name, and then a URL or "stdio"
    headers: list[str] = field(default_factory=list)
    variables: list[str] = field(default_factory=list)
    folder: str | None = None
    command: list[str] = field(default_factory=list)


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
    """Add the server that the words after `/mcp add` describe, and return its name."""
    return save_server(_parse_words(words))


def _parse_words(words: Sequence[str]) -> NewServer:
    dashes = words.index("--") if "--" in words else len(words)
    server = NewServer(command=list(words[dashes + 1 :]))
    remaining = iter(words[:dashes])
    for word in remaining:
        flag, equals, value = word.partition("=")
        if flag not in ("--header", "--env", "--cwd"):
            server.positionals.append(word)
            continue
        if not equals:
            value = next(remaining, "")
        match flag:
            case "--header":
                server.headers.append(value)
            case "--env":
                server.variables.append(value)
            case "--cwd":
                server.folder = value
    return server


def save_server(server: NewServer) -> str:
    """Check a new server, add it to the user's config, and return its name."""
    name, url = _name_and_url(server)
    if not _NAME.fullmatch(name) or name in ("all", "off"):
        raise UsageError(f"A server cannot be called {one_line(name)!r}. Use up to 40 letters, digits and dashes.")
    if name in load_config().servers:
        raise UsageError(f"There is already a server called {name}. Remove it first, or choose another name.")
    entry: Json
    if url:
        entry = {"url": url, "headers": _parse_pairs(server.headers)}
    else:
        program, *arguments = server.command
        entry = {"command": program, "args": arguments, "env": _parse_pairs(server.variables), "cwd": server.folder}
    entry = {key: value for key, value in entry.items() if value}
    problem = read_server(name, entry).problem
    if problem and "which is not set" not in problem:  # A variable that it names may be set later.
        raise UsageError(problem)
    save_config({"mcpServers": {name: entry}})
    return name


def _name_and_url(server: NewServer) -> tuple[str, str | None]:
    """Return the name, and the URL unless it is a command. Refuse arguments that fit neither form."""
    match server.positionals:
        case [] if server.command and not server.headers:
            return "", None
        case [name] | [name, "stdio" | ""]:
            if server.command and not server.headers:
                return name, None
        case [name, url]:
            if not server.command and not server.variables and server.folder is None:
                return name, url
    raise UsageError(f"Use mcp {ADD_USAGE}")


def _parse_pairs(texts: list[str]) -> dict[str, str]:
    pairs = {}
    for text in texts:
        pair = _PAIR.fullmatch(text)
        if not pair:
            raise UsageError("Give each header or variable as NAME=VALUE.")
        name, value = pair.groups()
        pairs[name] = value
    return pairs


def remove_server(name: str, in_workspace: bool) -> None:
    config = load_config()
    if name not in config.servers:
        if in_workspace:
            raise UsageError(f"{name} is in this workspace's own files, so remove it there, or disable it.")
        raise UsageError(f"No MCP server is called {name!r}.")
    still_disabled = [key for key in config.fields.mcp_disabled if key.partition("::")[0] != name]
    save_config({"mcpServers": {name: None}, "mcpDisabled": still_disabled or None})


async def switch(session: Session, server: Server, tool: str, *, on: bool) -> None:
    """Switch a server or one of its tools on or off, for every session from now on."""
    if tool and tool not in server.tools and (not on or server.state is ServerState.READY):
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
        is_disabled_in_own_entry = server.spec.disabled and config.servers.get(server.name) == server.spec
        if on and not tool and is_disabled_in_own_entry:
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
    if server.state is not ServerState.OFF:
        servers.restart(server)


def describe(session: Session, server: Server) -> ServerStatus:
    servers = session.runtime.services.servers
    listed = server.tools if server.state is ServerState.READY else {}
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
        logged = [line[-_LONGEST_LOG_LINE:] for line in status.log.splitlines() if line.strip()]
        lines += [status.problem, *logged[-_LAST_LOG_LINES:]]
    lines += [f"{name} is left out: {why}." for name, why in status.left_out.items()]
    return "\n  ".join(filter(None, lines))


def _summary(status: ServerStatus) -> str:
    parts = [status.state]
    if status.state == ServerState.READY:
        tools = count(len(status.tools), "tool")
        switched_on = sum(tool.on for tool in status.tools)
        parts.append(f"{switched_on} of {tools}" if switched_on < len(status.tools) else tools)
        parts.append(f"about {short_count(status.tokens)} tokens")
    if status.executor:
        parts.append("the executor")
    return ", ".join(parts)
