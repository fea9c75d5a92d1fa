"""The HTTP server, for `wakeline serve` and for /web beside the terminal app."""

import asyncio
import mimetypes
import signal
import socket
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

import uvicorn

from wakeline.config.disk.private_files import write_private
from wakeline.config.gateway import address_file, given_tokens
from wakeline.config.network.pinned_certificates import with_fingerprint
from wakeline.core.confirmation import Confirm
from wakeline.core.web_address import Listening, WebLink
from wakeline.gateway.app import make_app
from wakeline.gateway.browser.front_end import browser_front_end
from wakeline.gateway.guard.middleware import Guard
from wakeline.gateway.sessions.hub import Hub
from wakeline.gateway.sessions.recovery import carry_on_runs
from wakeline.host.handle.workspace import WorkspaceHandle
from wakeline.host.host import Host
from wakeline.host.network.listener import Listener, listen
from wakeline.host.network.server_tokens import ServerTokens, server_tokens
from wakeline.host.options import SessionOptions


class _Server(uvicorn.Server):
    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        """Leave the signals alone, since we handle them ourselves."""
        yield


class Gateway:
    @classmethod
    async def start(
        cls,
        host: Host,
        workspace: WorkspaceHandle,
        wanted: Listening,
        confirm: Confirm | None = None,
        *,
        or_any_port: bool = False,
    ) -> "Gateway":
        """Begin to serve. `confirm` asks the user of the terminal, if the gateway was started from one."""
        keep = not host.no_state
        tokens = await asyncio.to_thread(lambda: server_tokens("gateway", given_tokens(), keep=keep))
        usual_port = workspace.config.fields.port
        listener = await asyncio.to_thread(
            listen, wanted, tokens, usual_port=usual_port, or_any_port=or_any_port, keep=keep
        )
        if keep:
            await asyncio.to_thread(_note_address, listener)
        await asyncio.to_thread(mimetypes.init)  # Otherwise the first page that is served would read their tables.
        return cls(Hub(host, workspace, browser_front_end(confirm)), wanted, tokens, listener)

    def __init__(self, hub: Hub, wanted: Listening, tokens: ServerTokens, listener: Listener) -> None:
        self.hub = hub
        self.wanted = wanted
        self.tokens = tokens
        self._listener = listener
        machine = socket.gethostname()
        short_name = machine.partition(".")[0]
        machine_names = wanted.host, machine, f"{short_name}.local"
        config = uvicorn.Config(
            Guard(make_app(self.hub), self.tokens.values, machine_names),
            interface="asgi3",
            http="h11",
            ws="none",
            lifespan="off",
            log_config=None,
            access_log=False,
            proxy_headers=False,
            server_header=False,
            timeout_graceful_shutdown=1,
            **self._listener.uvicorn_options,
        )
        self._server = _Server(config)
        self._serving = asyncio.create_task(self._server.serve([self._listener.socket]))

    def link(self, workspace: WorkspaceHandle, session_id: str = "") -> WebLink:
        """Return the link that pairs a browser. The gateway shows that workspace from now on."""
        self.hub.workspace = workspace
        listener = self._listener
        return WebLink(
            listener.url,
            token=self.tokens.values[0],
            session=session_id,
            reachable=listener.is_reachable,
            fingerprint=listener.fingerprint,
        )

    async def close(self) -> None:
        if not self.hub.host.no_state:
            with suppress(OSError):
                await asyncio.to_thread(address_file(self._listener.port).unlink)
        self.hub.end_streams()
        self._server.should_exit = True
        try:
            await self._serving
        finally:
            self._listener.socket.close()
            await self.hub.close()


def _note_address(listener: Listener) -> None:
    """Let `wakeline gateway` on this machine find and trust us with no flags."""
    address = with_fingerprint(listener.local_url, listener.fingerprint) if listener.fingerprint else listener.local_url
    with suppress(OSError):
        write_private(address_file(listener.port), address.encode(), sync=False)


def _call_on_signals(stop: Callable[[], None]) -> None:
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        is_ignored = signal.getsignal(number) == signal.SIG_IGN  # nohup arranges that, for one.
        if number == signal.SIGINT or not is_ignored:
            with suppress(RuntimeError, ValueError):  # Only the main thread can handle signals.
                asyncio.get_running_loop().add_signal_handler(number, stop)


async def serve(
    host: Host, options: SessionOptions, wanted: Listening, announce: Callable[[WebLink, ServerTokens], None]
) -> None:
    """Serve until a signal comes."""
    stopped = asyncio.Event()
    _call_on_signals(stopped.set)
    try:
        # Opening a session checks the flags and the config, as any start does.
        first = await host.open(options, browser_front_end(None))
        workspace = first.workspace_handle
        await workspace.check_rules()
        await first.close()
        gateway = await Gateway.start(host, workspace, wanted)
        host.web.running = gateway
        announce(gateway.link(workspace), gateway.tokens)
        host.warm_up()
        await carry_on_runs(gateway.hub)
        await stopped.wait()
    finally:
        await host.close()
