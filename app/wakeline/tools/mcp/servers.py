"""A session's MCP servers. Each starts in the background, and whatever goes wrong with it costs only its own tools."""

import asyncio
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

from wakeline.config.config import Config
from wakeline.config.secrets.child_environment import ChildEnvironment
from wakeline.core.errors import ToolError, UsageError
from wakeline.core.server_state import ServerState
from wakeline.core.tool_names import wire_name
from wakeline.core.values import Json
from wakeline.tools.mcp.executor_tools import ENDED_JOBS_TOOL, PREVIEW_TOOL, tools_on_executor
from wakeline.tools.mcp.server import Server, SignInNeededError
from wakeline.tools.mcp.server_tool import foreign_tool
from wakeline.tools.tool import Tool

AddressHandler = Callable[[str], None]  # shows the user the address at which to sign in


class Servers:
    def __init__(self, root: Path) -> None:
        self.all: dict[str, Server] = {}
        self.on_change: Callable[[str], None] = lambda _: None  # It is given a warning for the user, or "".
        self.waits_for_start = True  # whether a turn waits for the servers that are still starting, or only a moment
        self.switches: dict[str, bool] = {}  # These are by SERVER or SERVER::TOOL, and overrule config.
        self._root = root
        self._config = Config()
        self._closing: set[asyncio.Task[None]] = set()

    def is_on(self, server: Server, tool: str = "") -> bool:
        """Tell whether the user wants a server, or one of its tools, to be used."""
        key = f"{server.name}::{tool}" if tool else server.name
        if key in self.switches:
            return self.switches[key]
        if server.spec.disabled and not tool:
            return False
        return key not in self._config.fields.mcp_disabled

    def follow(self, config: Config) -> None:
        """Start and stop servers to match `config`. One that has worked and then failed is started again."""
        self._config = config
        for name, server in list(self.all.items()):
            if config.servers.get(name) != server.spec:
                self._stop(self.all.pop(name))
        self.all = {name: self.all.get(name) or Server(spec) for name, spec in config.servers.items()}
        for server in self.all.values():
            if not self.is_on(server):
                self._stop(server)
            elif server.state is ServerState.OFF or (server.state is ServerState.FAILED and server.has_worked):
                self.restart(server)

    def find(self, name: str) -> Server:
        if name not in self.all:
            known = f"There is {', '.join(self.all)}." if self.all else "Add one with /mcp add."
            raise UsageError(f"No MCP server is called {name!r}. {known}")
        return self.all[name]

    def restart(self, server: Server, show_address: AddressHandler | None = None) -> None:
        """Start a server anew. Give `show_address` only when the user is there to sign in."""
        previous_task = server.task
        self._stop(server)
        server.has_worked = False
        server.log = ""
        server.reconnect = partial(self.restart, server)
        self._set_state(server, ServerState.STARTING)
        server.task = asyncio.create_task(self._run(server, previous_task, show_address))

    async def settle(self, servers: Iterable[Server], most_s: float | None = None) -> None:
        """Wait until each server has started or failed, and has listed any new tools."""
        with suppress(TimeoutError):
            async with asyncio.timeout(most_s):
                for server in list(servers):
                    await server.settled.wait()

    def tools(self, executor: str = "") -> dict[str, Tool[Any]]:
        """Return the tools that can be called now. Those that the executor runs for us have only our names."""
        usable: dict[str, Tool[Any]] = {}
        for server in self.all.values():
            if server.state is not ServerState.READY:
                continue
            tools = server.tools | server.replacement_tools if server.name == executor else server.tools
            for own_name, tool in tools.items():
                if self.is_on(server, own_name) and own_name not in server.left_out:
                    usable[tool.name] = tool
        return usable

    def why_missing(self, tool_name: str) -> str:
        """Return why a tool is missing if that is because its server is not running, and otherwise ""."""
        return "".join(
            f"Its server {server.name} is not running. {server.problem}".strip()
            for server in self.all.values()
            if server.state is not ServerState.READY and tool_name.startswith(f"mcp__{server.name}__")
        )

    def leave_out(self, tool_name: str, why: str) -> None:
        """Stop offering a tool, and tell the user why."""
        for server in self.all.values():
            for own_name, tool in server.tools.items():
                if tool.name == tool_name:
                    self._leave_out(server, own_name, why)

    async def sign_out(self, server: Server) -> None:
        await _import_in_thread("oauth")
        from wakeline.tools.mcp import oauth

        auth = await oauth.auth_for(server.spec)
        await auth.delete_tokens()
        if server.state is not ServerState.OFF:
            self.restart(server)

    async def close(self) -> None:
        self.on_change = lambda _: None
        for server in self.all.values():
            self._stop(server)
        await asyncio.gather(*self._closing, return_exceptions=True)

    def _stop(self, server: Server) -> None:
        if task := server.task:
            server.task = None
            task.cancel()
            self._closing.add(task)
            task.add_done_callback(self._closing.discard)
        self._set_state(server, ServerState.OFF)

    def _set_state(self, server: Server, state: ServerState, problem: str = "") -> None:
        if state is ServerState.STARTING:
            server.settled.clear()
        else:
            server.settled.set()
        if server.state is state and server.problem == problem:
            return
        server.state = state
        server.problem = problem
        self.on_change(_describe_problem(server) if problem else "")

    async def _run(
        self, server: Server, previous_task: asyncio.Task[None] | None, show_address: AddressHandler | None
    ) -> None:
        """Keep the server's connection open. Once the server has been stopped or restarted, leave its state alone."""
        this_task = asyncio.current_task()

        def on_listing(listing: list[Json]) -> None:
            if server.task is this_task:
                self._on_listing(server, listing)

        if server.spec.problem:
            self._set_state(server, ServerState.FAILED, server.spec.problem)
            return
        if previous_task:  # The program that it is still closing may hold a port or a lock.
            await asyncio.wait([previous_task])
        await _import_in_thread("connection")
        await _import_in_thread("oauth")
        from wakeline.tools.mcp import oauth
        from wakeline.tools.mcp.connection import Connection

        try:
            auth = None
            if server.spec.url and oauth.takes_oauth(server.spec):
                auth = await oauth.auth_for(server.spec, show_address)
            start_timeout_s = server.spec.start_timeout_s
            if show_address:
                start_timeout_s += oauth.SIGN_IN_S
            connection = Connection(
                server,
                root=self._root,
                environment=ChildEnvironment.of(self._config).for_server(),
                auth=auth,
                start_timeout_s=start_timeout_s,
            )
            server.connection = connection
            await connection.keep_open(on_listing)
        except Exception as error:  # Whatever it is, nobody must be left waiting for this server.
            if server.task is this_task:
                state = ServerState.NEEDS_SIGN_IN if isinstance(error, SignInNeededError) else ServerState.FAILED
                self._set_state(server, state, str(error))

    def _on_listing(self, server: Server, listing: list[Json]) -> None:
        if listing != server.listing or not server.tools:
            self._replace_tools(server, listing)
        server.has_worked = True
        self._set_state(server, ServerState.READY)
        self.on_change("")

    def _replace_tools(self, server: Server, listing: list[Json]) -> None:
        server.listing = listing
        server.tools = {}
        server.left_out = {}
        for listed in listing:
            own_name = listed["name"]
            if own_name in (PREVIEW_TOOL, ENDED_JOBS_TOOL):
                continue
            try:
                server.tools[own_name] = foreign_tool(server, listed, wire_name(server.name, own_name))
            except ToolError as error:
                self._leave_out(server, own_name, str(error))
            except RecursionError:
                self._leave_out(server, own_name, "its schema is too deep")
        server.replacement_tools = tools_on_executor(server)

    def _leave_out(self, server: Server, own_name: str, why: str) -> None:
        server.left_out[own_name] = why
        self.on_change(f"The tool {own_name} of {server.name} is left out: {why}.")


def _describe_problem(server: Server) -> str:
    predicate = "has failed" if server.state is ServerState.FAILED else server.state
    return f"The MCP server {server.name} {predicate}. {server.problem}\n{server.log_tail()}".rstrip()


async def _import_in_thread(module: str) -> None:
    """Load one of our modules that import the SDK, which is slow enough to hold up the event loop."""
    await asyncio.to_thread(import_module, f"wakeline.tools.mcp.{module}")
