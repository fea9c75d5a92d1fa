"""wakeline serve"""

import asyncio
import os
import sys
from argparse import Namespace
from functools import cache

from wakeline.cli.launching import launch_of
from wakeline.cli.printing import say, warn
from wakeline.core.commands import Listening, WebLink
from wakeline.core.qr import qr_lines
from wakeline.gateway.serving import serve
from wakeline.host.announcements import Announcement
from wakeline.host.host import Host


def _announce(link: WebLink) -> None:
    """Output that goes to a file is a log, so it gets no token that the user already has."""
    on_screen = sys.stdout.isatty()
    warn(*link.warnings)
    say(f"The gateway and the web app are at {link.url}")
    if link.token_is_ours:
        say(f"Token: {link.token}")
    if link.token_is_ours or on_screen:
        say(f"This link pairs a browser: {link.whole}")
    if on_screen and link.reachable:
        print("\n".join(f"\x1b[30;107m{line}\x1b[0m" for line in qr_lines(link.whole)))
    sys.stdout.flush()


def run(args: Namespace) -> int:
    wanted = Listening(args.host, args.port, *map(os.path.expanduser, (args.tls_cert, args.tls_key)))

    warn_once = cache(warn)  # Every session is given the folder's warnings.

    def show(notice: Announcement) -> None:
        if notice.level == "warning":
            warn_once(notice.text)
        else:
            warn(notice.text)

    async def main() -> None:
        await serve(Host(launch_of(args), show), wanted, _announce)

    asyncio.run(main())
    return 0
