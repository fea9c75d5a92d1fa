"""wakeline mcp"""

import asyncio
import shlex
import sys
from argparse import Namespace
from dataclasses import asdict

from wakeline.cli.launch_options import launch_of
from wakeline.cli.listen_options import listening_of
from wakeline.cli.output import say, say_json, warn
from wakeline.config import environment
from wakeline.config.network.pinned_certificates import with_fingerprint
from wakeline.config.session_settings import resolve_settings
from wakeline.core.answers import Listening
from wakeline.core.commands import Submit
from wakeline.core.errors import UsageError, WakelineError
from wakeline.core.text import one_line
from wakeline.host.announcements import Announcement
from wakeline.host.checkout import Checkout
from wakeline.host.front_end import FrontEnd
from wakeline.host.host import Host
from wakeline.host.launch import Launch
from wakeline.host.network.listener import listen
from wakeline.host.network.server_tokens import server_tokens
from wakeline.host.settings import mcp_servers
from wakeline.ledger.store import Store
from wakeline.tools.execution.sandbox import Sandbox

DEFAULT_PORT = 4478


def run(args: Namespace) -> int:
    launch = launch_of(args)
    if args.verb == "serve":
        return asyncio.run(_serve(launch, args))
    if args.verb == "add":
        words = [args.name, *filter(None, [args.target]), *args.more, *(f"--cwd={args.cwd}",) * bool(args.cwd)]
        words += [*(f"--header={each}" for each in args.header), *(f"--env={each}" for each in args.env)]
        name = mcp_servers.add_server([*words, "--", *args.after_dashes])
        say(f"Added {name}. `wakeline mcp list` starts it, and says how that went.")
        return 0
    return asyncio.run(_as_in_a_session(launch, args))


async def _as_in_a_session(launch: Launch, args: Namespace) -> int:
    reporting = args.verb in ("list", "sync")

    def notify(notice: Announcement) -> None:
        text = notice.text
        if not (text.startswith("The MCP server") and args.verb != "tools"):  # which is said again on standard output
            warn(text)

    host = Host(launch.host_options, notify=notify)
    try:
        session = await host.open(launch.session_options.for_new(launch.workspace), FrontEnd())
        name = getattr(args, "name", None)
        words = filter(None, [args.verb, name, getattr(args, "tool", None)])
        outcome = await session.send(Submit(f"/mcp {shlex.join(words)}"))
        work = await session.idle()
        if work.failure:
            raise WakelineError(work.failure)
        servers = [server for server in await session.lookups.servers() if name in (None, "all", server.name)]
        if reporting and args.json:
            say_json([asdict(server) for server in servers])
        else:
            say(outcome.text or work.report)
        return int(args.verb == "sync" and any(server.problem for server in servers))
    finally:
        await host.close()


async def _serve(launch: Launch, args: Namespace) -> int:
    checkout = Checkout(launch.workspace, Store.at(launch.state_file), launch.session_options.access)
    await checkout.refresh(None, warn)
    warn(*checkout.rules().warnings)
    is_confined = resolve_settings(launch.flags, checkout.config).sandbox
    sandbox = Sandbox(lambda: checkout.config.fields.sandbox_hosts) if is_confined else None
    if sandbox and sandbox.problem:
        raise UsageError(f"There is no sandbox: {sandbox.problem}. Nobody can be asked here, so nothing is served.")

    from wakeline.executor.transports import serve_http, serve_stdio
    from wakeline.host.executor.tool_runner import ToolRunner

    runner = ToolRunner(checkout, sandbox, lambda text: warn(one_line(text, 300)))
    wanted = listening_of(args)
    if not (args.http or args.host or wanted != Listening()):
        await serve_stdio(runner)
        return 0
    given = environment.variable("EXECUTOR_TOKEN")
    tokens = server_tokens("executor", [given] if given else [], keep=True)
    about_token = (
        f"Authorization: Bearer {tokens.values[0]}" if tokens.is_ours and sys.stderr.isatty() else tokens.whereabouts()
    )
    listener = listen(wanted, tokens, usual_port=DEFAULT_PORT, or_any_port=False, keep=True)
    url = f"{listener.url}/mcp"
    warn(
        f"Serving {checkout.root} at {with_fingerprint(url, listener.fingerprint) if listener.fingerprint else url}",
        about_token,
    )
    await serve_http(runner, listener, wanted, tokens.values[0])
    return 0
