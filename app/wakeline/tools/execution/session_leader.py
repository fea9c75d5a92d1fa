"""A program that runs its arguments as a background job of the terminal on its standard input, as a shell would.

The system stops a background job that reads from its terminal. This then brings the job to the foreground, which
wakeline sees from the other end. SIGURG does the same at any time. It imports nothing of ours.
"""

import fcntl
import os
import signal
import sys
import termios
from contextlib import suppress

_STOPS_FROM_THE_TERMINAL = (signal.SIGTTIN, signal.SIGTTOU, signal.SIGTSTP)
_KEYS = (signal.SIGINT, signal.SIGQUIT)


def _start(command: list[str]) -> int:
    """Start the command in a process group of its own, and return its id."""
    job = os.fork()
    if not job:
        os.setpgid(0, 0)
        for number in (*_STOPS_FROM_THE_TERMINAL, *_KEYS, signal.SIGPIPE, signal.SIGXFSZ):
            signal.signal(number, signal.SIG_DFL)
        # So it may change the terminal's modes, which wakeline sees too. Some programs fail if they are stopped there.
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTTOU])
        os.execv(command[0], command)
    with suppress(OSError):  # Whichever of the two comes first makes the group.
        os.setpgid(job, job)
    return job


def _bring_to_foreground(job: int) -> None:
    with suppress(OSError):
        os.tcsetpgrp(0, job)
        os.killpg(job, signal.SIGCONT)


def _hang_up(job: int) -> None:
    with suppress(OSError):
        os.killpg(job, signal.SIGHUP)
        os.killpg(job, signal.SIGCONT)


def main() -> int:
    for number in (*_STOPS_FROM_THE_TERMINAL, *_KEYS):
        signal.signal(number, signal.SIG_IGN)
    fcntl.ioctl(0, termios.TIOCSCTTY, 0)
    job = _start(sys.argv[1:])
    signal.signal(signal.SIGURG, lambda *_: _bring_to_foreground(job))
    signal.signal(signal.SIGHUP, lambda *_: _hang_up(job))
    while os.WIFSTOPPED(status := os.waitpid(job, os.WUNTRACED)[1]):
        # Any stop counts. Some programs catch the terminal's and stop themselves, and Ctrl+Z has no prompt to go to.
        _bring_to_foreground(job)
    with suppress(OSError):  # Otherwise our end would hang up on what the command has left running.
        os.tcsetpgrp(0, os.getpgrp())
    code = os.waitstatus_to_exitcode(status)
    return code if code >= 0 else 128 - code


if __name__ == "__main__":
    sys.exit(main())
