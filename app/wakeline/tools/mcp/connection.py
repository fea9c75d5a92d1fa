"""A connection to one server, on the official SDK. One task opens it, holds it and closes it."""

import asyncio
import logging
import warnings
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any

import anyio
import httpx2
from mcp import Client, MCPError, types
from mcp.client.oauth import AuthorizationRequiredError
from mcp.client.sse import sse_client
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.exceptions import ConnectionClosedError
from mcp.shared.message import SessionMessage

from wakeline.config.network import async_transport
from wakeline.config.pinned_certificates import certificate_advice, pinned_trust
from wakeline.core import __version__
from wakeline.core.errors import ToolError
from wakeline.core.text import one_line
from wakeline.core.values import Json
from wakeline.tools.mcp.protocol_repairs import mend
from wakeline.tools.mcp.server import NotSentError, Server
from wakeline.tools.mcp.stdio import LARGEST_MESSAGE_BYTES, running

_MOST_PAGES = 200
_MOST_TOOLS = 2000
_RELIST_EVERY_S = 0.5
_LISTEN_AGAIN_S = 60

# What a server does wrong goes in its own log, and must not fill ours or be printed.
logging.getLogger("mcp").propagate = False
logging.getLogger("mcp").addHandler(logging.NullHandler())
logging.getLogger("client").propagate = False
warnings.filterwarnings("ignore", module="mcp")


class EndedError(Exception):
    """Its text says why the server cannot be used."""

    def __init__(self, text: str, *, sign_in: bool = False) -> None:
        super().__init__(text)
        self.sign_in = sign_in


class Connection:
    def __init__(self, server: Server, root: Path, environment: Mapping[str, str], auth: httpx2.Auth | None) -> None:
        self._server, self._spec = server, server.spec
        self._root, self._environment, self._auth = root, environment, auth
        self._client: Client | None = None
        self._news = asyncio.Event()  # its tools have changed, or it has ended
        self._ended = ""
        self._refusal = 0  # the status of the latest HTTP answer, if it was an error
        self.patience_s: float = self._spec.start_timeout_s

    async def hold(self, on_listing: Callable[[list[Json]], None]) -> None:
        """Until it is cancelled. Raises EndedError."""
        try:
            try:
                await self._hold("legacy", on_listing)
            except* MCPError as errors:
                # The handshake suits nearly every server, and some old ones die of anything else.
                if (
                    self._client
                    or self._ended
                    or self._refusal in (401, 403)
                    or isinstance(_first(errors).__cause__, OSError | httpx2.HTTPError)
                ):
                    raise
                await self._hold("auto", on_listing)
        except Exception as error:
            raise self._explained(_first(error)) from None

    async def _hold(self, mode: str, on_listing: Callable[[list[Json]], None]) -> None:
        async with AsyncExitStack() as stack:
            limit = stack.enter_context(anyio.fail_after(self.patience_s))
            client = Client(
                self._streams(),
                mode=mode,
                client_info=types.Implementation(name="wakeline", version=__version__),
                logging_callback=self._on_log,
                message_handler=self._on_message,
                validate_tool_results=False,  # The model reads a result either way.
                cache=None,
            )
            self._client = await stack.enter_async_context(client)
            self._server.title = client.server_info.name if client.server_info else ""
            self._server.instructions = client.instructions or ""
            on_listing(await self._list(client))
            limit.deadline = float("inf")
            if mode == "auto":
                stack.callback(asyncio.create_task(self._listen(client)).cancel)
            while True:
                await self._news.wait()
                self._news.clear()
                if self._ended:
                    raise EndedError(self._ended)
                with anyio.fail_after(self._spec.start_timeout_s):
                    on_listing(await self._list(client))
                await asyncio.sleep(_RELIST_EVERY_S)

    async def _list(self, client: Client) -> list[Json]:
        tools: list[Json] = []
        cursors: list[str | None] = [None]
        while len(cursors) <= _MOST_PAGES and len(tools) < _MOST_TOOLS:
            try:
                page = await client.list_tools(cursor=cursors[-1])
            except MCPError as error:
                if error.code == types.METHOD_NOT_FOUND:
                    break
                raise
            tools += (
                each.model_dump(by_alias=True, exclude_none=True) | {"inputSchema": each.input_schema}
                for each in page.tools
            )
            if not page.next_cursor or page.next_cursor in cursors:
                break
            cursors.append(page.next_cursor)
        return tools[:_MOST_TOOLS]

    async def _listen(self, client: Client) -> None:
        """In the protocol of 2026 a server tells of changes only when it is asked to."""
        while True:
            with suppress(Exception):
                async with client.listen(tools_list_changed=True) as changes:
                    async for _ in changes:
                        self._news.set()
            await asyncio.sleep(_LISTEN_AGAIN_S)
            self._news.set()  # for what was missed meanwhile

    async def _on_message(self, message: object) -> None:
        if isinstance(message, types.ToolListChangedNotification):
            self._server.settled.clear()
            self._news.set()

    async def _on_log(self, params: types.LoggingMessageNotificationParams) -> None:
        self._server.note(f"{params.level}: {one_line(str(params.data), 2000)}\n")

    async def call(
        self, tool: str, arguments: Json, timeout_s: float, on_progress: Callable[[str], None], meta: Json | None = None
    ) -> Json:
        """Gives the result as it was on the wire. Raises ToolError, or NotSentError."""

        async def progress(progress: float, total: float | None, message: str | None) -> None:
            on_progress(message or f"{progress:g}{f' of {total:g}' if total else ''}\n")

        assert self._client
        if self._ended:
            raise NotSentError
        try:
            async with asyncio.timeout(timeout_s):
                result = await self._client.call_tool(tool, arguments, progress_callback=progress, meta=meta)  # type: ignore[arg-type]
        except TimeoutError:
            raise ToolError(
                f"{self._spec.name} did not answer within {timeout_s:g} s. The call may have run."
            ) from None
        except Exception as error:
            cause = _first(error)
            if self._refusal == 404:  # It has restarted, or has forgotten us.
                self._end("It has ended the session.")
                raise NotSentError from None
            if self._refusal == 429 or self._refusal >= 500:  # which is of this call, and not of the connection
                doubt = " The call may have run." * (self._refusal != 429)
                raise ToolError(f"{self._spec.name} answered {self._refusal}.{doubt}") from None
            if isinstance(cause, MCPError) and not isinstance(cause, ConnectionClosedError) and not self._refusal:
                raise ToolError(f"{self._spec.name} answered with an error: {one_line(cause.message, 2000)}") from None
            if isinstance(cause, ValueError):
                raise ToolError(f"{self._spec.name} gave an answer that is not MCP. The call may have run.") from None
            self._end(why := str(self._explained(cause)))
            raise ToolError(f"{self._spec.name} failed during the call, which may have run. {why}") from None
        return dict(result.model_dump(by_alias=True, exclude_none=True, mode="json"))

    def _end(self, why: str) -> None:
        if self._client and self._server.connection is self and self._server.state == "ready":
            self._server.settled.clear()  # until it has been tidied away, and is known to have failed
        self._ended = self._ended or why
        self._news.set()

    def _explained(self, error: BaseException) -> EndedError:
        name, program = self._spec.name, "".join(self._spec.command[:1])
        if isinstance(error, AuthorizationRequiredError):
            return EndedError(f"Sign in with /mcp login {name}.", sign_in=True)
        if isinstance(error, TimeoutError):
            return EndedError(f"It did not answer within {self.patience_s:g} s, its startupTimeout.")
        if isinstance(error, OSError) and self._spec.command:
            return EndedError(f"{error.filename or program} cannot be used: {error.strerror}.")
        if self._refusal:
            advice = {401: " Check its headers.", 403: " Check its headers.", 404: " Check its address."}
            return EndedError(f"It answered {self._refusal}.{advice.get(self._refusal, '')}")
        if untrusted := certificate_advice(error.__cause__ or error):
            return EndedError(untrusted)
        if isinstance(network := error.__cause__ or error, httpx2.RequestError):
            return EndedError(f"It cannot be reached ({one_line(str(network)) or type(network).__name__}).")
        return EndedError(self._ended or one_line(str(error), 300) or type(error).__name__)

    @asynccontextmanager
    async def _streams(self) -> AsyncIterator[Any]:
        """The transport's, with what comes in passing through us."""
        send, receive = anyio.create_memory_object_stream[SessionMessage | Exception](0)

        async def pass_on(incoming: Any) -> None:
            with send, suppress(anyio.BrokenResourceError, anyio.ClosedResourceError):
                async for message in incoming:
                    if isinstance(message, Exception):
                        self._server.note(f"It sent something that is not MCP: {one_line(str(message), 200)}\n")
                    else:
                        mend(getattr(message.message, "result", None))
                        await send.send(message)
                self._end("It closed the connection.")

        program = partial(running, self._server, self._root, self._environment, self._end)
        async with program() if self._spec.command else self._http() as (incoming, outgoing):
            passing = asyncio.create_task(pass_on(incoming))
            try:
                with receive:
                    yield receive, outgoing
            finally:
                passing.cancel()

    @asynccontextmanager
    async def _http(self) -> AsyncIterator[Any]:
        async def on_response(response: httpx2.Response) -> None:
            if response.request.method == "POST" and response.request.url == httpx2.URL(self._spec.url):
                self._refusal = response.status_code * response.is_error
                if "html" in response.headers.get("content-type", "") and response.is_success:
                    self._end("That address is a web page, and no MCP server.")

        def make_client(**_: object) -> httpx2.AsyncClient:
            return httpx2.AsyncClient(
                headers=dict(self._spec.headers),
                auth=self._auth,
                timeout=httpx2.Timeout(None, connect=15),
                transport=async_transport(httpx2, pinned_trust(self._spec.url)),
                event_hooks={"response": [on_response]},
            )

        if self._spec.sse:
            async with sse_client(self._spec.url, httpx_client_factory=make_client) as streams:  # type: ignore[arg-type]
                yield streams
            return
        async with (
            make_client() as http,
            streamable_http_client(
                self._spec.url, http_client=http, max_sse_event_size=LARGEST_MESSAGE_BYTES
            ) as streams,
        ):
            yield streams


def _first(error: BaseException) -> BaseException:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    return error
