"""Adding, listing and switching MCP servers from the command line."""

import asyncio
import shlex
from argparse import Namespace
from dataclasses import asdict

from wakeline.cli.launch_options import launch_of
from wakeline.cli.output import say, say_json, warn
from wakeline.core.commands import Submit
from wakeline.core.errors import WakelineError
from wakeline.host.announcements import Announcement
from wakeline.host.front_end import FrontEnd
from wakeline.host.host import Host
from wakeline.host.launch import Launch
from wakeline.host.settings.mcp_entries import NewServer, save_server


def add_server(args: Namespace) -> None:
    launch_of(args)  # This refuses a --workspace that does not exist.
    positionals = [args.name, args.target] if args.target else [args.name]
    server = NewServer(
        positionals=positionals + args.more,
        headers=args.header,
        variables=args.env,
        folder=args.cwd or None,
        command=args.after_dashes,
    )
    name = save_server(server)
    say(f"Added {name}. `wakeline mcp list` starts it, and says how that went.")


def run_as_slash_command(args: Namespace) -> int:
    """Run the verb as /mcp in a new session, and return the exit code."""
    return asyncio.run(_run_in_session(launch_of(args), args))


async def _run_in_session(launch: Launch, args: Namespace) -> int:
    def notify(announcement: Announcement) -> None:
        is_in_the_report = announcement.text.startswith("The MCP server") and args.verb != "tools"
        if not is_in_the_report:
            warn(announcement.text)

    host = Host(launch.host_options, notify=notify)
    try:
        session = await host.open(launch.session_options.for_new(launch.workspace), FrontEnd())
        words = filter(None, [args.verb, args.name, args.tool])
        outcome = await session.send(Submit(f"/mcp {shlex.join(words)}"))
        work = await session.idle()
        if work.failure:
            raise WakelineError(work.failure)
        servers = [server for server in await session.lookups.servers() if args.name in (None, "all", server.name)]
        if args.verb in ("list", "sync") and args.json:
            say_json([asdict(server) for server in servers])
        else:
            say(outcome.text or work.report)
        sync_failed = args.verb == "sync" and any(server.problem for server in servers)
        return 1 if sync_failed else 0
    finally:
        await host.close()
