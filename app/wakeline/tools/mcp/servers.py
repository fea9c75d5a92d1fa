"""A session's MCP servers. Each starts in the background, and whatever goes wrong with it costs only its own tools."""

import asyncio
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

from wakeline.config.child_environment import ChildEnvironment
from wakeline.config.config import Config
from wakeline.core.errors import ToolError, UsageError
from wakeline.core.tool_names import wire_name
from wakeline.core.values import Json
from wakeline.tools.mcp.executor_tools import PREVIEW, stand_ins
from wakeline.tools.mcp.server import Server, State
from wakeline.tools.mcp.server_tool import foreign_tool
from wakeline.tools.tool import Tool


class Servers:
    def __init__(self, root: Path) -> None:
        self.all: dict[str, Server] = {}
        self.on_change: Callable[[str], None] = lambda _: None  # given a warning for the user, or ""
        self.patient = True  # whether a turn waits for those that are still starting, or only a moment
        self.switches: dict[str, bool] = {}  # by SERVER or SERVER::TOOL, ahead of config
        self._root = root
        self._config = Config()
        self._ending: set[asyncio.Task[None]] = set()

    def is_on(self, server: Server, tool: str = "") -> bool:
        key = f"{server.name}::{tool}" if tool else server.name
        usual = key not in self._config.fields.mcp_disabled and (bool(tool) or not server.spec.disabled)
        return self.switches.get(key, usual)

    def follow(self, config: Config) -> None:
        """Start and stop whatever is needed to match it. One that has worked and then failed is started again."""
        self._config = config
        for name, server in list(self.all.items()):
            if config.servers.get(name) != server.spec:
                self._stop(self.all.pop(name))
        self.all = {name: self.all.get(name) or Server(spec) for name, spec in config.servers.items()}
        for server in self.all.values():
            if not self.is_on(server):
                self._stop(server)
            elif server.state == "off" or (server.state == "failed" and server.has_worked):
                self.restart(server)

    def find(self, name: str) -> Server:
        if name not in self.all:
            known = f"There is {', '.join(self.all)}." if self.all else "Add one with /mcp add."
            raise UsageError(f"No MCP server is called {name!r}. {known}")
        return self.all[name]

    def restart(self, server: Server, show_address: Callable[[str], None] | None = None) -> None:
        """With `show_address` the user is there to sign in."""
        earlier = server.task
        self._stop(server)
        server.has_worked, server.log, server.reconnect = False, "", partial(self.restart, server)
        self._set(server, "starting")
        server.task = asyncio.create_task(self._run(server, earlier, show_address))

    async def settle(self, servers: Iterable[Server], most_s: float | None = None) -> None:
        """Until each has started or failed, and has told of any new tools."""
        with suppress(TimeoutError):
            async with asyncio.timeout(most_s):
                for server in list(servers):
                    await server.settled.wait()

    def tools(self, executor: str = "") -> dict[str, Tool[Any]]:
        """Those that can be called now. An executor's stand-ins have our names, and no others."""
        found: dict[str, Tool[Any]] = {}
        for server in (each for each in self.all.values() if each.state == "ready"):
            swapped = server.standing_in if server.name == executor else {}
            usable = (server.tools | swapped).items()
            found |= {x.name: x for name, x in usable if self.is_on(server, name) and name not in server.left_out}
        return found

    def why_missing(self, tool_name: str) -> str:
        """For a call of a tool whose server cannot be used now."""
        down = (x for x in self.all.values() if x.state != "ready" and tool_name.startswith(f"mcp__{x.name}__"))
        return "".join(f"Its server {x.name} is not running. {x.problem}".strip() for x in down)

    def leave_out(self, tool_name: str, why: str) -> None:
        for server in self.all.values():
            for name in (name for name, tool in server.tools.items() if tool.name == tool_name):
                server.left_out[name] = why
                self.on_change(_left_out(server, name))

    async def sign_out(self, server: Server) -> None:
        oauth = await asyncio.to_thread(import_module, "wakeline.tools.mcp.oauth")
        await oauth.auth_for(server.spec).delete_tokens()
        if server.state != "off":
            self.restart(server)

    async def close(self) -> None:
        self.on_change = lambda _: None
        for server in self.all.values():
            self._stop(server)
        await asyncio.gather(*self._ending, return_exceptions=True)

    def _stop(self, server: Server) -> None:
        if task := server.task:
            server.task = None
            task.cancel()
            self._ending.add(task)
            task.add_done_callback(self._ending.discard)
        self._set(server, "off")

    def _set(self, server: Server, state: State, problem: str = "") -> None:
        (server.settled.clear if state == "starting" else server.settled.set)()
        if (server.state, server.problem) != (state, problem):
            server.state, server.problem = state, problem
            said = f"The MCP server {server.name} {'has failed' if state == 'failed' else state}. {problem}"
            self.on_change(f"{said}\n{server.last_words()}".rstrip() if problem else "")

    async def _run(
        self, server: Server, earlier: "asyncio.Task[None] | None", show_address: Callable[[str], None] | None
    ) -> None:
        def on_listing(listing: list[Json]) -> None:
            if server.task is own:
                self._take(server, listing)

        own = asyncio.current_task()
        if server.spec.problem:
            self._set(server, "failed", server.spec.problem)
            return
        if earlier:  # It may hold a port or a lock.
            await asyncio.wait([earlier])
        for module in ("connection", "oauth"):
            await asyncio.to_thread(import_module, f"wakeline.tools.mcp.{module}")
        from wakeline.tools.mcp import oauth
        from wakeline.tools.mcp.connection import Connection

        try:
            auth = None
            if server.spec.url and oauth.takes_oauth(server.spec):
                auth = oauth.auth_for(server.spec, show_address)
            variables = ChildEnvironment.of(self._config).for_server()
            server.connection = connection = Connection(server, self._root, variables, auth)
            connection.patience_s += oauth.SIGN_IN_S * bool(show_address)
            await connection.hold(on_listing)
        except Exception as error:  # Whatever it is, nobody must be left waiting for this server.
            if server.task is own:
                self._set(server, "needs sign-in" if getattr(error, "sign_in", False) else "failed", str(error))

    def _take(self, server: Server, listing: list[Json]) -> None:
        if listing != server.listing or not server.tools:
            server.listing, server.tools, server.left_out = listing, {}, {}
            for listed in (each for each in listing if each["name"] != PREVIEW):
                try:
                    server.tools[listed["name"]] = foreign_tool(server, listed, wire_name(server.name, listed["name"]))
                except (ToolError, RecursionError) as error:
                    server.left_out[listed["name"]] = (
                        str(error) if isinstance(error, ToolError) else "its schema is too deep"
                    )
                    self.on_change(_left_out(server, listed["name"]))
            server.standing_in = stand_ins(server)
        server.has_worked = True
        self._set(server, "ready")
        self.on_change("")


def _left_out(server: Server, name: str) -> str:
    return f"The tool {name} of {server.name} is left out: {server.left_out[name]}."
