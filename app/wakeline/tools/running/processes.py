"""Finding and stopping everything that a command started."""

import asyncio
import os
import signal
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import suppress

import psutil

MARKER_VARIABLE = "WAKELINE_CALL"  # "SESSION/CALL", inherited even by a child that leaves its process group
_GRACE_S = 1.5


def marked(prefix: str, leader: int | None = None) -> list[psutil.Process]:
    """Processes whose marker starts with `prefix` or that are in `leader`'s session, and their descendants."""
    found: list[psutil.Process] = []
    children: dict[int, list[psutil.Process]] = {}
    for pid in psutil.pids():
        with suppress(psutil.Error, OSError):
            if pid == os.getpid() or not (session := os.getsid(pid)):  # The kernel's many threads have none.
                continue
            process = psutil.Process(pid)
            with process.oneshot():
                if process.status() == psutil.STATUS_ZOMBIE:
                    continue
                children.setdefault(process.ppid(), []).append(process)
            if session == leader or (prefix and process.environ().get(MARKER_VARIABLE, "").startswith(prefix)):
                found.append(process)
    for process in found:
        found += [child for child in children.pop(process.pid, []) if child not in found]
    return found


def command_line(process: psutil.Process) -> str:
    try:
        return " ".join(process.cmdline())
    except psutil.Error:
        return ""


def stop(find: Callable[[], list[psutil.Process]]) -> None:
    """Ask, then insist. Looks again each time, since a dying shell can start more."""
    known = set(find())
    _signal(known, signal.SIGTERM)
    deadline = time.monotonic() + _GRACE_S
    while any(map(_alive, known)) and time.monotonic() < deadline:
        time.sleep(0.02)
    for _ in range(20):
        if not (known := set(filter(_alive, known.union(find())))):
            return
        _signal(known, signal.SIGKILL)
        time.sleep(0.02)


def _signal(processes: set[psutil.Process], number: signal.Signals) -> None:
    for process in processes:
        with suppress(psutil.Error):
            process.send_signal(number)


def _alive(process: psutil.Process) -> bool:
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.Error:
        return False


class Survivor:
    """Runs a shell script when this process ends, even by a kill, unless it is dismissed first."""

    def __init__(self, script: str, *arguments: str) -> None:
        self._shell = subprocess.Popen(
            ["/bin/sh", "-c", f"read -r line; {script}", "wakeline", *arguments],
            cwd="/",
            env={name: value for name, value in os.environ.items() if name in ("PATH", "PYTHONPATH", "HOME")},
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )

    @classmethod
    def stopping(cls, marker: str, leader: int | None = None) -> "Survivor":
        """The processes that `marked` finds."""
        code = f"from {__name__} import *; stop(lambda: marked({marker!r}, {leader}))"
        return cls('exec "$@"', sys.executable, "-P", "-c", code)

    def dismiss(self) -> None:
        with self._shell:
            self._shell.kill()


class Leftovers:
    """What finished commands may have left in the background. It runs on until the session is closed."""

    def __init__(self) -> None:
        self._markers: set[str] = set()
        self._pipes: list[asyncio.BaseTransport] = []

    def adopt(self, marker: str, *pipes: asyncio.BaseTransport) -> None:
        """The pipe stays open, and drained, or their next line of output would kill them."""
        self._markers.add(marker.partition("/")[0] + "/")
        self._pipes = [each for each in (*self._pipes, *pipes) if not each.is_closing()]

    async def close(self) -> None:
        for marker in self._markers:
            await asyncio.to_thread(stop, lambda prefix=marker: marked(prefix))  # type: ignore[misc]
        for pipe in self._pipes:
            pipe.close()
