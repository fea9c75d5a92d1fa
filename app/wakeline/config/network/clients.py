"""HTTP clients that honour the usual proxy and certificate variables."""

import os
import ssl
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from types import ModuleType
from typing import Any

import httpx

from wakeline.config.network.proxies import Proxy, proxy_for
from wakeline.core.errors import UsageError

_CA_VARIABLES = ("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE")


def ca_file() -> str | None:
    return next((os.environ[name] for name in _CA_VARIABLES if os.environ.get(name)), None)


@cache
def _tls_context(file: str | None) -> ssl.SSLContext:
    try:
        return ssl.create_default_context(cafile=file) if file else httpx.create_ssl_context()
    except OSError as error:
        names = ", ".join(_CA_VARIABLES)
        raise UsageError(f"The certificates in {file} cannot be read ({error.strerror}). Check {names}.") from error


def tls_context() -> ssl.SSLContext:
    """Return the context that trusts the usual certificates, or those of the file that a variable names."""
    return _tls_context(ca_file())


class _Routes:
    """Keeps a library's own transport for each route: the direct one, and each proxy that has been needed.

    A client that is given a transport does not read the proxy variables itself. That is the point, as httpx fails on
    forms that other programs accept, even for a request that would not use a proxy.
    """

    def __init__(self, library: ModuleType, transport_class: type, tls: ssl.SSLContext | None = None) -> None:
        self._library = library
        self._transport_class = transport_class
        self._tls_context = tls or tls_context()
        self._transports: dict[Proxy | None, Any] = {}

    @contextmanager
    def _transport_for(self, request: Any) -> Iterator[Any]:
        """Yield a request's transport. A proxy's failure is raised as the library's ProxyError, naming the variable."""
        library = self._library
        try:
            proxy = proxy_for(str(request.url))
        except UsageError as error:
            raise library.ProxyError(str(error)) from None
        except ValueError as error:
            raise library.InvalidURL(str(error)) from None
        if proxy not in self._transports:
            self._transports[proxy] = self._transport_class(
                verify=self._tls_context, proxy=proxy.url if proxy else None
            )
        try:
            yield self._transports[proxy]
        except (library.ConnectError, library.ConnectTimeout, library.ProxyError) as error:
            if not proxy:
                raise
            cause = str(error) or "it timed out"
            raise library.ProxyError(
                f"The proxy in {proxy.variable} gave no connection to {request.url.host} ({cause}). "
                "Check that variable and NO_PROXY."
            ) from error


class _AsyncRoutes(_Routes, httpx.AsyncBaseTransport):
    async def handle_async_request(self, request: Any) -> Any:
        with self._transport_for(request) as transport:
            return await transport.handle_async_request(request)

    async def aclose(self) -> None:
        for transport in self._transports.values():
            await transport.aclose()


class _BlockingRoutes(_Routes, httpx.BaseTransport):
    def handle_request(self, request: Any) -> Any:
        with self._transport_for(request) as transport:
            return transport.handle_request(request)

    def close(self) -> None:
        for transport in self._transports.values():
            transport.close()


def async_transport(library: ModuleType, tls: ssl.SSLContext | None = None) -> Any:
    """Make the transport for an AsyncClient of `library`, which is httpx or httpx2."""
    return _AsyncRoutes(library, library.AsyncHTTPTransport, tls)


def blocking_transport(library: ModuleType) -> Any:
    """Make the transport for a Client of `library`, which is httpx or httpx2."""
    return _BlockingRoutes(library, library.HTTPTransport)


def http_client(*, tls: ssl.SSLContext | None = None, **options: Any) -> httpx.AsyncClient:
    """Make a client with httpx's `options`. `tls` replaces the usual choice of which certificates to trust."""
    return httpx.AsyncClient(transport=async_transport(httpx, tls), **options)
