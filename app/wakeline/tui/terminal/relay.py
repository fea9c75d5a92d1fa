"""Joining the real terminal to a command. The app must be suspended, and this holds up its thread."""

import os
import select
import signal
import socket
import termios
import tty
from contextlib import ExitStack, suppress

from wakeline.core.terminal import Loan
from wakeline.core.text import for_terminal, one_line
from wakeline.tui.terminal.device import KEYBOARD, SCREEN, handling, terminal_size

_CHUNK_BYTES = 65_536
_COMMAND_EXCERPT = 200  # characters
# A program that was killed leaves these set: colours, the character set, cursor and keypad keys, reports of dragging
# and the scrolling region. The app sets the other modes itself.
_RESET_MODES = b"\x1b[0m\x1b(B\x1b[?1l\x1b>\x1b[?1002l\x1b7\x1b[r\x1b8"


def relay(loan: Loan) -> None:
    """Pass keys to the command and its output to the screen, until it is done or either of the two has gone."""

    def resize(*_: object) -> None:
        loan.resize(terminal_size())

    def hang_up(*_: object) -> None:
        with suppress(OSError):
            loan.connection.shutdown(socket.SHUT_RDWR)

    with suppress(OSError, termios.error), ExitStack() as stack:
        stack.enter_context(handling(signal.SIGWINCH, resize))
        stack.enter_context(handling(signal.SIGTERM, hang_up))  # The app's loop hears of it too, once it runs again.
        stack.callback(termios.tcsetattr, KEYBOARD, termios.TCSAFLUSH, termios.tcgetattr(KEYBOARD))
        stack.callback(_show, _RESET_MODES)
        tty.setraw(KEYBOARD)  # So Ctrl+C is only a key here, and the command's own terminal acts on it.
        resize()
        _show(f"\r\n$ {for_terminal(one_line(loan.command, _COMMAND_EXCERPT))}\r\n".encode(errors="replace"))
        _copy_both_ways(loan.connection)


def _copy_both_ways(connection: socket.socket) -> None:
    while True:
        ready, _, _ = select.select([KEYBOARD, connection.fileno()], [], [])
        if KEYBOARD in ready:
            data = os.read(KEYBOARD, _CHUNK_BYTES)
            with suppress(ConnectionError):  # The command has ended, and its last output is still to be shown.
                connection.sendall(data)
        else:
            data = connection.recv(_CHUNK_BYTES)
            _show(data)
        if not data:
            return


def _show(data: bytes) -> None:
    while data:
        data = data[os.write(SCREEN, data) :]
