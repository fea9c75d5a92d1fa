"""Whole sessions for the web app: listing them, making one, and following its chat."""

import asyncio
from collections.abc import AsyncGenerator
from dataclasses import asdict

from starlette.requests import Request
from starlette.responses import Response

from wakeline.config import themes
from wakeline.config.config import Config
from wakeline.config.environment import with_tilde
from wakeline.core.text import for_terminal
from wakeline.core.values import Json
from wakeline.gateway.browser.page_data import ITEMS_AT_ONCE, item_data
from wakeline.gateway.browser.viewer import Viewer
from wakeline.gateway.event_stream import KEEP_ALIVE, EventStream
from wakeline.gateway.http import query_number
from wakeline.gateway.routes.endpoint import route
from wakeline.gateway.sessions.hub import Hub
from wakeline.host.models import speech
from wakeline.host.slash.registry import remote_commands

_FRAME_S = 0.025
_HEARTBEAT_S = 10


async def describe_gateway(hub: Hub, _: Request) -> Json:
    workspace = hub.workspace
    await workspace.refresh()
    theme, _warnings = await asyncio.to_thread(themes.chosen_theme, workspace.config)
    return {
        "workspace": await asyncio.to_thread(with_tilde, workspace.root),
        "theme": asdict(theme),
        "themes": await asyncio.to_thread(
            lambda: [asdict(usable) for usable in themes.usable_themes() if not usable.terminal_colours]
        ),
        "agents": await workspace.agent_names(),
        "commands": [asdict(command) for command in remote_commands()],
        "voice": await asyncio.to_thread(_voice_problems, workspace.config),
    }


def _voice_problems(config: Config) -> dict[str, str]:
    return {role: speech.problem(config, role) for role in ("transcription", "speech")}


async def list_sessions(hub: Hub, _: Request) -> Json:
    items = [
        {
            "id": stored.id,
            "title": for_terminal(stored.name or stored.title),
            "updated": stored.updated,
            "status": await hub.host.stored.status_of(stored),
        }
        for stored in await hub.stored_sessions()
        if stored.turns or stored.name
    ]
    return {"items": items}


async def create_session(hub: Hub, _: Request) -> Json:
    async with hub.holding(hub.host.stored.new_id(), create=True) as handle:
        hub.host.warm_up()
        return {"id": handle.id}


async def stream_session(hub: Hub, request: Request) -> Response:
    mirror = await hub.mirror(request.path_params["session"])

    async def events() -> AsyncGenerator[str, None]:
        with hub.watching(mirror):
            viewer = Viewer(hub, mirror)
            while not hub.closing:
                yield "".join(viewer.take_events()) or KEEP_ALIVE
                await asyncio.sleep(_FRAME_S)
                await mirror.wait_for_change(viewer.version, timeout_s=_HEARTBEAT_S)

    return EventStream(events())


async def list_earlier_items(hub: Hub, request: Request) -> Json:
    """Return the chat's items just before the index that `before` gives."""
    mirror = await hub.mirror(request.path_params["session"])
    items = mirror.chat.items
    end = query_number(request, "before", default=0, most=len(items))
    indexes = range(max(end - ITEMS_AT_ONCE, 0), end)
    liveness = hub.liveness(mirror)
    return {"items": [item_data(items[index], index, liveness) for index in indexes]}


ROUTES = (
    route("GET", "/about", describe_gateway),
    route("GET", "/sessions", list_sessions),
    route("POST", "/sessions", create_session),
    route("GET", "/sessions/{session}/stream", stream_session),
    route("GET", "/sessions/{session}/chat", list_earlier_items),
)
