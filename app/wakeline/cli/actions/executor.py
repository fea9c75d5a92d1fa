"""Serving this workspace's file and command tools over MCP."""

import asyncio
import sys
from argparse import Namespace

from wakeline.cli.launch_options import launch_of
from wakeline.cli.listen_options import listening_of
from wakeline.cli.output import warn
from wakeline.config import environment
from wakeline.config.network.pinned_certificates import with_fingerprint
from wakeline.config.session_settings import resolve_settings
from wakeline.core.errors import UsageError
from wakeline.core.text import one_line
from wakeline.core.web_address import Listening
from wakeline.executor.transports import serve_http, serve_stdio
from wakeline.host.executor.tool_runner import ToolRunner
from wakeline.host.launch import Launch
from wakeline.host.network.listener import listen
from wakeline.host.network.server_tokens import server_tokens
from wakeline.host.workspace.checkout import Checkout
from wakeline.ledger.store import Store
from wakeline.tools.execution.sandbox import Sandbox


def serve_tools(args: Namespace, usual_port: int) -> None:
    asyncio.run(_serve(launch_of(args), args, usual_port))


async def _serve(launch: Launch, args: Namespace, usual_port: int) -> None:
    checkout = Checkout(launch.workspace, Store.at(launch.state_file), launch.session_options.access)
    await checkout.refresh(None, warn)
    warn(*checkout.rules().warnings)
    runner = ToolRunner(checkout, _sandbox(launch, checkout), lambda text: warn(one_line(text, 300)))
    listening = listening_of(args)
    wants_http = args.http or args.host or listening != Listening()
    if not wants_http:
        await serve_stdio(runner)
        return

    users_token = environment.variable("EXECUTOR_TOKEN")
    tokens = server_tokens("executor", [users_token] if users_token else [], keep=True)
    if tokens.is_ours and sys.stderr.isatty():
        about_token = f"Authorization: Bearer {tokens.values[0]}"
    else:
        about_token = tokens.whereabouts()
    listener = listen(listening, tokens, usual_port=usual_port, or_any_port=False, keep=True)
    url = f"{listener.url}/mcp"
    if listener.fingerprint:
        url = with_fingerprint(url, listener.fingerprint)
    warn(f"Serving {checkout.root} at {url}", about_token)
    await serve_http(runner, listener, listening, tokens.values[0])


def _sandbox(launch: Launch, checkout: Checkout) -> Sandbox | None:
    if not resolve_settings(launch.flags, checkout.config).sandbox:
        return None
    sandbox = Sandbox(lambda: checkout.config.fields.sandbox_hosts)
    if sandbox.problem:
        raise UsageError(f"There is no sandbox: {sandbox.problem}. Nobody can be asked here, so nothing is served.")
    return sandbox
