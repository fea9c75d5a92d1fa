"""How an MCP server and its tools stand, for the commands and the screen."""

from collections.abc import Mapping
from dataclasses import dataclass

from wakeline.core.server_state import ServerState
from wakeline.core.text import count, one_line, short_count, to_json
from wakeline.host.session.session import Session
from wakeline.tools.mcp.server import Server

_CHARACTERS_PER_TOKEN = 4
_LAST_LOG_LINES = 5
_LONGEST_LOG_LINE = 300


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
    state: ServerState
    target: str
    problem: str | None
    executor: bool
    tokens: int
    tools: tuple[ServerTool, ...]
    left_out: Mapping[str, str]  # The tools that cannot be used, each with the reason.
    log: str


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
    parts: list[str] = [status.state]
    if status.state == ServerState.READY:
        tools = count(len(status.tools), "tool")
        switched_on = sum(tool.on for tool in status.tools)
        parts.append(f"{switched_on} of {tools}" if switched_on < len(status.tools) else tools)
        parts.append(f"about {short_count(status.tokens)} tokens")
    if status.executor:
        parts.append("the executor")
    return ", ".join(parts)
