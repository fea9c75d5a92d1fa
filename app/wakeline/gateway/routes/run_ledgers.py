"""A run's ledger, by the page or as a stream."""

import asyncio
from collections.abc import AsyncGenerator

from starlette.requests import Request
from starlette.responses import Response

from wakeline.core.values import Json
from wakeline.gateway.event_stream import KEEP_ALIVE, EventStream, format_event
from wakeline.gateway.http import query_number
from wakeline.gateway.routes.endpoint import route
from wakeline.gateway.sessions.hub import Hub
from wakeline.gateway.sessions.mirror import Mirror
from wakeline.gateway.sessions.run_view import RunView

_BYTES_AT_ONCE = 32_000  # This and one record is the most that waits for a client that has stopped reading.
_USUAL_HEARTBEAT_S = 5.0
_SHORTEST_HEARTBEAT_S = 0.1
_LONGEST_HEARTBEAT_S = 60.0


async def get_ledger(hub: Hub, request: Request) -> Json:
    _, run = await hub.run(request.path_params["run"])
    after = query_number(request, "after", default=0)
    limit = query_number(request, "limit", default=200, most=2000)
    items = run.records[after : after + limit]
    return {"items": items, "next_after": after + len(items)}


async def stream_ledger(hub: Hub, request: Request) -> Response:
    mirror, run = await hub.run(request.path_params["run"])
    after = query_number(request, "after", default=0)
    return EventStream(_events(hub, mirror, run, cursor=after, heartbeat_s=_heartbeat_s(request)))


def _heartbeat_s(request: Request) -> float:
    try:
        wanted_s = float(request.query_params.get("heartbeat_s", _USUAL_HEARTBEAT_S))
    except ValueError:
        return _USUAL_HEARTBEAT_S
    return max(_SHORTEST_HEARTBEAT_S, min(_LONGEST_HEARTBEAT_S, wanted_s))


async def _events(
    hub: Hub, mirror: Mirror, run: RunView, *, cursor: int, heartbeat_s: float
) -> AsyncGenerator[str, None]:
    """Yield the records after the first `cursor` of them, until the run has ended."""
    now = asyncio.get_running_loop().time
    with hub.watching(mirror):
        heartbeat_due = now() + heartbeat_s
        while not hub.closing:
            text = ""
            while cursor < len(run.records) and len(text) < _BYTES_AT_ONCE:
                record = run.records[cursor]
                cursor += 1
                text += format_event("step", {"cursor": cursor, "record": record}, cursor)
            if text:
                heartbeat_due = now() + heartbeat_s
                yield text
                await asyncio.sleep(0)  # A long ledger must not keep other tasks waiting.
            elif run.has_ended:
                yield format_event("done", {"run_id": run.id, "cursor": len(run.records), "status": "terminal"})
                return
            elif not await mirror.wait_for_change(mirror.version, timeout_s=heartbeat_due - now()):
                heartbeat_due = now() + heartbeat_s
                yield KEEP_ALIVE


ROUTES = (
    route("GET", "/runs/{run}/ledger", get_ledger),
    route("GET", "/runs/{run}/ledger/stream", stream_ledger),
)
