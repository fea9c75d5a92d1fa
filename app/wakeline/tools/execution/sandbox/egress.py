"""Connecting to a host on behalf of a sandboxed command, if config allows it."""

import asyncio
import base64
import re
import socket
from http.client import HTTP_PORT, HTTPS_PORT
from ipaddress import ip_address
from typing import NamedTuple
from urllib.parse import unquote, urlsplit

from wakeline.config.network.allowed_hosts import Address, AllowedHosts, as_address, is_this_machine
from wakeline.config.network.clients import tls_context
from wakeline.config.network.proxies import Proxy, proxy_for
from wakeline.core.errors import UsageError

_WAIT_FOR_EACH_ADDRESS_S = 10
_WAIT_FOR_A_PROXY_S = 30
_TUNNEL_OPENED = re.compile(rb"\s*\S+\s+200\s")  # as in "HTTP/1.1 200 OK"


class Streams(NamedTuple):
    reader: asyncio.StreamReader
    writer: asyncio.StreamWriter


class HostRefusedError(Exception):
    """Config does not allow a connection."""

    def __init__(self, description: str, entry: str) -> None:
        self.description = description
        self.entry = entry  # what `sandboxHosts` lacks


async def connect(host: str, port: int, allowed: AllowedHosts) -> Streams:
    """Connect to a host. Raise HostRefusedError if that is not allowed, and OSError if it cannot be reached."""
    # The name is checked before it is looked up, since a look-up is itself a message to the outside.
    if not allowed.names(host, port):
        address = as_address(host)
        raise HostRefusedError(host, _entry_for(address, port) if address else host)
    scheme = "http" if port == HTTP_PORT else "https"
    try:
        proxy = proxy_for(f"{scheme}://{_with_port(host, port)}")
    except UsageError as error:
        raise OSError(str(error)) from None

    try:
        records = await asyncio.get_running_loop().getaddrinfo(host, port, type=socket.SOCK_STREAM)
    except socket.gaierror:
        if not proxy:
            raise
        records = []  # Behind a proxy, often only the proxy can look a name up.
    addresses = [ip_address(socket_address[0]) for *_, socket_address in records]
    usable = [address for address in addresses if allowed.allows_address(address, port)]
    refused = [address for address in addresses if address not in usable]
    if refused and (proxy or not usable):  # A proxy could choose any of them.
        description = (
            f"the private address {refused[0]}" if as_address(host) else f"{host}, at the private {refused[0]}"
        )
        raise HostRefusedError(description, _entry_for(refused[0], port))
    if proxy:
        return await asyncio.wait_for(_tunnel(proxy, host, port), _WAIT_FOR_A_PROXY_S)
    return await _connect_to_any(usable, port)


async def connect_locally(port: int, allowed: AllowedHosts) -> Streams:
    """Connect to that port of this machine's own loopback."""
    if port not in allowed.local_ports:
        raise HostRefusedError(f"this machine's port {port}", f"localhost:{port}")
    return await _connect_to_any([ip_address("127.0.0.1"), ip_address("::1")], port)


async def _connect_to_any(addresses: list[Address], port: int) -> Streams:
    """Connect to the first address that answers. A second look-up of the name could give one that was not checked."""
    failure = OSError("it has no address")
    for address in addresses:
        try:
            connecting = asyncio.open_connection(str(address), port)
            return Streams(*await asyncio.wait_for(connecting, _WAIT_FOR_EACH_ADDRESS_S))
        except OSError as error:
            failure = error
    raise failure


async def _tunnel(proxy: Proxy, host: str, port: int) -> Streams:
    parts = urlsplit(proxy.url)
    if parts.scheme not in ("http", "https"):
        raise OSError(f"the sandbox needs an http:// or https:// proxy, and {proxy.variable} names another kind")
    lines = [f"CONNECT {_with_port(host, port)} HTTP/1.1", f"Host: {_with_port(host, port)}"]
    if parts.username:
        credentials = f"{unquote(parts.username)}:{unquote(parts.password or '')}"
        lines.append(f"Proxy-Authorization: Basic {base64.b64encode(credentials.encode()).decode()}")

    if parts.scheme == "https":
        reader, writer = await asyncio.open_connection(parts.hostname, parts.port or HTTPS_PORT, ssl=tls_context())
    else:
        reader, writer = await asyncio.open_connection(parts.hostname, parts.port or HTTP_PORT)
    try:
        writer.write("\r\n".join([*lines, "", ""]).encode())
        answer = await reader.readuntil(b"\r\n\r\n")
        if not _TUNNEL_OPENED.match(answer):
            raise OSError(f"the proxy in {proxy.variable} refused it")
    except BaseException:
        writer.close()
        raise
    return Streams(reader, writer)


def _with_port(host: str, port: int) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


def _entry_for(address: Address, port: int) -> str:
    """Return the entry of `sandboxHosts` that would allow this address."""
    return _with_port(str(address), port) if is_this_machine(address) else str(address)
