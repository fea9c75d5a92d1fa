"""Starting and leaving the app."""

import os
import signal
import sys
from contextlib import suppress
from typing import TYPE_CHECKING

from wakeline.core.text import for_terminal
from wakeline.host.launch import Launch
from wakeline.tui.app import WakelineApp
from wakeline.tui.link.host_link import HostLink

if TYPE_CHECKING:  # The host is imported only after the first frame.
    from wakeline.host.host import StartWeb


def run_app(launch: Launch, first_message: str, *, colour: bool, start_web: "StartWeb") -> int:
    """Run the app until the user leaves it, and return the exit code."""
    link = HostLink(launch, start_web=start_web)
    app = _make_app(link, first_message, colour=colour)

    def on_hang_up(number: int, _: object) -> None:
        # Textual cannot leave by itself: it would wait for ever to write to a terminal that has gone.
        signal.signal(number, signal.SIG_IGN)
        try:
            link.close()
        finally:
            os._exit(128 + number)

    usual_handler = signal.signal(signal.SIGHUP, on_hang_up)
    try:
        app.run()
    finally:
        signal.signal(signal.SIGHUP, usual_handler)
        other_sessions = link.others_at_work()
        link.close()
    if link.fatal:
        raise link.fatal
    if not launch.no_state:
        for session_id in other_sessions:
            _print_resume_hint("A browser's session was at work too. To carry on", launch, session_id)
        if app.state.turns:
            _print_resume_hint("To pick this up again", launch, link.session_id)
    return app.return_code or 0


def _make_app(link: HostLink, first_message: str, *, colour: bool) -> WakelineApp:
    was_set = "NO_COLOR" in os.environ
    if not colour:
        os.environ["NO_COLOR"] = "1"  # Textual reads it once, as the app is made.
    app = WakelineApp(link, first_message)
    if not colour and not was_set:
        del os.environ["NO_COLOR"]
    return app


def _print_resume_hint(lead: str, launch: Launch, session_id: str) -> None:
    with suppress(OSError):  # The terminal may be what went away.
        print(for_terminal(f"{lead}: wakeline --resume {launch.resume_arguments(session_id)}"), file=sys.stderr)
