"""Starting a session's MCP servers, and switching them on and off."""

import asyncio

from wakeline.config.config import load_config
from wakeline.core.errors import UsageError
from wakeline.core.server_state import ServerState
from wakeline.core.values import Json
from wakeline.host.session.session import Session
from wakeline.tools.mcp.server import Server
from wakeline.tools.mcp.servers import Servers


async def started_servers(session: Session) -> Servers:
    """Return the servers as config has them now. A script waits here until they have started."""
    if not session.work.is_running:
        await session.preparation.reload()
    session.preparation.start_servers()
    servers = session.runtime.services.servers
    await servers.settle(servers.all.values(), None if servers.waits_for_start else 0)
    return servers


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
