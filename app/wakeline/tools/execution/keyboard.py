"""A command's standard input: a pipe, or a terminal of its own."""

import asyncio
import fcntl
import os
import signal
import struct
import sys
import termios
from contextlib import suppress
from pathlib import Path
from typing import Literal

# The model types to the first two. The last is a terminal too, which stands in for the user's until that is lent.
KeyboardKind = Literal["pipe", "terminal", "users"]

CTRL_C = "\x03"
CTRL_D = "\x04"
_SIZE_FOR_JOBS = os.terminal_size((200, 50))
_IUTF8 = 0x4000  # With this, Backspace takes away a whole character. termios has no name for it before Python 3.13.
_SESSION_LEADER = Path(__file__).with_name("session_leader.py")
# This runs inside the sandbox, so that bubblewrap is not in the terminal's session, where Ctrl+C would end it.
_TAKE_THE_TERMINAL = """
import fcntl, os, signal, sys, termios
if os.getsid(0) != os.getpid():
    os.setsid()
fcntl.ioctl(0, termios.TIOCSCTTY, 0)
for number in (signal.SIGINT, signal.SIGPIPE, signal.SIGXFSZ):
    signal.signal(number, signal.SIG_DFL)
os.execv(sys.argv[1], sys.argv[1:])
"""


class Keyboard:
    """Our end of a job's input. Writing never waits: what the job has no room for yet is sent when it has."""

    def __init__(self, kind: KeyboardKind, size: os.terminal_size = _SIZE_FOR_JOBS) -> None:
        self.kind = kind
        self.is_terminal = kind != "pipe"
        if self.is_terminal:
            ours, self.their_end = os.openpty()
            input_modes, *other_settings = termios.tcgetattr(self.their_end)
            termios.tcsetattr(self.their_end, termios.TCSANOW, [input_modes | _IUTF8, *other_settings])
        else:
            self.their_end, ours = os.pipe()
        self.our_end = os.fdopen(ours, "wb", buffering=0)
        self._transport: asyncio.WriteTransport | None = None
        if self.is_terminal:
            self.resize(size)

    @property
    def prefix(self) -> list[str]:
        """What goes before the job's command line, to make the terminal its controlling one."""
        python = [sys.executable, "-I", "-S"]
        if self.kind == "users":
            return [*python, str(_SESSION_LEADER)]
        return [*python, "-c", _TAKE_THE_TERMINAL] if self.is_terminal else []

    def resize(self, size: os.terminal_size) -> None:
        if not self.our_end.closed:
            fcntl.ioctl(self.our_end, termios.TIOCSWINSZ, struct.pack("HHHH", size.lines, size.columns, 0, 0))

    async def connect(self) -> None:
        self._transport, _ = await asyncio.get_running_loop().connect_write_pipe(asyncio.Protocol, self.our_end)

    @property
    def is_open(self) -> bool:
        return bool(self._transport and not self._transport.is_closing())

    @property
    def unsent_bytes(self) -> int:
        return self._transport.get_write_buffer_size() if self._transport else 0

    def type(self, text: str) -> None:
        self.send(text.encode())

    def send(self, keys: bytes) -> None:
        if self._transport and self.is_open:
            self._transport.write(keys)

    def end_input(self) -> None:
        if self.is_terminal:
            self.type(CTRL_D)
        elif self._transport:
            self._transport.close()

    def press_ctrl_c(self) -> None:
        """Interrupt what runs in the terminal."""
        if not self.unsent_bytes:
            self.type(CTRL_C)
            return
        with suppress(OSError):  # The key would wait behind input that is not being read.
            if group := os.tcgetpgrp(self.our_end.fileno()):
                os.killpg(group, signal.SIGINT)

    def close(self) -> None:
        if not self._transport:
            self.our_end.close()
        elif self.is_open or self.unsent_bytes:
            self._transport.abort()
