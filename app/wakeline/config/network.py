"""HTTP clients that honour the usual proxy and certificate variables."""

import os
import ssl
from functools import cache
from typing import Any

import httpx

from wakeline.core.errors import UsageError

_CA_VARIABLES = ("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE")
THIS_MACHINE = ("all://localhost", "all://127.0.0.1", "all://[::1]")


def ca_file() -> str | None:
    return next((os.environ[name] for name in _CA_VARIABLES if os.environ.get(name)), None)


@cache
def _trust(file: str | None) -> ssl.SSLContext:
    try:
        return ssl.create_default_context(cafile=file) if file else httpx.create_ssl_context()
    except OSError as error:
        names = ", ".join(_CA_VARIABLES)
        raise UsageError(f"The certificates in {file} cannot be read ({error.strerror}). Check {names}.") from error


def trust() -> ssl.SSLContext:
    return _trust(ca_file())


def http_client(**options: Any) -> httpx.AsyncClient:
    """A server on this machine is reached directly: a proxy elsewhere could not reach it."""
    return httpx.AsyncClient(verify=trust(), mounts=dict.fromkeys(THIS_MACHINE), **options)
