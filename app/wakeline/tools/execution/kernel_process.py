"""The child process that runs Python cells, and the messages that pass to and from it.

The other end is the script `kernel/cells.py`.
"""

import asyncio
import json
import os
import shutil
import signal
import socket
import subprocess
import sys
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import psutil

from wakeline.core.cancellation import postpone_cancellation
from wakeline.core.values import Json
from wakeline.tools.execution import processes
from wakeline.tools.execution.context import ExecutionContext
from wakeline.tools.execution.output import LiveOutput
from wakeline.tools.execution.sandbox import Confinement
from wakeline.tools.execution.shells import confine, environment_for

_SCRIPT = Path(__file__).parent / "kernel" / "cells.py"
_GRACE_S = 1.5
_LONGEST_MESSAGE_BYTES = 64_000_000
_READ_BYTES = 65_536
_MOST_READS_AT_ONCE = 16  # That is more than a pipe holds, yet a flood cannot keep the event loop busy for long.


@dataclass(frozen=True, slots=True)
class CellEnded:
    ok: bool


@dataclass(frozen=True, slots=True)
class CellStopping:
    """The cell knows that it is being stopped, and waits to hear that its children have been."""


@dataclass(frozen=True, slots=True)
class ToolRequested:
    """The cell has called a tool, and waits for the result."""

    number: int
    tool: str
    arguments: Json


Message = CellEnded | CellStopping | ToolRequested


def project_python(root: Path) -> Path:
    """Return the Python of the workspace's own environment, or else the one that its commands would get."""
    for name in (".venv", "venv", "env", ".conda"):
        python = root / name / "bin" / "python"
        if python.is_file() and os.access(python, os.X_OK):
            return python
    return Path(shutil.which("python3") or sys.executable)


class KernelProcess:
    def __init__(
        self,
        process: subprocess.Popen[bytes],
        confinement: Confinement | None,
        reader: asyncio.StreamReader,
        writer: asyncio.StreamWriter,
    ) -> None:
        assert process.stdout
        self.process = process
        self.output: LiveOutput | None = None  # What is printed while this is None is dropped.
        self._confinement = confinement
        self._reader = reader
        self._writer = writer
        self._pipe = process.stdout
        os.set_blocking(self._pipe.fileno(), False)
        asyncio.get_running_loop().add_reader(self._pipe, self.read_output)

    @classmethod
    async def start(cls, context: ExecutionContext) -> Self:
        root = context.workspace.root
        python = await asyncio.to_thread(project_python, root)
        ours, theirs = socket.socketpair()
        with theirs, ExitStack() as on_failure:
            reader, writer = await asyncio.open_unix_connection(sock=ours, limit=_LONGEST_MESSAGE_BYTES)
            on_failure.callback(writer.close)
            confinement = await confine(root, context)
            prefix = []
            if confinement:
                on_failure.callback(confinement.release)
                prefix = confinement.prefix

            def start() -> subprocess.Popen[bytes]:
                return subprocess.Popen(
                    [*prefix, python, _SCRIPT, str(theirs.fileno())],
                    cwd=root,
                    env=_environment(python, context, confinement),
                    stdin=subprocess.DEVNULL,
                    stdout=subprocess.PIPE,
                    stderr=subprocess.STDOUT,
                    pass_fds=[theirs.fileno()],
                    start_new_session=True,
                )

            process = await postpone_cancellation(asyncio.to_thread(start))
            on_failure.pop_all()
        return cls(process, confinement, reader, writer)

    def read_output(self) -> None:
        """Pass what has been printed so far to `output`."""
        for _ in range(_MOST_READS_AT_ONCE):
            try:
                data = os.read(self._pipe.fileno(), _READ_BYTES)
            except BlockingIOError:
                return
            if not data:
                asyncio.get_running_loop().remove_reader(self._pipe)
                return
            if self.output:
                self.output.data_received(data)

    def send_cell(self, code: str, tools: dict[str, list[str]], marker: str) -> None:
        """Have a cell run. `tools` has the parameters of each tool that it may call."""
        self._send(code=code, tools=tools, environment={processes.MARKER_VARIABLE: marker})

    def send_tool_result(self, number: int, output: str, *, ok: bool) -> None:
        self._send(number=number, ok=ok, output=output)

    def send_children_stopped(self) -> None:
        self._send(children_stopped=True)

    def _send(self, **message: object) -> None:
        self._writer.write(json.dumps(message).encode() + b"\n")

    async def receive(self) -> Message | None:
        """Return the next message, or None if the process has ended."""
        try:
            message = json.loads(await self._reader.readline())
        except (ValueError, OSError):
            return None
        if "ok" in message:
            return CellEnded(message["ok"])
        if "stopping" in message:
            return CellStopping()
        return ToolRequested(message["number"], message["tool"], message["arguments"])

    async def wait_for(self, *types: type[Message]) -> Message | None:
        """Wait a short while for a message of one of these types, and drop any others."""
        with suppress(TimeoutError):
            async with asyncio.timeout(_GRACE_S):
                while message := await self.receive():
                    if isinstance(message, types):
                        return message
        return None

    def _find_python(self) -> psutil.Process:
        """Find the interpreter itself. In a sandbox it is the child of bubblewrap's child."""
        process = psutil.Process(self.process.pid)
        return _eldest_child(_eldest_child(process)) if self._confinement else process

    def interrupt(self) -> None:
        with suppress(psutil.Error, ValueError):
            self._find_python().send_signal(signal.SIGINT)

    def started_by(self, cell_marker: str) -> list[psutil.Process]:
        """Find a cell's processes. A fork has the interpreter's marker, and one given no environment has none."""
        started = processes.find_marked(cell_marker)
        with suppress(psutil.Error, ValueError):
            for child in self._find_python().children():
                with suppress(psutil.Error):
                    if processes.marker_of(child) in ("", _kernel_marker(cell_marker)):
                        started += [child, *child.children(recursive=True)]
        return started

    def kill(self) -> None:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()
        self.read_output()
        asyncio.get_running_loop().remove_reader(self._pipe)
        self._pipe.close()
        self._writer.close()

    def release(self) -> None:
        """Tidy up after `kill`. This may write to the disk."""
        if self._confinement:
            self._confinement.release()


def _environment(python: Path, context: ExecutionContext, confinement: Confinement | None) -> dict[str, str]:
    root = context.workspace.root
    variables = environment_for(root, context, confinement)
    if python.is_relative_to(root):  # This does what activating its environment would.
        variables["VIRTUAL_ENV"] = str(python.parents[1])
        variables["PATH"] = f"{python.parent}:{os.getenv('PATH', '')}"
    variables[processes.MARKER_VARIABLE] = _kernel_marker(context.marker)
    variables["PYTHONIOENCODING"] = "utf-8:backslashreplace"
    return variables


def _kernel_marker(call_marker: str) -> str:
    return processes.session_prefix(call_marker) + "python"


def _eldest_child(process: psutil.Process) -> psutil.Process:
    """Raise ValueError if it has no children."""
    return min(process.children(), key=psutil.Process.create_time)
