"""The terminal that the app runs in, as the system has it."""

import os
import signal
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from types import FrameType

# Textual reads standard input, and draws on standard error.
KEYBOARD = 0
SCREEN = 2
_USUAL_SIZE = os.terminal_size((80, 24))
_POLL_S = 0.1


def terminal_size() -> os.terminal_size:
    with suppress(OSError):
        if all(size := os.get_terminal_size(KEYBOARD)):
            return size
    return _USUAL_SIZE


@contextmanager
def handling(number: signal.Signals, handler: Callable[[int, FrameType | None], object] | int | None) -> Iterator[None]:
    usual_handler = signal.signal(number, handler)
    try:
        yield
    finally:
        signal.signal(number, usual_handler)


def stop_until_foreground() -> None:
    """Stop as any program does on Ctrl+Z, and return after `fg`. After `bg` the other threads work on meanwhile.

    Where no shell could continue us, the system ignores the signal, and this returns at once.
    """
    with (
        handling(signal.SIGTSTP, signal.SIG_DFL),
        handling(signal.SIGCONT, signal.SIG_IGN),  # Textual's handler would take the screen.
        handling(signal.SIGTERM, signal.getsignal(signal.SIGHUP)),  # The app must end without its terminal.
        suppress(OSError),
    ):
        os.killpg(os.getpgrp(), signal.SIGTSTP)  # The shell may be waiting for a wrapper, such as `uv run`.
        while os.tcgetpgrp(KEYBOARD) != os.getpgrp():
            time.sleep(_POLL_S)
