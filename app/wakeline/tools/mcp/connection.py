"""A connection to one server, on the official SDK. One task opens it, keeps it and closes it."""

import asyncio
import logging
import math
import warnings
from collections.abc import AsyncIterable, AsyncIterator, Callable, Mapping
from contextlib import AbstractAsyncContextManager, AsyncExitStack, asynccontextmanager, suppress
from http import HTTPStatus
from pathlib import Path
from typing import Any, Literal

import anyio
import httpx2
from anyio.streams.memory import MemoryObjectSendStream
from mcp import Client, MCPError, types
from mcp.client.oauth import AuthorizationRequiredError
from mcp.shared.exceptions import ConnectionClosedError
from mcp.shared.message import SessionMessage

from wakeline.config.network.pinned_certificates import certificate_advice
from wakeline.core import __version__
from wakeline.core.errors import ToolError
from wakeline.core.server_state import ServerState
from wakeline.core.text import one_line
from wakeline.core.values import Json
from wakeline.tools.mcp.http_transport import open_http
from wakeline.tools.mcp.protocol_repairs import repair_result
from wakeline.tools.mcp.server import ConnectionEndedError, NotSentError, Server, ServerCall, SignInNeededError
from wakeline.tools.mcp.stdio_transport import open_stdio
from wakeline.tools.mcp.transport import Streams

# These are the SDK's names. "legacy" opens with `initialize`, and "auto" with the `server/discover` of 2026.
_Handshake = Literal["legacy", "auto"]
ListingHandler = Callable[[list[Json]], None]

_MOST_PAGES = 200
_MOST_TOOLS = 2000
_RELIST_EVERY_S = 0.5
_SUBSCRIBE_AGAIN_S = 60
_LONGEST_MESSAGE_CHARACTERS = 2000
_ACCESS_REFUSED = (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN)

# What a server does wrong goes in its own log, and must not fill ours or be printed.
logging.getLogger("mcp").propagate = False
logging.getLogger("mcp").addHandler(logging.NullHandler())
logging.getLogger("client").propagate = False
warnings.filterwarnings("ignore", module="mcp")


class Connection:
    def __init__(
        self,
        server: Server,
        *,
        root: Path,
        environment: Mapping[str, str],
        auth: httpx2.Auth | None,
        start_timeout_s: float,
    ) -> None:
        self._server = server
        self._spec = server.spec
        self._root = root
        self._environment = environment
        self._auth = auth
        self._start_timeout_s = start_timeout_s
        self._client: Client | None = None  # set once the handshake has succeeded
        self._changed = asyncio.Event()  # set when the server's tools have changed, or the connection has ended
        self._end_reason = ""
        self._error_status: int | None = None  # of the latest HTTP answer, if that was an error

    async def keep_open(self, on_listing: ListingHandler) -> None:
        """Connect, and report each list of the server's tools until cancelled. Raise ConnectionEndedError if it ends.

        The SDK's own order is `server/discover` first, but some servers exit or fall silent at any first message other
        than `initialize`. So that goes first, and only a server that refuses it is connected to a second time.
        """
        try:
            try:
                await self._run_session("legacy", on_listing)
            except* MCPError as errors:
                if not self._refused_the_handshake(_first_error(errors)):
                    raise
                await self._run_session("auto", on_listing)
        except Exception as error:
            cause = _first_error(error)
            if isinstance(cause, AuthorizationRequiredError):
                raise SignInNeededError(self._explain(cause)) from None
            raise ConnectionEndedError(self._explain(cause)) from None

    def _refused_the_handshake(self, error: BaseException) -> bool:
        """Tell whether the server is there and lets us in, but has answered `initialize` with an error."""
        if self._client or self._end_reason or self._error_status in _ACCESS_REFUSED:
            return False
        return not isinstance(error.__cause__, OSError | httpx2.HTTPError)

    async def _run_session(self, handshake: _Handshake, on_listing: ListingHandler) -> None:
        async with AsyncExitStack() as stack:
            start_limit = stack.enter_context(anyio.fail_after(self._start_timeout_s))
            client = Client(
                self._open_streams(),
                mode=handshake,
                client_info=types.Implementation(name="wakeline", version=__version__),
                logging_callback=self._on_log,
                message_handler=self._on_message,
                validate_tool_results=False,  # The model reads a result either way.
                cache=None,
            )
            self._client = await stack.enter_async_context(client)
            self._server.title = client.server_info.name if client.server_info else ""
            self._server.instructions = client.instructions or ""
            on_listing(await _list_tools(client))
            start_limit.deadline = math.inf  # Its scope holds the client's, so it cannot be left yet.
            if handshake == "auto":
                subscription = asyncio.create_task(self._subscribe_to_changes(client))
                stack.callback(subscription.cancel)
            await self._list_after_each_change(client, on_listing)

    async def _list_after_each_change(self, client: Client, on_listing: ListingHandler) -> None:
        while True:
            await self._changed.wait()
            self._changed.clear()
            if self._end_reason:
                raise ConnectionEndedError(self._end_reason)
            with anyio.fail_after(self._spec.start_timeout_s):
                on_listing(await _list_tools(client))
            await asyncio.sleep(_RELIST_EVERY_S)

    async def _subscribe_to_changes(self, client: Client) -> None:
        """Ask to be told when the tools change. In the protocol of 2026 a server tells only those who ask."""
        while True:
            with suppress(Exception):
                async with client.listen(tools_list_changed=True) as changes:
                    async for _ in changes:
                        self._changed.set()
            await asyncio.sleep(_SUBSCRIBE_AGAIN_S)
            self._changed.set()  # A change may have been missed meanwhile.

    async def _on_message(self, message: object) -> None:
        if isinstance(message, types.ToolListChangedNotification):
            self._server.settled.clear()
            self._changed.set()

    async def _on_log(self, params: types.LoggingMessageNotificationParams) -> None:
        self._server.append_log(f"{params.level}: {one_line(str(params.data), _LONGEST_MESSAGE_CHARACTERS)}\n")

    def _on_http_answer(self, response: httpx2.Response) -> None:
        self._error_status = response.status_code if response.is_error else None
        if response.is_success and "html" in response.headers.get("content-type", ""):
            self._end("That address is a web page, and no MCP server.")

    async def call(self, request: ServerCall, on_progress: Callable[[str], None]) -> Json:
        """Return the result as it was on the wire. Raise ToolError if the call fails, or NotSentError."""

        async def report_progress(progress: float, total: float | None, message: str | None) -> None:
            amount = f"{progress:g} of {total:g}" if total else f"{progress:g}"
            on_progress(message or f"{amount}\n")

        assert self._client
        if self._end_reason:
            raise NotSentError
        try:
            async with asyncio.timeout(request.timeout_s):
                result = await self._client.call_tool(
                    request.tool,
                    request.arguments,
                    progress_callback=report_progress,
                    meta=request.meta,  # type: ignore[arg-type]
                )
        except TimeoutError:
            raise ToolError(
                f"{self._spec.name} did not answer within {request.timeout_s:g} s. The call may have run."
            ) from None
        except Exception as error:
            raise self._handle_failed_call(_first_error(error)) from None
        return dict(result.model_dump(by_alias=True, exclude_none=True, mode="json"))

    def _handle_failed_call(self, cause: BaseException) -> ToolError | NotSentError:
        """Return the error for the caller, and end the connection unless only this one call has failed."""
        name = self._spec.name
        status = self._error_status
        if status == HTTPStatus.NOT_FOUND:  # The server has restarted, or has forgotten us.
            self._end("It has ended the session.")
            return NotSentError()
        if status == HTTPStatus.TOO_MANY_REQUESTS:
            return ToolError(f"{name} answered {status}.")
        if status and status >= HTTPStatus.INTERNAL_SERVER_ERROR:
            return ToolError(f"{name} answered {status}. The call may have run.")
        if isinstance(cause, MCPError) and not isinstance(cause, ConnectionClosedError) and not status:
            return ToolError(f"{name} answered with an error: {one_line(cause.message, _LONGEST_MESSAGE_CHARACTERS)}")
        if isinstance(cause, ValueError):
            return ToolError(f"{name} gave an answer that is not MCP. The call may have run.")
        reason = self._explain(cause)
        self._end(reason)
        return ToolError(f"{name} failed during the call, which may have run. {reason}")

    def _end(self, reason: str) -> None:
        if self._client and self._server.connection is self and self._server.state is ServerState.READY:
            self._server.settled.clear()  # It is set again once the connection is closed and the server has failed.
        self._end_reason = self._end_reason or reason
        self._changed.set()

    def _explain(self, error: BaseException) -> str:
        """Return why the server cannot be used, for the user."""
        if isinstance(error, AuthorizationRequiredError):
            return f"Sign in with /mcp login {self._spec.name}."
        if isinstance(error, TimeoutError):
            return f"It did not answer within {self._start_timeout_s:g} s, its startupTimeout."
        if isinstance(error, OSError) and self._spec.command:
            return f"{error.filename or self._spec.command[0]} cannot be used: {error.strerror}."
        if self._error_status:
            return _explain_status(self._error_status)
        cause = error.__cause__ or error
        if advice := certificate_advice(cause):
            return advice
        if isinstance(cause, httpx2.RequestError):
            return f"It cannot be reached ({one_line(str(cause)) or type(cause).__name__})."
        return self._end_reason or one_line(str(error), limit=300) or type(error).__name__

    def _open_transport(self) -> AbstractAsyncContextManager[Streams]:
        if self._spec.command:
            return open_stdio(self._server, root=self._root, environment=self._environment, on_end=self._end)
        return open_http(self._spec, auth=self._auth, on_answer=self._on_http_answer)

    @asynccontextmanager
    async def _open_streams(self) -> AsyncIterator[Any]:
        """Open the transport for the SDK, which gets each incoming message only after we have repaired it."""
        to_client, repaired = anyio.create_memory_object_stream[SessionMessage | Exception](0)
        async with self._open_transport() as streams:
            relay = asyncio.create_task(self._relay(streams.incoming, to_client))
            try:
                with repaired:
                    yield repaired, streams.outgoing
            finally:
                relay.cancel()

    async def _relay(
        self,
        incoming: AsyncIterable[SessionMessage | Exception],
        to_client: MemoryObjectSendStream[SessionMessage | Exception],
    ) -> None:
        with to_client, suppress(anyio.BrokenResourceError, anyio.ClosedResourceError):
            async for received in incoming:
                if isinstance(received, Exception):
                    detail = one_line(str(received), limit=200)
                    self._server.append_log(f"It sent something that is not MCP: {detail}\n")
                    continue
                if isinstance(received.message, types.JSONRPCResponse):
                    repair_result(received.message.result)
                await to_client.send(received)
            self._end("It closed the connection.")


async def _list_tools(client: Client) -> list[Json]:
    tools: list[Json] = []
    cursor: str | None = None
    seen_cursors: set[str] = set()
    for _ in range(_MOST_PAGES):
        try:
            page = await client.list_tools(cursor=cursor)
        except MCPError as error:
            if error.code == types.METHOD_NOT_FOUND:
                break
            raise
        for tool in page.tools:
            tools.append(tool.model_dump(by_alias=True, exclude_none=True) | {"inputSchema": tool.input_schema})
        cursor = page.next_cursor
        if not cursor or cursor in seen_cursors or len(tools) >= _MOST_TOOLS:
            break
        seen_cursors.add(cursor)
    return tools[:_MOST_TOOLS]


def _explain_status(status: int) -> str:
    if status in _ACCESS_REFUSED:
        return f"It answered {status}. Check its headers."
    if status == HTTPStatus.NOT_FOUND:
        return f"It answered {status}. Check its address."
    return f"It answered {status}."


def _first_error(error: BaseException) -> BaseException:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    return error
