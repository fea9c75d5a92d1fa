"""MCP servers' tools in a turn: waiting for them, fitting them in a request, and doing without one that is refused."""

import re
from collections import Counter

from wakeline.core.errors import WakelineError
from wakeline.core.live import Progress
from wakeline.core.text import count, some_of, to_json
from wakeline.core.values import Json, Profile
from wakeline.engine.runtime import Runtime
from wakeline.tools.mcp.server import ServerState
from wakeline.tools.mcp.server_tool import ForeignTool
from wakeline.tools.registry import TOOLS

MOST_TOOLS = 128  # the most that OpenAI takes
_BRIEF_WAIT_S = 2
_NUMBERED = re.compile(r"(?:tools|function_declarations)(?:\[|\.)(\d{1,4})")


async def wait_for_servers(runtime: Runtime, *, first: bool) -> None:
    """Before a request. Raises WakelineError if the executor cannot be used."""
    servers = runtime.services.servers
    waited = [x for x in servers.all.values() if not x.settled.is_set() and (first or x.state is ServerState.READY)]
    if starting := [each.name for each in waited if each.state is ServerState.STARTING]:
        runtime.show(Progress(f"Waiting for {some_of(starting)}"))
    await servers.settle(waited, None if servers.waits_for_start else _BRIEF_WAIT_S)
    await _wait_for_executor(runtime)


async def wait_for_tool(runtime: Runtime, name: str) -> None:
    """A call that was left open by an earlier process may be for a server that this one has only just started."""
    if name.startswith("mcp__") and name not in runtime.tools:
        await runtime.services.servers.settle(runtime.services.servers.all.values())
    await _wait_for_executor(runtime)


async def _wait_for_executor(runtime: Runtime) -> None:
    if not (name := runtime.journal.state.settings.executor):
        return
    if (server := runtime.services.servers.all.get(name)) and not server.settled.is_set():
        runtime.show(Progress(f"Waiting for {name}"))
        await server.settled.wait()
    if not server or server.state is not ServerState.READY:
        why = "No MCP server has that name." if not server else server.problem or "It is switched off."
        raise WakelineError(f"The executor {name} cannot be used. {why} Mend that and /resume, or use /executor off.")


def fitted(
    runtime: Runtime, profile: Profile, names: tuple[str, ...], *, brief: bool
) -> tuple[tuple[str, ...], tuple[Json, ...], str]:
    """Those that there is room for, the schemas of the servers' among them, and a warning if any is left out."""
    tools = runtime.tools
    schemas: list[Json] = []
    left_out: list[str] = []
    room, places = profile.window * 4 // 3, MOST_TOOLS - sum(name in TOOLS for name in names)  # a third of the window
    foreign = [name for name in names if isinstance(tools[name], ForeignTool)]
    sizes = Counter(name.split("__")[:2][-1] for name in foreign)
    # Small servers first, so that a large one cannot crowd them out.
    for name in sorted(foreign, key=lambda name: sizes[name.split("__")[:2][-1]]):
        schema = tools[name].schema(brief=brief)
        if (size := len(to_json(schema))) <= room and len(schemas) < places:
            schemas, room = [*schemas, schema], room - size
        else:
            left_out.append(name)
    warning = (
        f"There is no room in the request for {count(len(left_out), 'MCP tool')}: {some_of(left_out, 4)}. "
        "Switch others off with /mcp."
    )
    return tuple(name for name in names if name not in left_out), tuple(schemas), warning * bool(left_out)


def refused_tools(message: str, offered: tuple[str, ...]) -> list[str]:
    """The servers' tools that a provider's refusal points to, by name or by their place in the request."""
    named = [name for name in offered if re.search(rf"(?<![\w-]){name}(?![\w-])", message)]
    numbered = [offered[int(number)] for number in _NUMBERED.findall(message)[-1:] if int(number) < len(offered)]
    return [name for name in named or numbered if name.startswith("mcp__")]
