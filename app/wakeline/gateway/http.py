"""Reading requests and writing responses, the same way on every route."""

import asyncio
import json
from collections.abc import AsyncGenerator
from contextlib import aclosing, suppress
from typing import Any, TypeVar

from starlette.requests import Request
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from wakeline.config.session_settings import SWITCH_WORDS
from wakeline.core.errors import UsageError
from wakeline.core.json_values import JsonValueError, as_json
from wakeline.core.text import to_json
from wakeline.core.values import Json

T = TypeVar("T")

PREFIX = "/api/gateway"
_STALLED_S = 60


class RefusalError(Exception):
    def __init__(self, status: int, detail: str, **headers: str) -> None:
        super().__init__(detail)
        self.status, self.headers = status, {name.replace("_", "-"): value for name, value in headers.items()}

    @property
    def response(self) -> Response:
        return json_response({"detail": str(self)}, self.status, self.headers)


def json_response(data: object, status: int = 200, headers: dict[str, str] | None = None) -> Response:
    return Response(to_json(data), status, headers, "application/json")


async def body_of(request: Request) -> Json:
    try:
        data = as_json(json.loads((await request.body() or b"{}").decode("utf-8-sig")))
    except (ValueError, RecursionError) as error:
        raise UsageError(f"The request's body is not valid JSON: {error}.") from None
    except JsonValueError as error:
        raise UsageError(str(error)) from None
    if not isinstance(data, dict):
        raise UsageError("The request's body must be a JSON object.")
    return data


def field(data: Any, name: str, kind: type[T], default: T | None = None) -> T:
    """With no default it is required. Null counts as absent."""
    value = data.get(name)
    if value is None and default is not None:
        return default
    if not isinstance(value, kind) or (default is None and value == ""):
        words = {str: "text", dict: "an object", list: "a list", bool: "true or false"}
        raise UsageError(f"{name} must be {words.get(kind, 'a number')}.")
    return value


def number(request: Request, name: str, default: int, most: int = 10**12) -> int:
    text = request.query_params.get(name) or str(default)
    if not (text.isascii() and text.isdigit() and len(text) < 14):
        raise UsageError(f"{name} must be a whole number, 0 or more.")
    return min(int(text), most)


def switch(given: Any, name: str, default: bool = False) -> bool:
    """Of a query or a form."""
    return SWITCH_WORDS.get(str(given.get(name, default)).lower(), default)


def event(name: str, data: object, cursor: int | None = None) -> str:
    return (f"id: {cursor}\n" if cursor else "") + f"event: {name}\ndata: {to_json(data)}\n\n"


class EventStream(Response):
    """The generator is only asked for more once the client has taken the last, so one that stalls holds nothing up."""

    def __init__(self, events: AsyncGenerator[str, None]) -> None:
        self._events = events

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def until_gone() -> None:
            while (await receive())["type"] != "http.disconnect":
                pass

        async def pour() -> None:
            headers = [(b"content-type", b"text/event-stream; charset=utf-8"), (b"x-accel-buffering", b"no")]
            await send({"type": "http.response.start", "status": 200, "headers": headers})
            with suppress(TimeoutError, OSError):
                async with aclosing(self._events):
                    async for text in self._events:
                        async with asyncio.timeout(_STALLED_S):
                            await send({"type": "http.response.body", "body": text.encode(), "more_body": True})
                await send({"type": "http.response.body", "body": b""})

        tasks = asyncio.create_task(pour()), asyncio.create_task(until_gone())
        try:
            done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
            done.pop().result()
        finally:
            for task in tasks:
                task.cancel()
