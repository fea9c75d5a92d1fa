"""Server-sent events.

sse-starlette is not used: importing it patches uvicorn's signal handling, which is ours, and it adds headers.
"""

import asyncio
from collections.abc import AsyncGenerator
from contextlib import aclosing, suppress

from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from wakeline.core.text import to_json

KEEP_ALIVE = ": keep-alive\n\n"

_STALLED_S = 60
_HEADERS = [(b"content-type", b"text/event-stream; charset=utf-8"), (b"x-accel-buffering", b"no")]


def format_event(name: str, data: object, cursor: int | None = None) -> str:
    text = f"event: {name}\ndata: {to_json(data)}\n\n"
    return f"id: {cursor}\n{text}" if cursor else text


class EventStream(Response):
    """The generator is only asked for more once the client has taken the last, so one that stalls holds nothing up."""

    def __init__(self, events: AsyncGenerator[str, None]) -> None:
        self._events = events

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        tasks = asyncio.create_task(self._send_events(send)), asyncio.create_task(_wait_for_disconnect(receive))
        try:
            done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
            done.pop().result()
        finally:
            for task in tasks:
                task.cancel()

    async def _send_events(self, send: Send) -> None:
        await send({"type": "http.response.start", "status": 200, "headers": _HEADERS})
        with suppress(TimeoutError, OSError):
            async with aclosing(self._events):
                async for text in self._events:
                    async with asyncio.timeout(_STALLED_S):
                        await send({"type": "http.response.body", "body": text.encode(), "more_body": True})
            await send({"type": "http.response.body", "body": b""})


async def _wait_for_disconnect(receive: Receive) -> None:
    while (await receive())["type"] != "http.disconnect":
        pass
