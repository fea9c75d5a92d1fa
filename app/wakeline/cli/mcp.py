"""wakeline mcp"""

import asyncio
import ipaddress
import secrets
import shlex
import socket
from argparse import Namespace
from dataclasses import replace

from wakeline.cli.launching import launch_of
from wakeline.cli.printing import say, say_json, warn
from wakeline.config import environment
from wakeline.config.settings import resolve_settings
from wakeline.core.errors import UsageError, WakelineError
from wakeline.core.text import one_line
from wakeline.host import servers
from wakeline.host.host import Host
from wakeline.host.launch import Launch
from wakeline.host.project import Project
from wakeline.host.slash.registry import submit
from wakeline.ledger.store import Store
from wakeline.tools.running.sandbox import Sandbox

DEFAULT_PORT = 4478


def run(args: Namespace) -> int:
    launch = launch_of(args)
    if args.verb == "serve":
        return asyncio.run(_serve(launch, args))
    if args.verb == "add":
        words = [args.name, *filter(None, [args.target]), *args.more, *(f"--cwd={args.cwd}",) * bool(args.cwd)]
        words += [*(f"--header={each}" for each in args.header), *(f"--env={each}" for each in args.env)]
        name = servers.add_server([*words, "--", *args.after_dashes])
        say(f"Added {name}. `wakeline mcp list` starts it, and says how that went.")
        return 0
    return asyncio.run(_as_in_a_session(launch, args))


async def _as_in_a_session(launch: Launch, args: Namespace) -> int:
    reporting = args.verb in ("list", "sync")

    def notify(notice: object) -> None:
        text = getattr(notice, "text", "")
        if not (text.startswith("The MCP server") and args.verb != "tools"):  # which is said again on standard output
            warn(text)

    host = Host(replace(launch, resume=None), notify)
    try:
        session = await host.start()
        words = [args.verb, *filter(None, (getattr(args, name, None) for name in ("name", "tool")))]
        result = await submit(session, f"/mcp {shlex.join(words)}", typed=False)
        await session.idle()
        if session.failure:
            raise WakelineError(session.failure)
        wanted = [
            x for x in session.runtime.servers.all.values() if getattr(args, "name", None) in (None, "all", x.name)
        ]
        if reporting and args.json:
            say_json([servers.describe(session, each) for each in wanted])
        else:
            say(result.text or session.outcome)
        return int(args.verb == "sync" and any(each.problem for each in wanted))
    finally:
        await host.close()


async def _serve(launch: Launch, args: Namespace) -> int:
    project = Project(launch.workspace, Store.at(launch.state_file), launch.trust)
    await project.refresh(None, warn)
    warn(*project.rules().warnings)
    sandbox = Sandbox() if resolve_settings(launch.flags, project.config).sandbox else None
    if sandbox and sandbox.problem:
        raise UsageError(f"There is no sandbox: {sandbox.problem}. Nobody can be asked here, so nothing is served.")

    from wakeline.executor.serving import serve_http, serve_stdio
    from wakeline.executor.tools import Offered

    offered = Offered(project, sandbox, lambda text: warn(one_line(text, 300)))
    if not (args.http or args.host or args.port is not None):
        await serve_stdio(offered)
        return 0
    host, port = args.host or "127.0.0.1", DEFAULT_PORT if args.port is None else args.port
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except (OSError, OverflowError) as error:
        raise UsageError(f"Cannot listen on {host}, port {port}: {getattr(error, 'strerror', error)}.") from None
    address, port = listener.getsockname()[:2]
    token = environment.variable("EXECUTOR_TOKEN")
    warn(f"Serving {project.root} at http://{f'[{host}]' if ':' in host else host}:{port}/mcp")
    if not token:
        warn(f"Authorization: Bearer {(token := secrets.token_urlsafe(32))}")
    if not ipaddress.ip_address(address).is_loopback:
        warn("Other machines can reach this, and nothing on the way is encrypted. Prefer ssh, or a proxy with TLS.")
    await serve_http(offered, listener, host, token)
    return 0
