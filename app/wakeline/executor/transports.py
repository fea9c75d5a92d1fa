"""The two ways in: standard input and output, as over ssh, and HTTP with a token."""

import asyncio
import hmac
import itertools
import os
import signal
from contextlib import suppress
from typing import Any

import uvicorn
from mcp import types
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server
from starlette.responses import JSONResponse
from starlette.types import Receive, Scope, Send

from wakeline.core import __version__
from wakeline.core.text import well_formed
from wakeline.core.web_address import Listening
from wakeline.host.executor.tool_runner import ToolRunner
from wakeline.host.network.listener import Listener

_LARGEST_REQUEST_BYTES = 64_000_000
_MOST_QUEUED_OUTPUTS = 100  # Any more that a slow client has not taken are left out of its progress.
_SIGNAL_EXIT_BASE = 128  # A process that a signal ends exits with this plus the signal's number.


def _make_server(runner: ToolRunner) -> Server[Any]:
    async def list_tools(_context: Any, _params: Any) -> types.ListToolsResult:
        return types.ListToolsResult.model_validate({"tools": runner.listing()})

    async def call_tool(context: Any, params: types.CallToolRequestParams) -> types.CallToolResult:
        printed: asyncio.Queue[str] = asyncio.Queue(_MOST_QUEUED_OUTPUTS)

        def on_output(text: str) -> None:
            with suppress(asyncio.QueueFull):
                printed.put_nowait(text)

        async def report() -> None:
            for number in itertools.count(1):
                await context.session.report_progress(number, None, well_formed(await printed.get()))

        reporting = asyncio.create_task(report())
        try:
            result = await runner.call(params.name, params.arguments or {}, dict(params.meta or {}), on_output)
        finally:
            reporting.cancel()
        return types.CallToolResult.model_validate(result)

    return Server(
        "wakeline",
        version=__version__,
        instructions=runner.instructions,
        on_list_tools=list_tools,
        on_call_tool=call_tool,
    )


async def serve_stdio(runner: ToolRunner) -> None:
    async def leave(number: int) -> None:
        await runner.close()
        os._exit(_SIGNAL_EXIT_BASE + number)  # A usual exit would wait for the SDK's thread to read a line.

    server = _make_server(runner)
    loop = asyncio.get_running_loop()
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        loop.add_signal_handler(number, lambda number=number: loop.create_task(leave(number)))  # type: ignore[misc]
    try:
        async with stdio_server() as (incoming, outgoing):
            await server.run(incoming, outgoing, server.create_initialization_options())
    finally:
        await runner.close()


def _has_token(scope: Scope, token: str) -> bool:
    headers: dict[bytes, bytes] = dict(scope.get("headers", ()))
    scheme, _, credentials = headers.get(b"authorization", b"").partition(b" ")
    return scheme.lower() == b"bearer" and hmac.compare_digest(credentials.strip(), token.encode())


async def serve_http(runner: ToolRunner, listener: Listener, listening: Listening, token: str) -> None:
    # Told that it is on loopback, the SDK would refuse the host name that a proxy passes on.
    host = "0.0.0.0" if listening.behind_proxy else listening.host
    mcp_app = _make_server(runner).streamable_http_app(host=host, max_request_body_size=_LARGEST_REQUEST_BYTES)

    async def app(scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan" or _has_token(scope, token):
            await mcp_app(scope, receive, send)
        else:
            await JSONResponse({"error": "The token is missing or wrong."}, 401)(scope, receive, send)

    config = uvicorn.Config(
        app,
        log_config=None,
        access_log=False,
        ws="none",
        lifespan="on",
        timeout_graceful_shutdown=1,
        **listener.uvicorn_options,
    )
    # uvicorn sends itself the signal again once it has stopped, which would end us before we have tidied up.
    signal.signal(signal.SIGTERM, lambda *_: None)
    signal.signal(signal.SIGHUP, lambda *_: signal.raise_signal(signal.SIGTERM))
    try:
        await uvicorn.Server(config).serve([listener.socket])
    finally:
        await runner.close()
