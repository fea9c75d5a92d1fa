"""Who gets in, and how much they may send."""

import asyncio
import hashlib
import hmac
import ipaddress
import os
import re
import time
from collections.abc import Iterable
from contextlib import suppress

from starlette.datastructures import Headers
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from wakeline.config import environment
from wakeline.core.text import size
from wakeline.gateway.http import PREFIX, RefusalError
from wakeline.host.session.attachments import largest_bytes
from wakeline.workflows.catalogue.bundles import LARGEST_BYTES

MOST_STREAMS = 256
MOST_REQUESTS = 64
LARGEST_BODY_BYTES = 256_000
_FORM_BYTES = 10_000  # around a file
_FREE_FAILURES = 5
_FORGOTTEN_S = 120
_FAILURE_DELAY_S = 0.5
_MOST_PEERS = 10_000
_USUAL_ORIGINS = "http://localhost:*,http://127.0.0.1:*"
# connect-src is open because the app's settings can name another gateway.
_PAGE_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' blob:; media-src blob:; "
    "connect-src 'self' http: https:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    "require-trusted-types-for 'script'"
)
_DATA_POLICY = "default-src 'none'; frame-ancestors 'none'; sandbox"


def _digest(token: str) -> bytes:
    """So that a comparison gives away not even the length."""
    return hashlib.sha256(token.encode(errors="replace")).digest()


def _host_name(authority: str) -> str:
    return re.sub(r":(\d*|\*)$", "", authority.lower()).strip("[]").removesuffix(".")


class Guard:
    def __init__(self, app: ASGIApp, tokens: Iterable[str], names: Iterable[str]) -> None:
        """`names` are those by which this machine may be called, besides its addresses."""
        self._app, self._tokens = app, list(map(_digest, tokens))
        listed = environment.variable("GATEWAY_ALLOWED_ORIGINS") or os.environ.get("ABSTRACTGATEWAY_ALLOWED_ORIGINS")
        origins = [each.strip().rstrip("/").lower() for each in (listed or _USUAL_ORIGINS).split(",") if each.strip()]
        patterns = (re.escape(each).replace(r":\*", r"(:\d+)?").replace(r"\*", ".*") for each in origins)
        self._origins = re.compile("|".join(patterns) or "(?!)")
        self._names = {"localhost", *map(str.lower, names), *(_host_name(x.partition("://")[2]) for x in origins)}
        self._largest = {
            f"{PREFIX}/attachments/upload": largest_bytes() + _FORM_BYTES,
            f"{PREFIX}/bundles/upload": LARGEST_BYTES + _FORM_BYTES,
        }
        self._failures: dict[str, tuple[int, float]] = {}  # for each peer, how many and when the last was
        self._open = {True: 0, False: 0}  # streams, and other requests

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        headers, is_api = Headers(scope=scope), scope["path"].startswith("/api/")
        added = {
            "content-security-policy": _DATA_POLICY if is_api else _PAGE_POLICY,
            "x-content-type-options": "nosniff",
            "referrer-policy": "no-referrer",
            "cache-control": "no-store" if is_api else "no-cache",
            "vary": "Origin",
        }

        async def marked(message: Message) -> None:
            if message["type"] == "http.response.start":
                more = [(name.encode(), value.encode("latin-1")) for name, value in added.items()]
                message = {**message, "headers": [*message["headers"], *more]}
            await send(message)

        try:
            if origin := self._checked_origin(headers):
                added |= {"access-control-allow-origin": origin, "access-control-expose-headers": "Retry-After"}
            if origin and scope["method"] == "OPTIONS":  # A browser sends no token with this, and it tells nothing.
                allowed = {"headers": "Authorization, Content-Type", "methods": "GET, POST, DELETE"}
                added |= {f"access-control-allow-{name}": value for name, value in allowed.items()}
                await Response(status_code=204, headers={"access-control-max-age": "600"})(scope, receive, marked)
            elif is_api:
                await self._check_token(headers, scope["client"][0] if scope.get("client") else "")
                await self._pass_on(scope, self._bounded(scope["path"], headers, receive), marked)
            else:
                await self._app(scope, receive, marked)
        except RefusalError as refusal:
            await refusal.response(scope, receive, marked)

    def _checked_origin(self, headers: Headers) -> str:
        """A page elsewhere can get a name of its own to point here, but not an address."""
        host, origin = headers.get("host", ""), headers.get("origin", "")
        is_known = _host_name(host) in self._names
        with suppress(ValueError):
            is_known = is_known or bool(ipaddress.ip_address(_host_name(host)))
        advice = "Add its origin to WAKELINE_GATEWAY_ALLOWED_ORIGINS."
        if not is_known:
            raise RefusalError(403, f"This gateway does not go by that host name. {advice}")
        if origin and origin.partition("://")[2] != host and not self._origins.fullmatch(origin.lower()):
            raise RefusalError(403, f"That page may not use this gateway. {advice}")
        return origin

    async def _check_token(self, headers: Headers, peer: str) -> None:
        """The right token always gets in, so nobody can lock its owner out."""
        scheme, _, given = headers.get("authorization", "").partition(" ")
        matches = [hmac.compare_digest(_digest(given.strip()), each) for each in self._tokens]
        if scheme.lower() == "bearer" and any(matches):
            return
        now = time.monotonic()
        times, last = self._failures.pop(peer, (0, now))
        self._failures[peer] = (times := times * (now - last < _FORGOTTEN_S) + 1), now
        if len(self._failures) > _MOST_PEERS:
            del self._failures[next(iter(self._failures))]
        if times <= _FREE_FAILURES:
            raise RefusalError(401, "The token is missing or wrong.", www_authenticate="Bearer")
        await asyncio.sleep(_FAILURE_DELAY_S)
        wait_s = min(2 ** min(times - _FREE_FAILURES - 1, 6), 60)
        raise RefusalError(429, "The token is missing or wrong, and has been too often.", retry_after=str(wait_s))

    def _bounded(self, path: str, headers: Headers, receive: Receive) -> Receive:
        most, got = self._largest.get(path, LARGEST_BODY_BYTES), 0
        too_large = RefusalError(413, f"The request is over the limit of {size(most)}.")
        if int(headers.get("content-length", 0)) > most:
            raise too_large

        async def counted() -> Message:
            nonlocal got
            message = await receive()
            if (got := got + len(message.get("body", b""))) > most:
                raise too_large
            return message

        return counted

    async def _pass_on(self, scope: Scope, receive: Receive, send: Send) -> None:
        is_stream = scope["path"].endswith("/stream")
        if self._open[is_stream] >= (most := MOST_STREAMS if is_stream else MOST_REQUESTS):
            what = "streams" if is_stream else "requests"
            raise RefusalError(429, f"The gateway already has {most} {what} open, its limit.", retry_after="1")
        self._open[is_stream] += 1
        try:
            await self._app(scope, receive, send)
        finally:
            self._open[is_stream] -= 1
