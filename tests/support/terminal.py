"""The real command on a pseudo-terminal of its own."""

import fcntl
import os
import struct
import subprocess
import termios
from contextlib import suppress
from pathlib import Path

from support.preloading import take_terminal
from support.project import until

_SOURCE = str(Path(__file__).parents[2] / "app")
_VARIABLES = {"TERM": "xterm-256color", "COLORTERM": "truecolor"}


class PseudoTerminal:
    def __init__(self, project, *arguments, env=None):
        self._variables = _VARIABLES | (env or {})
        self._ours, theirs = os.openpty()
        self.resize(columns=100, rows=30)
        self.process = self._start(project, arguments, {"stdin": theirs, "stdout": theirs, "stderr": theirs})
        os.close(theirs)
        os.set_blocking(self._ours, False)
        self._written = b""
        self._answered = 0

    def _start(self, project, arguments, streams):
        return project.spawn(*arguments, env=self._variables, owns_terminal=True, **streams)

    def resize(self, *, columns, rows):
        fcntl.ioctl(self._ours, termios.TIOCSWINSZ, struct.pack("4H", rows, columns, 0, 0))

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


class ShellTerminal(PseudoTerminal):
    """A shell with job control, whose prompt is `shell>`, at which to type the real command."""

    def _start(self, project, arguments, streams):
        variables = os.environ | _VARIABLES | {"PS1": "shell>", "HISTFILE": "", "PYTHONPATH": _SOURCE}
        options = {"cwd": project.root, "env": variables, "start_new_session": True, "preexec_fn": take_terminal}
        project.children.append(subprocess.Popen(["bash", "--norc", *arguments], **options, **streams))
        return project.children[-1]
