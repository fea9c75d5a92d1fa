"""What is known of a job's request and response while it is under way."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import suppress
from dataclasses import dataclass, field

import httpx

from wakeline.providers.protocol import OnNews
from wakeline.providers.verbatim import Verbatim

# A local model may read a long prompt for many minutes before its first word.
TIMEOUT = httpx.Timeout(1800, connect=15)
_WAIT_FOR_THE_END_S = 0.25  # To wait longer would cost more than a new connection does.


class _CopiedStream(httpx.AsyncByteStream):
    """Passes on the body of a response, decompressed, and adds it to `copy`."""

    def __init__(self, response: httpx.Response, copy: bytearray) -> None:
        self._source = httpx.Response(response.status_code, headers=response.headers, stream=response.stream)
        self._source.request = response.request
        # OpenAI's SDK reads the stream a second time, to its end. If that fails, the connection cannot be used again.
        self._pieces = self._source.aiter_bytes()
        self._copy = copy

    async def __aiter__(self) -> AsyncIterator[bytes]:
        async for piece in self._pieces:
            self._copy += piece
            yield piece

    async def skip_the_rest(self) -> None:
        async for _ in self._pieces:
            pass

    async def aclose(self) -> None:
        await self._source.aclose()


@dataclass
class Exchange:
    """One job's dealings with the provider."""

    on_news: OnNews
    verbatim: Verbatim | None = None
    url: str = ""
    sent: bytes = b""
    response: httpx.Response | None = None
    received: bytearray = field(default_factory=bytearray)  # This is the body of a response that is no error, so far.

    async def listen_to(self, response: httpx.Response) -> None:
        """Keep the response, and a copy of its body as litellm reads it."""
        self.response = response
        self.received = bytearray()
        if response.is_error:
            await response.aread()
            return
        response.stream = _CopiedStream(response, self.received)
        response.headers.pop("content-encoding", None)

    async def keep_connection(self) -> None:
        """Read on from the end of a reply to the end of its stream, or the next request would need a new connection."""
        if self.response and isinstance(self.response.stream, _CopiedStream):
            with suppress(TimeoutError, httpx.HTTPError):
                await asyncio.wait_for(self.response.stream.skip_the_rest(), _WAIT_FOR_THE_END_S)

    async def close(self) -> None:
        """Hang up, which is what makes a server stop generating."""
        if self.response:
            await self.response.aclose()
