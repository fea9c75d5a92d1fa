"""Opening the terminal app."""

import os
import sys
from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from typing import TYPE_CHECKING

from wakeline.cli.arguments import PICK_SESSION
from wakeline.cli.launch_options import launch_of
from wakeline.core.errors import UsageError

if TYPE_CHECKING:  # The first frame does without these.
    from wakeline.core.confirmation import Confirm
    from wakeline.core.web_address import Listening
    from wakeline.host.handle.workspace import WorkspaceHandle
    from wakeline.host.host import Host
    from wakeline.host.network.web_sharing import Web

_UNFIT_TERMINALS = ("dumb", "unknown")  # They cannot move the cursor.
_THREAD_SWITCH_S = 0.0005  # A key passes between threads several times, and may wait this long at each.
_FRAMES_PER_S = 200  # At Textual's usual 60, a key waits up to 17 ms for the next frame.


def open_app(args: Namespace) -> int:
    launch = launch_of(args)
    if not (os.isatty(0) and os.isatty(1)):
        raise UsageError("The app needs a terminal. From a script use --prompt TEXT, or --prompt - for standard input.")
    if os.environ.get("TERM") in _UNFIT_TERMINALS:
        raise UsageError(
            f"The app cannot draw in this terminal, as TERM is {os.environ['TERM']}. "
            "Use --prompt TEXT, or `wakeline serve` for the web app."
        )
    first_message = "/sessions" if args.resume is PICK_SESSION else " ".join(args.text)
    with _tuned_for_typing():
        from wakeline.tui.run import run_app

        return run_app(launch, first_message, colour=not args.no_color, start_web=_start_web)


async def _start_web(
    host: "Host", workspace: "WorkspaceHandle", listening: "Listening", confirm: "Confirm | None"
) -> "Web":
    from wakeline.gateway.server import Gateway

    return await Gateway.start(host, workspace, listening, confirm, or_any_port=True)


@contextmanager
def _tuned_for_typing() -> Iterator[None]:
    usual_interval_s = sys.getswitchinterval()
    sys.setswitchinterval(_THREAD_SWITCH_S)
    if "TEXTUAL_FPS" not in os.environ:
        # Textual reads the variable on import. It is removed again, so that commands do not inherit it.
        os.environ["TEXTUAL_FPS"] = str(_FRAMES_PER_S)
        import_module("textual.constants")
        del os.environ["TEXTUAL_FPS"]
    try:
        yield
    finally:
        sys.setswitchinterval(usual_interval_s)
