"""MCP servers' tools in a turn: waiting for them, fitting them in a request, and doing without one that is refused."""

import re
from collections import Counter
from typing import NamedTuple

from wakeline.core.errors import WakelineError
from wakeline.core.live import Progress
from wakeline.core.server_state import ServerState
from wakeline.core.text import count, some_of, to_json
from wakeline.core.values import Json, Profile
from wakeline.engine.runtime import Runtime
from wakeline.tools.mcp.server_tool import ForeignTool
from wakeline.tools.registry import TOOLS

_MOST_TOOLS = 128  # OpenAI takes no more.
_BRIEF_WAIT_S = 2
_TOOL_POSITION = re.compile(r"(?:tools|function_declarations)(?:\[|\.)(\d{1,4})")


class FittedTools(NamedTuple):
    """The tools that a request has room for."""

    names: tuple[str, ...]
    mcp_schemas: tuple[Json, ...]
    warning: str  # This is empty unless a tool is left out.


async def wait_for_servers(runtime: Runtime, *, first: bool) -> None:
    """Wait for the servers whose tools the next request may offer. Raise WakelineError if the executor is unusable."""
    servers = runtime.services.servers
    awaited = [server for server in servers.all.values() if not server.settled.is_set()]
    if not first:
        awaited = [server for server in awaited if server.state is ServerState.READY]
    if starting := [server.name for server in awaited if server.state is ServerState.STARTING]:
        runtime.show(Progress(f"Waiting for {some_of(starting)}"))
    await servers.settle(awaited, None if servers.waits_for_start else _BRIEF_WAIT_S)
    await _wait_for_executor(runtime)


async def wait_for_tool(runtime: Runtime, name: str) -> None:
    """Wait for the tool's server. An earlier process may have left the call open, and this one only just started it."""
    if name.startswith("mcp__") and name not in runtime.tools:
        await runtime.services.servers.settle(runtime.services.servers.all.values())
    await _wait_for_executor(runtime)


async def _wait_for_executor(runtime: Runtime) -> None:
    name = runtime.journal.state.settings.executor
    if not name:
        return
    server = runtime.services.servers.all.get(name)
    if server and not server.settled.is_set():
        runtime.show(Progress(f"Waiting for {name}"))
        await server.settled.wait()
    if not server:
        problem = "No MCP server has that name."
    elif server.state is not ServerState.READY:
        problem = server.problem or "It is switched off."
    else:
        return
    raise WakelineError(f"The executor {name} cannot be used. {problem} Mend that and /resume, or use /executor off.")


def fit_tools(runtime: Runtime, profile: Profile, names: tuple[str, ...], *, brief: bool) -> FittedTools:
    """Choose which of the named tools a request has room for. Only those of MCP servers are ever left out."""
    tools = runtime.tools
    room_characters = profile.window * 4 // 3  # This is a third of the window, at four characters a token.
    most_schemas = _MOST_TOOLS - sum(name in TOOLS for name in names)
    mcp_names = [name for name in names if isinstance(tools[name], ForeignTool)]
    tool_counts = Counter(_server_of(name) for name in mcp_names)

    schemas: list[Json] = []
    left_out: list[str] = []
    # Small servers come first, so that a large one cannot crowd them out.
    for name in sorted(mcp_names, key=lambda name: tool_counts[_server_of(name)]):
        schema = tools[name].schema(brief=brief)
        size = len(to_json(schema))
        if size <= room_characters and len(schemas) < most_schemas:
            schemas.append(schema)
            room_characters -= size
        else:
            left_out.append(name)

    warning = ""
    if left_out:
        warning = (
            f"There is no room in the request for {count(len(left_out), 'MCP tool')}: {some_of(left_out, 4)}. "
            "Switch others off with /mcp."
        )
    return FittedTools(tuple(name for name in names if name not in left_out), tuple(schemas), warning)


def _server_of(tool: str) -> str:
    """Return SERVER for mcp__SERVER__TOOL. A name of any other form is returned as it is."""
    parts = tool.split("__")
    return parts[1] if len(parts) > 1 else tool


def refused_tools(message: str, offered: tuple[str, ...]) -> list[str]:
    """Return the MCP tools that a provider's refusal points to, by name or by their position in the request."""
    refused = [name for name in offered if re.search(rf"(?<![\w-]){name}(?![\w-])", message)]
    positions = [int(digits) for digits in _TOOL_POSITION.findall(message)]
    if not refused and positions and positions[-1] < len(offered):
        refused = [offered[positions[-1]]]
    return [name for name in refused if name.startswith("mcp__")]
