"""Putting every request through the checks, and the headers that protect a browser on every response.

Starlette's CORSMiddleware would not do. It only withholds headers from a page that is not allowed, and lets the request
run. It also cannot tell our own page, whose origin follows from the Host header.
"""

from collections.abc import Iterable

from starlette.datastructures import Headers
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from wakeline.gateway.guard.limits import Limits
from wakeline.gateway.guard.origins import Origins
from wakeline.gateway.guard.tokens import TokenCheck
from wakeline.gateway.http import RefusalError

# connect-src is open because the app's settings can name another gateway.
_PAGE_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' blob:; media-src blob:; "
    "connect-src 'self' http: https:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    "require-trusted-types-for 'script'"
)
_DATA_POLICY = "default-src 'none'; frame-ancestors 'none'; sandbox"
_PREFLIGHT_HEADERS = {
    "access-control-allow-headers": "Authorization, Content-Type",
    "access-control-allow-methods": "GET, POST, DELETE",
}


class Guard:
    def __init__(self, app: ASGIApp, tokens: Iterable[str], machine_names: Iterable[str]) -> None:
        self._app = app
        self._origins = Origins(machine_names)
        self._tokens = TokenCheck(tokens)
        self._limits = Limits()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        headers = Headers(scope=scope)
        is_api = scope["path"].startswith("/api/")
        added_headers = {
            "content-security-policy": _DATA_POLICY if is_api else _PAGE_POLICY,
            "x-content-type-options": "nosniff",
            "referrer-policy": "no-referrer",
            "cache-control": "no-store" if is_api else "no-cache",
            "vary": "Origin",
        }

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                encoded = [(name.encode(), value.encode("latin-1")) for name, value in added_headers.items()]
                message = {**message, "headers": [*message["headers"], *encoded]}
            await send(message)

        try:
            origin = self._origins.check(headers)
            if origin:
                added_headers["access-control-allow-origin"] = origin
                added_headers["access-control-expose-headers"] = "Retry-After"
            if origin and scope["method"] == "OPTIONS":  # A browser sends no token with this, and it tells nothing.
                added_headers |= _PREFLIGHT_HEADERS
                preflight = Response(status_code=204, headers={"access-control-max-age": "600"})
                await preflight(scope, receive, send_with_headers)
            elif is_api:
                await self._serve_api(scope, receive, send_with_headers)
            else:
                await self._app(scope, receive, send_with_headers)
        except RefusalError as refusal:
            await refusal.response(scope, receive, send_with_headers)

    async def _serve_api(self, scope: Scope, receive: Receive, send: Send) -> None:
        headers = Headers(scope=scope)
        peer = scope["client"][0] if scope.get("client") else ""
        await self._tokens.check(headers, peer)
        receive = self._limits.limit_body(scope["path"], headers, receive)
        with self._limits.counting(scope["path"]):
            await self._app(scope, receive, send)
