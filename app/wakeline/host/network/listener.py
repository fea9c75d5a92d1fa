"""Opening a port for the gateway or the executor. Off loopback that takes a long token, and encryption."""

import errno
import ipaddress
import socket
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import psutil

from wakeline.core.answers import Listening
from wakeline.core.errors import UsageError
from wakeline.host.network.server_tokens import ServerTokens

if TYPE_CHECKING:
    from wakeline.host.network.certificate import Certificate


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


def listen(wanted: Listening, tokens: ServerTokens, *, usual_port: int, or_any_port: bool, keep: bool) -> Listener:
    """`or_any_port` is for when the usual port is taken. `keep` is whether a certificate that we make stays on disk."""
    if bool(wanted.tls_cert) != bool(wanted.tls_key):
        raise UsageError("--tls-cert and --tls-key go together.")
    if wanted.port is None:
        bound = _bind(wanted.host, usual_port, or_any=or_any_port)
    else:
        bound = _bind(wanted.host, wanted.port, or_any=False)
    try:
        # What is judged is the address that the name came to.
        address, port = ipaddress.ip_address(bound.getsockname()[0]), bound.getsockname()[1]
        name = local_name = wanted.host
        if address.is_unspecified:
            name, local_name = own_address(), "::1" if address.version == 6 else "127.0.0.1"
        if wanted.behind_proxy or not address.is_loopback:
            tokens.refuse_short()
        certificate = None
        if wanted.tls_cert or not (address.is_loopback or wanted.behind_proxy):
            certificate = _certificate(wanted, name, keep=keep)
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


def _certificate(wanted: Listening, name: str, *, keep: bool) -> "Certificate":
    from wakeline.host.network.certificate import given_certificate, own_certificate  # Loopback is spared this import.

    if wanted.tls_cert:
        return given_certificate(Path(wanted.tls_cert), Path(wanted.tls_key))
    return own_certificate([name, own_address()], keep=keep)


def _url(scheme: str, name: str, port: int) -> str:
    return f"{scheme}://[{name}]:{port}" if ":" in name else f"{scheme}://{name}:{port}"


def _bind(host: str, port: int, *, or_any: bool) -> socket.socket:
    try:
        return socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET, backlog=512
        )
    except (OSError, OverflowError, UnicodeError) as error:
        if or_any and getattr(error, "errno", 0) == errno.EADDRINUSE:
            return _bind(host, 0, or_any=False)
        why = getattr(error, "strerror", None) or error
        raise UsageError(f"Cannot listen on {host}, port {port}: {why}. Choose another with --port.") from None


def own_address() -> str:
    """The one that a phone on the same network is likeliest to reach."""
    links = psutil.net_if_stats()
    found = [
        (name.startswith(("docker", "br-", "veth", "virbr", "tun", "utun")), each.address)
        for name, addresses in psutil.net_if_addrs().items()
        for each in addresses
        if each.family == socket.AF_INET and name in links and links[name].isup
        if not each.address.startswith(("127.", "169.254."))
    ]
    return min(found, key=lambda pair: pair[0])[1] if found else "127.0.0.1"
