"""Opening a port for the gateway or the executor. Off loopback that takes a long token, and encryption."""

import errno
import ipaddress
import socket
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import psutil

from wakeline.core.errors import UsageError
from wakeline.core.web_address import Listening
from wakeline.host.network.server_tokens import ServerTokens

if TYPE_CHECKING:
    from wakeline.host.network.certificate import Certificate  # Loopback is spared this slow import.

_VIRTUAL_INTERFACES = ("docker", "br-", "veth", "virbr", "tun", "utun")
_LOCAL_PREFIXES = ("127.", "169.254.")  # loopback and link-local addresses


@dataclass(frozen=True, slots=True)
class Listener:
    socket: socket.socket
    url: str  # for other machines too, if they can reach it
    local_url: str
    is_reachable: bool  # from other machines, other than through a proxy
    certificate: "Certificate | None"

    @property
    def port(self) -> int:
        return int(self.socket.getsockname()[1])

    @property
    def fingerprint(self) -> str:
        return self.certificate.fingerprint if self.certificate else ""

    @property
    def uvicorn_options(self) -> dict[str, Any]:
        certificate = self.certificate
        return {"ssl_context_factory": lambda *_: certificate.context} if certificate else {}


def listen(listening: Listening, tokens: ServerTokens, *, usual_port: int, or_any_port: bool, keep: bool) -> Listener:
    """Open the port.

    With `or_any_port`, a free one is used if the usual one is taken. With `keep`, a certificate that we make stays on
    disk.
    """
    if bool(listening.tls_cert) != bool(listening.tls_key):
        raise UsageError("--tls-cert and --tls-key go together.")
    if listening.port is None:
        bound = _bind(listening.host, usual_port, or_any=or_any_port)
    else:
        bound = _bind(listening.host, listening.port, or_any=False)
    try:
        # What is judged is the address that the name came to.
        bound_host, port, *_ = bound.getsockname()
        address = ipaddress.ip_address(bound_host)
        if address.is_unspecified:
            name = own_address()
            local_name = "::1" if address.version == 6 else "127.0.0.1"
        else:
            name = local_name = listening.host
        if listening.behind_proxy or not address.is_loopback:
            tokens.refuse_short()
        certificate = None
        if listening.tls_cert or not (address.is_loopback or listening.behind_proxy):
            certificate = _certificate(listening, name, keep=keep)
    except BaseException:
        bound.close()
        raise
    scheme = "https" if certificate else "http"
    return Listener(
        bound,
        url=_url(scheme, name, port),
        local_url=_url(scheme, local_name, port),
        is_reachable=not address.is_loopback,
        certificate=certificate,
    )


def _certificate(listening: Listening, name: str, *, keep: bool) -> "Certificate":
    from wakeline.host.network.certificate import given_certificate, own_certificate  # Loopback is spared this import.

    if listening.tls_cert:
        return given_certificate(Path(listening.tls_cert), Path(listening.tls_key))
    return own_certificate([name, own_address()], keep=keep)


def _url(scheme: str, name: str, port: int) -> str:
    return f"{scheme}://[{name}]:{port}" if ":" in name else f"{scheme}://{name}:{port}"


def _bind(host: str, port: int, *, or_any: bool) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, port), family=family, backlog=512)
    except OSError as error:
        if or_any and error.errno == errno.EADDRINUSE:
            return _bind(host, 0, or_any=False)
        why = error.strerror or str(error)
    except (OverflowError, UnicodeError) as error:
        why = str(error)
    raise UsageError(f"Cannot listen on {host}, port {port}: {why}. Choose another with --port.")


def own_address() -> str:
    """Return the address of this machine that a phone on the same network is likeliest to reach."""
    statuses = psutil.net_if_stats()
    interfaces = psutil.net_if_addrs()
    real_first = sorted(interfaces, key=lambda name: name.startswith(_VIRTUAL_INTERFACES))
    for name in real_first:
        if name not in statuses or not statuses[name].isup:
            continue
        for entry in interfaces[name]:
            if entry.family == socket.AF_INET and not entry.address.startswith(_LOCAL_PREFIXES):
                return entry.address
    return "127.0.0.1"
