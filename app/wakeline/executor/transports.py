"""The two ways in: standard input and output, as over ssh, and HTTP with a token."""

import asyncio
import hmac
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
from wakeline.core.answers import Listening
from wakeline.core.text import well_formed
from wakeline.host.executor.tool_runner import ToolRunner
from wakeline.host.network.listener import Listener

_LARGEST_REQUEST_BYTES = 64_000_000


def _server(runner: ToolRunner) -> Server[Any]:
    async def list_tools(_: Any, __: Any) -> types.ListToolsResult:
        return types.ListToolsResult.model_validate({"tools": runner.listing()})

    async def call_tool(context: Any, params: types.CallToolRequestParams) -> types.CallToolResult:
        printed: asyncio.Queue[str] = asyncio.Queue(100)

        def on_output(text: str) -> None:
            with suppress(asyncio.QueueFull):
                printed.put_nowait(text)

        async def report() -> None:
            for number in range(1, 1 << 30):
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
        os._exit(128 + number)  # The SDK's thread would wait for a line of input.

    server, loop = _server(runner), asyncio.get_running_loop()
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        loop.add_signal_handler(number, lambda number=number: loop.create_task(leave(number)))  # type: ignore[misc]
    try:
        async with stdio_server() as (incoming, outgoing):
            await server.run(incoming, outgoing, server.create_initialization_options())
    finally:
        await runner.close()


async def serve_http(runner: ToolRunner, listener: Listener, wanted: Listening, token: str) -> None:
    # Told that it is on loopback, the SDK would refuse the host name that a proxy passes on.
    host = "0.0.0.0" if wanted.behind_proxy else wanted.host
    inner = _server(runner).streamable_http_app(host=host, max_request_body_size=_LARGEST_REQUEST_BYTES)

    async def app(scope: Scope, receive: Receive, send: Send) -> None:
        scheme, _, given = dict(scope.get("headers", ())).get(b"authorization", b"").partition(b" ")
        has_token = scheme.lower() == b"bearer" and hmac.compare_digest(given.strip(), token.encode())
        if has_token or scope["type"] == "lifespan":
            await inner(scope, receive, send)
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
