"""Serving the gateway and the web app."""

import asyncio
import sys
from argparse import Namespace
from functools import cache

from wakeline.cli.launch_options import launch_of
from wakeline.cli.listen_options import listening_of
from wakeline.cli.output import say, warn
from wakeline.config.network.pinned_certificates import with_fingerprint
from wakeline.core.qr import qr_lines
from wakeline.core.web_address import WebLink
from wakeline.gateway.server import serve
from wakeline.host.announcements import Announcement
from wakeline.host.host import Host
from wakeline.host.network.server_tokens import ServerTokens

_BLACK_ON_WHITE = "\x1b[30;107m"
_USUAL_COLOURS = "\x1b[0m"


def _announce(link: WebLink, tokens: ServerTokens) -> None:
    """Say where the gateway is. Output that is not a terminal may be a log, so it never gets the token."""
    on_screen = sys.stdout.isatty()
    lines = [f"The gateway and the web app are at {link.url}"]
    if link.fingerprint:
        lines.append(f"Its certificate's SHA-256 fingerprint, to compare with a browser's, is {link.fingerprint}")
        lines.append(f"wakeline trusts it with --gateway-url '{with_fingerprint(link.url, link.fingerprint)}'")
    if not on_screen:
        lines.append(tokens.whereabouts())
    elif tokens.is_ours:
        lines.append(f"Token: {link.token}")
    say("\n".join(lines))
    if on_screen:
        say(f"This link pairs a browser: {link.pairing_url}")
    if on_screen and link.reachable:
        print("\n".join(f"{_BLACK_ON_WHITE}{line}{_USUAL_COLOURS}" for line in qr_lines(link.pairing_url)))
    sys.stdout.flush()


def serve_gateway(args: Namespace) -> None:
    warn_once = cache(warn)  # Every session is given the folder's warnings.

    def show(notice: Announcement) -> None:
        if notice.level == "warning":
            warn_once(notice.text)
        else:
            warn(notice.text)

    async def main() -> None:
        launch = launch_of(args)
        await serve(Host(launch.host_options, notify=show), launch.session_options, listening_of(args), _announce)

    asyncio.run(main())
