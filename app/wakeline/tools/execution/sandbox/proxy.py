"""The only way out of a session's loopback: an HTTP proxy, and the ports of this machine that config names."""

import asyncio
import logging
import re
import socket
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from http import HTTPStatus
from http.client import HTTP_PORT
from urllib.parse import urlsplit

from wakeline.config.network.allowed_hosts import AllowedHosts
from wakeline.core.text import one_line
from wakeline.tools.execution.sandbox.egress import HostRefusedError, Streams, connect, connect_locally
from wakeline.tools.execution.sandbox.loopback import Loopback

log = logging.getLogger(__name__)

_MOST_CONNECTIONS = 200  # More wait their turn, so that a command cannot use up this process's descriptors.
_MOST_REFUSALS = 10
_PIECE_BYTES = 256 * 1024
_HOST = re.compile(r"[a-z0-9_.:-]{1,254}")
_NOT_PASSED_ON = ("host", "connection", "proxy-connection", "proxy-authorization", "keep-alive")

Handler = Callable[[Streams], Awaitable[None]]


class SandboxProxy:
    def __init__(self, loopback: Loopback, hosts: Callable[[], AllowedHosts]) -> None:
        """`hosts` is asked at each connection, so a change of config holds for running commands too."""
        self._loopback = loopback
        self._hosts = hosts
        self._refused: dict[str, str] = {}  # each one's description, by the entry that would allow it
        self._slots = asyncio.Semaphore(_MOST_CONNECTIONS)
        self._tasks: set[asyncio.Task[None]] = set()
        self._forwarded: dict[int, asyncio.Task[None]] = {}  # by port
        listener = loopback.listen(0)
        self._address = f"http://127.0.0.1:{listener.getsockname()[1]}"
        self._serve(listener, self._proxy)

    @property
    def variables(self) -> dict[str, str]:
        """The variables that send a command's requests here, except those for the session's own servers."""
        lower_case = dict.fromkeys(("http_proxy", "https_proxy", "all_proxy"), self._address)
        lower_case["no_proxy"] = "localhost,.localhost,127.0.0.1,0.0.0.0,::1"
        upper_case = {name.upper(): value for name, value in lower_case.items()}
        return lower_case | upper_case | {"NODE_USE_ENV_PROXY": "1"}

    def forward_local_ports(self) -> None:
        """Have each port of this machine that config now names appear under its own number."""
        wanted = self._hosts().local_ports
        for port in self._forwarded.keys() - wanted:
            self._forwarded.pop(port).cancel()
        for port in wanted - self._forwarded.keys():
            try:
                self._forwarded[port] = self._serve(self._loopback.listen(port), partial(self._forward, port))
            except OSError as error:  # A server of the session's has it, or it is a privileged one.
                log.warning("Port %s is not passed into the sandbox: %s", port, error)

    def take_refusals(self) -> dict[str, str]:
        """Return a description of each host refused since the last call, by the entry that would allow it."""
        refused, self._refused = self._refused, {}
        return refused

    def close(self) -> None:
        for task in self._tasks:
            task.cancel()

    def _serve(self, listener: socket.socket, handler: Handler) -> asyncio.Task[None]:
        async def accept() -> None:
            while True:
                async with self._slots:  # Wait for a free slot, but take none while nobody connects.
                    pass
                connection, _ = await asyncio.get_running_loop().sock_accept(listener)
                self._start(self._handle(connection, handler), closing=connection)
                await asyncio.sleep(0)  # The new task takes its slot now.

        return self._start(accept(), closing=listener)

    def _start(self, work: Awaitable[None], closing: socket.socket) -> asyncio.Task[None]:
        task = asyncio.ensure_future(work)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        task.add_done_callback(lambda _: closing.close())
        return task

    async def _handle(self, connection: socket.socket, handler: Handler) -> None:
        async with self._slots:
            reader, writer = await asyncio.open_connection(sock=connection)
            try:
                with suppress(OSError, asyncio.IncompleteReadError, asyncio.LimitOverrunError):
                    await handler(Streams(reader, writer))
                    writer.close()
                    await writer.wait_closed()
            finally:
                writer.transport.abort()

    async def _forward(self, port: int, inside: Streams) -> None:
        try:
            await _relay(inside, await connect_locally(port, self._hosts()))
        except HostRefusedError as refusal:
            self._record_refusal(refusal)

    async def _proxy(self, inside: Streams) -> None:
        reader, writer = inside
        request = _parse_request((await reader.readuntil(b"\r\n\r\n")).decode("latin-1"))
        if request is None:
            writer.write(
                _error_response(HTTPStatus.BAD_REQUEST, "This is the sandbox's proxy, and that is no request for it")
            )
            return
        try:
            outside = await connect(request.host, request.port, self._hosts())
        except HostRefusedError as refusal:
            self._record_refusal(refusal)
            writer.write(_error_response(HTTPStatus.FORBIDDEN, f"The sandbox does not allow {refusal.description}"))
            return
        except (OSError, UnicodeError) as error:
            cause = one_line(str(error)) or "it timed out"
            writer.write(_error_response(HTTPStatus.BAD_GATEWAY, f"{request.host} cannot be reached ({cause})"))
            return
        if request.head:
            outside.writer.write(request.head.encode("latin-1"))
        else:
            writer.write(b"HTTP/1.1 200 Connection established\r\n\r\n")
        await _relay(inside, outside)

    def _record_refusal(self, refusal: HostRefusedError) -> None:
        if len(self._refused) < _MOST_REFUSALS:
            self._refused[refusal.entry] = refusal.description


@dataclass(frozen=True, slots=True)
class _Request:
    host: str
    port: int
    head: str  # of a plain HTTP request, as its host expects it; empty for a tunnel


def _parse_request(head: str) -> _Request | None:
    request_line, *headers = head.removesuffix("\r\n\r\n").split("\r\n")
    try:
        method, target, version = request_line.split(" ")
        url = urlsplit(f"//{target}" if method == "CONNECT" else target)
        port = url.port or HTTP_PORT
    except ValueError:
        return None
    host = url.hostname or ""
    if not _HOST.fullmatch(host) or url.scheme not in ("", "http"):
        return None
    if method == "CONNECT":
        return _Request(host, port, "")

    path = url.path or "/"
    if url.query:
        path += f"?{url.query}"
    kept = [header for header in headers if header.partition(":")[0].strip().lower() not in _NOT_PASSED_ON]
    # The connection leads to this one host, so the client must not use it again for another.
    ours = [f"Host: {url.netloc.rpartition('@')[2]}", "Connection: close"]
    return _Request(host, port, "\r\n".join([f"{method} {path} {version}", *ours, *kept, "", ""]))


def _error_response(status: HTTPStatus, sentence: str) -> bytes:
    """Return an answer with the sentence in its status line too, as most programs show no more of a refused tunnel."""
    text = sentence.encode("ascii", errors="replace")
    head = b"HTTP/1.1 %d %s\r\nContent-Type: text/plain\r\nContent-Length: %d\r\nConnection: close\r\n\r\n"
    return head % (status, text, len(text) + 1) + text + b"\n"


async def _relay(inside: Streams, outside: Streams) -> None:
    """Pass bytes both ways until the host has no more to say."""
    sending = asyncio.create_task(_copy(inside.reader, outside.writer))
    try:
        await _copy(outside.reader, inside.writer)
    finally:
        sending.cancel()
        outside.writer.transport.abort()


async def _copy(source: asyncio.StreamReader, destination: asyncio.StreamWriter) -> None:
    try:
        while piece := await source.read(_PIECE_BYTES):
            destination.write(piece)
            await destination.drain()
        if destination.can_write_eof():
            destination.write_eof()
    except OSError:
        destination.transport.abort()
