"""Listening: for `wakeline serve`, and for /web beside the terminal app."""

import asyncio
import errno
import ipaddress
import signal
import socket
import ssl
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

import psutil
import uvicorn

from wakeline.config.gateway import DEFAULT_PORT, server_tokens
from wakeline.core.commands import Listening, WebLink
from wakeline.core.errors import UsageError
from wakeline.gateway.app import make_app
from wakeline.gateway.guard import Guard
from wakeline.gateway.hub import Hub
from wakeline.gateway.steering import carry_on_runs
from wakeline.host.host import Host
from wakeline.host.project import Project

_SHORTEST_SAFE_TOKEN = 16


class _Server(uvicorn.Server):
    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        """They are ours to handle."""
        yield


def _check_certificate(wanted: Listening) -> None:
    if bool(wanted.tls_cert) != bool(wanted.tls_key):
        raise UsageError("--tls-cert and --tls-key go together.")
    try:
        if wanted.tls_cert:
            ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER).load_cert_chain(wanted.tls_cert, wanted.tls_key, lambda: "")
    except OSError as error:
        why = (
            "They must be a matching pair, in PEM, with no password"
            if isinstance(error, ssl.SSLError)
            else error.strerror
        )
        raise UsageError(f"{wanted.tls_cert} and {wanted.tls_key} cannot be used. {why}.") from None


def _listen(host: str, port: int, *, or_any: bool) -> socket.socket:
    try:
        return socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET, backlog=512
        )
    except (OSError, OverflowError, UnicodeError) as error:
        if or_any and getattr(error, "errno", 0) == errno.EADDRINUSE:
            return _listen(host, 0, or_any=False)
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


class Gateway:
    def __init__(self, host: Host, project: Project, wanted: Listening, *, or_any_port: bool = False) -> None:
        _check_certificate(wanted)
        self.wanted = wanted
        self._tokens, self._token_is_ours = server_tokens(keep=not host.launch.no_state)
        port = project.config.values.get("port", DEFAULT_PORT) if wanted.port is None else wanted.port
        self._socket = _listen(wanted.host, port, or_any=or_any_port and wanted.port is None)
        self.hub = Hub(host, project)
        machine = socket.gethostname()
        config = uvicorn.Config(
            Guard(make_app(self.hub), self._tokens, (wanted.host, machine, f"{machine.partition('.')[0]}.local")),
            interface="asgi3",
            http="h11",
            ws="none",
            lifespan="off",
            log_config=None,
            access_log=False,
            proxy_headers=False,
            server_header=False,
            timeout_graceful_shutdown=1,
            ssl_certfile=wanted.tls_cert or None,
            ssl_keyfile=wanted.tls_key or None,
        )
        self._server = _Server(config)
        self._serving = asyncio.create_task(self._server.serve([self._socket]))

    def link(self, project: Project, session_id: str = "") -> WebLink:
        """The gateway shows that project from now on."""
        self.hub.project = project
        bound, port = self._socket.getsockname()[:2]
        address = ipaddress.ip_address(bound)
        name = own_address() if address.is_unspecified else self.wanted.host
        url = f"{'https' if self.wanted.tls_cert else 'http'}://{f'[{name}]' if ':' in name else name}:{port}"
        warnings = []
        if not address.is_loopback and not self.wanted.tls_cert:
            warnings.append(
                "Other machines can reach this without TLS: the token and all that is said can be read on the way, "
                "and a phone will not lend its microphone. Give --tls-cert and --tls-key."
            )
        if not address.is_loopback and min(map(len, self._tokens)) < _SHORTEST_SAFE_TOKEN:
            warnings.append("The token is short enough to guess, and whoever has it can run commands here.")
        return WebLink(url, self._tokens[0], session_id, not address.is_loopback, self._token_is_ours, tuple(warnings))

    async def close(self) -> None:
        self.hub.end_streams()
        self._server.should_exit = True
        try:
            await self._serving
        finally:
            self._socket.close()
            await self.hub.close()


async def serve(host: Host, wanted: Listening, announce: Callable[[WebLink], None]) -> None:
    """Until a signal comes."""
    stopped = asyncio.Event()
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) != signal.SIG_IGN or number == signal.SIGINT:  # as under nohup
            with suppress(RuntimeError, ValueError):  # not the main thread
                asyncio.get_running_loop().add_signal_handler(number, stopped.set)
    host.has_screens = True
    try:
        first = await host.start()  # which checks the flags, the config and the rules as any start does
        first.project.rules()
        await host.release(first)
        host.web = gateway = Gateway(host, first.project, wanted)
        announce(gateway.link(first.project))
        host.worker.warm_up()
        await carry_on_runs(gateway.hub)
        await stopped.wait()
    finally:
        await host.close()
