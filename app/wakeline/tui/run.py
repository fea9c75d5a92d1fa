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
    link = HostLink(launch, start_web=start_web)
    before = os.environ.get("NO_COLOR")
    if not colour:
        os.environ["NO_COLOR"] = "1"  # Textual reads it once, as the app is made
    app = WakelineApp(link, first_message)
    if not colour and before is None:
        del os.environ["NO_COLOR"]

    def on_hang_up(number: int, _: object) -> None:
        # Textual cannot leave by itself: it would wait for ever to write to a terminal that has gone.
        signal.signal(number, signal.SIG_IGN)
        try:
            link.close()
        finally:
            os._exit(128 + number)

    usual = signal.signal(signal.SIGHUP, on_hang_up)
    try:
        app.run()
    finally:
        signal.signal(signal.SIGHUP, usual)
        others = link.others_at_work()
        link.close()
    if link.fatal:
        raise link.fatal
    hints = dict.fromkeys(others, "A browser's session was at work too. To carry on")
    hints |= {link.session_id: "To pick this up again"} if app.state.turns else {}
    for session_id, words in () if launch.no_state else hints.items():
        with suppress(OSError):  # the terminal may be what went away
            print(for_terminal(f"{words}: wakeline --resume {launch.naming(session_id)}"), file=sys.stderr)
    return app.return_code or 0
