"""Finding and stopping everything that a command started."""

import asyncio
import os
import resource
import signal
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Self

import psutil

MARKER_VARIABLE = "WAKELINE_CALL"  # "SESSION/CALL", inherited even by a child that leaves its process group
_GRACE_S = 1.5
_PARENTS_GRACE_S = 0.5  # Many wait for their children, which stay frozen meanwhile.
_WAIT_AFTER_KILL_S = 0.05
_POLL_S = 0.005
_MOST_ROUNDS = 20  # of looking for processes that were forked meanwhile
# When these handle SIGTERM, it is to run more commands or to wake those below them.
_COMMAND_RUNNERS = frozenset(
    {
        "sh",
        "bash",
        "dash",
        "ash",
        "zsh",
        "ksh",
        "ksh93",
        "mksh",
        "fish",
        "csh",
        "tcsh",
        "busybox",
        "timeout",
        "gtimeout",
    }
)

Finder = Callable[[], list[psutil.Process]]


def session_prefix(marker: str) -> str:
    """Return what the markers of all the calls of this marker's session start with."""
    session_id, _, _ = marker.partition("/")
    return f"{session_id}/"


def find_marked(prefix: str, leader: int | None = None) -> list[psutil.Process]:
    """Find the processes whose marker starts with `prefix` or that are in `leader`'s session, and their descendants."""
    leaders = _session_leaders()
    wanted = {pid for pid in leaders if leaders[pid] == leader or (prefix and _has_marker(pid, prefix))}
    if not wanted:
        return []

    found: list[psutil.Process] = []
    children: dict[int, list[psutil.Process]] = {}
    for pid in leaders:
        with suppress(psutil.Error, OSError):
            process = psutil.Process(pid)
            with process.oneshot():
                if process.status() == psutil.STATUS_ZOMBIE:
                    continue
                children.setdefault(process.ppid(), []).append(process)
            if pid in wanted:
                found.append(process)
    for process in found:  # The list grows as it is walked, so this reaches every generation.
        found += [child for child in children.pop(process.pid, []) if child not in found]
    return found


def _session_leaders() -> dict[int, int]:
    """Return the leader of each other process's session, by the process's id."""
    leaders: dict[int, int] = {}
    for pid in psutil.pids():
        with suppress(OSError):
            leader = os.getsid(pid)
            if leader and pid != os.getpid():  # The kernel's many threads have no session.
                leaders[pid] = leader
    return leaders


def _has_marker(pid: int, prefix: str) -> bool:
    try:
        if sys.platform != "linux":
            return marker_of(psutil.Process(pid)).startswith(prefix)
        # This is asked of every process, and psutil would parse all of each one's variables.
        with open(f"/proc/{pid}/environ", "rb", buffering=0) as file:  # noqa: PTH123
            return f"\0{MARKER_VARIABLE}={prefix}".encode() in b"\0" + file.readall()
    except (psutil.Error, OSError):
        return False


def folders_of_shells(prefix: str, leader: int) -> set[Path]:
    """Return where the shells among the processes that `find_marked` finds stand, as far as the system tells."""
    folders = set()
    for process in find_marked(prefix, leader):
        with suppress(psutil.Error, OSError):
            if process.name() in _COMMAND_RUNNERS:
                folders.add(Path(process.cwd()))
    return folders


def marker_of(process: psutil.Process) -> str:
    return process.environ().get(MARKER_VARIABLE, "")


def command_line(process: psutil.Process) -> str:
    try:
        return " ".join(process.cmdline())
    except psutil.Error:
        return ""


def stop(find: Finder) -> None:
    """End the processes that `find` returns, so that none of them can go on to its next command.

    All are frozen first. Those that handle SIGTERM may then tidy up, parents before children, so that none sees the
    child that it waits for end. The others never run again.
    """
    frozen = freeze(find)
    if not frozen:
        return
    for process in frozen:
        _forbid_new_programs(process)
    _let_tidy_up(frozen)
    _kill_all(lambda: [process for process in (*frozen, *find()) if _alive(process)])


def interrupt(leader: int, *, spared_generations: int) -> None:
    """Send SIGINT to the processes of a session and their descendants, but for the eldest generations."""
    for generation in _generations(find_marked("", leader))[spared_generations:]:
        _signal(generation, signal.SIGINT)


def _let_tidy_up(frozen: list[psutil.Process]) -> None:
    generations = _generations(frozen)
    parents = {_parent_of(process) for process in frozen}
    for generation in generations:
        woken = [process for process in generation if _tidies_up(process)]
        _signal(woken, signal.SIGTERM)
        _signal(woken, signal.SIGCONT)
        all_are_parents = all(process.pid in parents for process in woken)
        _wait_for_end(woken, _PARENTS_GRACE_S if all_are_parents else _GRACE_S)
        _signal(woken, signal.SIGSTOP)


def _kill_all(find: Finder) -> None:
    for _ in range(_MOST_ROUNDS):
        remaining = freeze(find)
        if not remaining:
            return
        # Children go first, since the system wakes a frozen process group whose parent has died.
        _signal(remaining[::-1], signal.SIGKILL)
        _wait_for_end(remaining, _WAIT_AFTER_KILL_S)


def freeze(find: Finder) -> list[psutil.Process]:
    """Suspend what `find` returns, and whatever that forks meanwhile. Return them with parents before children."""
    frozen: dict[psutil.Process, None] = {}  # This is a set that keeps its order.
    for _ in range(_MOST_ROUNDS):
        new = [process for process in dict.fromkeys(find()) if process not in frozen]
        if not new:
            break
        # Parents go first, since a shell with job control goes on when its child is suspended.
        for generation in _generations(new):
            _signal(generation, signal.SIGSTOP)
            frozen |= dict.fromkeys(generation)
    return list(frozen)


def _generations(processes: list[psutil.Process]) -> list[list[psutil.Process]]:
    """Group processes by depth: first those whose parent is not among them, then their children, and so on."""
    pids = {process.pid for process in processes}
    children: dict[int | None, list[psutil.Process]] = {}
    for process in processes:
        parent = _parent_of(process)
        children.setdefault(parent if parent in pids else None, []).append(process)
    generations = []
    generation = children.pop(None, [])
    while generation:
        generations.append(generation)
        generation = [child for process in generation for child in children.pop(process.pid, [])]
    return generations


def _parent_of(process: psutil.Process) -> int | None:
    try:
        return process.ppid()
    except psutil.Error:
        return None


def _tidies_up(process: psutil.Process) -> bool:
    """Tell whether a process has something to do on SIGTERM other than to run commands."""
    try:
        if Path(process.exe()).name in _COMMAND_RUNNERS or process.name() in _COMMAND_RUNNERS:
            return False
        if sys.platform != "linux":  # Elsewhere we cannot see which signals it handles.
            return True
        status = Path(f"/proc/{process.pid}/status").read_bytes()
    except (psutil.Error, OSError):
        return False
    _, _, after_label = status.partition(b"\nSigCgt:")
    handled = int(after_label.split()[0], 16)  # It has a bit for each signal that has a handler.
    return bool(handled & (1 << (signal.SIGTERM - 1)))


def _forbid_new_programs(process: psutil.Process) -> None:
    """Take away the room for a new stack, so that any program that it starts dies before doing anything.

    The process keeps the stack that it has. A limit on the number of processes would bind neither root nor `exec`.
    """
    if sys.platform == "linux":
        with suppress(psutil.Error, OSError):
            # A limit of one byte also keeps the system's crash reporter from being called.
            _, hard_limit = process.rlimit(resource.RLIMIT_CORE)
            core_bytes = 1 if hard_limit else 0
            process.rlimit(resource.RLIMIT_CORE, (core_bytes, core_bytes))
            process.rlimit(resource.RLIMIT_STACK, (0, 0))


def _wait_for_end(processes: list[psutil.Process], limit_s: float) -> None:
    deadline = time.monotonic() + limit_s
    while any(map(_alive, processes)) and time.monotonic() < deadline:
        time.sleep(_POLL_S)


def _signal(processes: list[psutil.Process], number: signal.Signals) -> None:
    for process in processes:
        with suppress(psutil.Error):
            process.send_signal(number)


def _alive(process: psutil.Process) -> bool:
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.Error:
        return False


class Watchdog:
    """Runs a shell script when this process ends, even by a kill, unless it is dismissed first."""

    def __init__(self, script: str, *arguments: str) -> None:
        # The `read` returns when its pipe closes, which happens only when this process ends.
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
    def stopping(cls, marker: str, leader: int | None = None) -> Self:
        """Return one that stops the processes that `find_marked` finds."""
        script = 'exec "$@"'
        if leader:
            # Python takes a while to start, and by then a command may have died of its broken pipe and the next begun.
            script = f"kill -s STOP -- -{leader}; {script}"
        code = f"from {__name__} import *; {stop.__name__}(lambda: {find_marked.__name__}({marker!r}, {leader}))"
        return cls(script, sys.executable, "-P", "-c", code)

    def dismiss(self) -> None:
        with self._shell:
            self._shell.kill()


class Leftovers:
    """What finished commands may have left in the background. It runs on until the session is closed."""

    def __init__(self) -> None:
        self._prefixes: set[str] = set()
        self._pipes: list[asyncio.BaseTransport] = []

    def adopt(self, marker: str, *pipes: asyncio.BaseTransport) -> None:
        """Take on a call's processes. Their pipes stay open and are read, or their next output would kill them."""
        self._prefixes.add(session_prefix(marker))
        self._pipes = [pipe for pipe in (*self._pipes, *pipes) if not pipe.is_closing()]

    async def close(self) -> None:
        for prefix in self._prefixes:
            await asyncio.to_thread(stop, partial(find_marked, prefix))
        for pipe in self._pipes:
            pipe.close()
