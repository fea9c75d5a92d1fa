"""Whole sessions for the web app: listing them, making one, and following its chat."""

import asyncio
from collections.abc import AsyncGenerator
from dataclasses import asdict

from starlette.requests import Request
from starlette.responses import Response

from wakeline.config import themes
from wakeline.config.environment import with_tilde
from wakeline.core.text import for_terminal
from wakeline.core.values import Json
from wakeline.gateway import web_data
from wakeline.gateway.http import EventStream, number
from wakeline.gateway.hub import Hub
from wakeline.gateway.routing import route
from wakeline.host.models import speech
from wakeline.host.slash.registry import remote_commands

_FRAME_S = 0.025
_HEARTBEAT_S = 10


async def about(hub: Hub, _: Request) -> Json:
    workspace = hub.workspace
    await workspace.refresh()
    theme, _warnings = await asyncio.to_thread(themes.chosen_theme, workspace.config)
    return {
        "workspace": with_tilde(workspace.root),
        "theme": asdict(theme),
        "themes": await asyncio.to_thread(lambda: [asdict(usable) for usable in themes.usable_themes()]),
        "agents": await workspace.agent_names(),
        "commands": [asdict(command) for command in remote_commands()],
        "voice": {role: speech.problem(workspace.config, role) for role in ("transcription", "speech")},
    }


async def listing(hub: Hub, _: Request) -> Json:
    items = [
        {
            "id": stored.id,
            "title": for_terminal(stored.name or stored.title),
            "updated": stored.updated,
            "status": await hub.host.stored.status_of(stored),
        }
        for stored in await hub.stored()
        if stored.turns or stored.name
    ]
    return {"items": items}


async def create(hub: Hub, _: Request) -> Json:
    async with hub.holding(hub.host.stored.new_id(), create=True) as handle:
        hub.host.warm_up()
        return {"id": handle.id}


async def stream(hub: Hub, request: Request) -> Response:
    mirror = await hub.mirror(request.path_params["session"])

    async def events() -> AsyncGenerator[str, None]:
        with hub.watching(mirror):
            viewer = web_data.Viewer(hub, mirror)
            while not hub.closing:
                yield "".join(viewer.news()) or ": keep-alive\n\n"
                await asyncio.sleep(_FRAME_S)
                await mirror.moved_on(viewer.version, _HEARTBEAT_S)

    return EventStream(events())


async def earlier(hub: Hub, request: Request) -> Json:
    """Return the chat's items just before the place that `before` gives."""
    mirror = await hub.mirror(request.path_params["session"])
    items = mirror.chat.items
    end = number(request, "before", 0, len(items))
    places = range(max(end - web_data.ITEMS_AT_ONCE, 0), end)
    liveness = hub.liveness(mirror)
    return {"items": [web_data.item_data(items[place], place, liveness) for place in places]}


ROUTES = (
    route("GET", "/about", about),
    route("GET", "/sessions", listing),
    route("POST", "/sessions", create),
    route("GET", "/sessions/{session}/stream", stream),
    route("GET", "/sessions/{session}/chat", earlier),
)
