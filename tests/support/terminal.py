"""The real command on a pseudo-terminal of its own."""

import fcntl
import os
import struct
import termios
from contextlib import suppress

from support.project import until


class PseudoTerminal:
    def __init__(self, project, *arguments):
        self._ours, theirs = os.openpty()
        fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("4H", 30, 100, 0, 0))
        self.process = project.spawn(
            *arguments,
            env={"TERM": "xterm-256color", "COLORTERM": "truecolor"},
            stdin=theirs,
            stdout=theirs,
            stderr=theirs,
            owns_terminal=True,
        )
        os.close(theirs)
        os.set_blocking(self._ours, False)
        self._written = b""
        self._answered = 0

    @property
    def screen(self):
        """Everything written so far."""
        with suppress(OSError):
            while self._ours and (data := os.read(self._ours, 65536)):
                self._written += data
        return self._written.decode(errors="replace")

    async def answer(self, after, text, end="\r"):
        await until(lambda: after in self.screen[self._answered :])
        self._answered = len(self.screen)
        os.write(self._ours, (text + end).encode())

    async def exit_code(self):
        await until(lambda: self.screen is not None and self.process.poll() is not None)
        return self.process.returncode

    def hang_up(self):
        if self._ours and self.screen is not None:
            os.close(self._ours)
            self._ours = None

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.hang_up()
