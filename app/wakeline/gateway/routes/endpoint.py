"""Making a route of a function that takes the hub and the request."""

from collections.abc import Awaitable, Callable

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from wakeline.core.values import Json
from wakeline.gateway.http import PREFIX, json_response
from wakeline.gateway.sessions.hub import Hub


def route(method: str, path: str, handler: Callable[[Hub, Request], Awaitable[Json | Response]]) -> Route:
    async def endpoint(request: Request) -> Response:
        result = await handler(request.app.state.hub, request)
        return result if isinstance(result, Response) else json_response(result)

    return Route(PREFIX + path, endpoint, methods=[method])
