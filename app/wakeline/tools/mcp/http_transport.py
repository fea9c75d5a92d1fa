"""The SDK's transports to a server at an address, with our proxies and certificates."""

import asyncio
import ssl
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

import httpx2
from mcp.client.sse import sse_client
from mcp.client.streamable_http import streamable_http_client

from wakeline.config.network.clients import async_transport, tls_context
from wakeline.config.network.pinned_certificates import pinned_tls_context
from wakeline.config.schema.servers import ServerSpec
from wakeline.tools.mcp.transport import LARGEST_MESSAGE_BYTES, Streams

_CONNECT_TIMEOUT_S = 15


@asynccontextmanager
async def open_http(
    spec: ServerSpec, *, auth: httpx2.Auth | None, on_answer: Callable[[httpx2.Response], None]
) -> AsyncIterator[Streams]:
    """Connect to the server's address. `on_answer` sees each answer to a message, since the SDK hides its status."""
    certificates = await asyncio.to_thread(_load_certificates, spec.url)

    async def on_response(response: httpx2.Response) -> None:
        if response.request.method == "POST" and response.request.url == httpx2.URL(spec.url):
            on_answer(response)

    def make_client(**_: object) -> httpx2.AsyncClient:
        return httpx2.AsyncClient(
            headers=dict(spec.headers),
            auth=auth,
            timeout=httpx2.Timeout(None, connect=_CONNECT_TIMEOUT_S),
            transport=async_transport(httpx2, certificates),
            event_hooks={"response": [on_response]},
        )

    if spec.sse:
        async with sse_client(spec.url, httpx_client_factory=make_client) as streams:  # type: ignore[arg-type]
            yield Streams(*streams)
        return
    async with (
        make_client() as client,
        streamable_http_client(spec.url, http_client=client, max_sse_event_size=LARGEST_MESSAGE_BYTES) as streams,
    ):
        yield Streams(*streams)


def _load_certificates(url: str) -> ssl.SSLContext:
    return pinned_tls_context(url) or tls_context()
