"""CodeAct's child interpreter, whose variables last from one cell to the next."""

import asyncio
import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import time
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import psutil

from wakeline.core.values import Json, Outcome
from wakeline.tools.execution import processes
from wakeline.tools.execution.output import LiveOutput
from wakeline.tools.execution.sandbox import Confinement
from wakeline.tools.execution.shells import confinement, environment_for, placement
from wakeline.tools.tool import ToolContext, ToolResult

GONE = "The Python interpreter has ended, so your variables and imports are gone."
_KERNEL = Path(__file__).parent / "kernel" / "cells.py"
_GRACE_S = 1.5
_MOST_NESTED_CALLS = 1000
_LONGEST_MESSAGE_BYTES = 64_000_000


def project_python(root: Path) -> Path:
    """The workspace's own environment, or else the one that its commands would get."""
    for name in (".venv", "venv", "env", ".conda"):
        if (python := root / name / "bin" / "python").is_file() and os.access(python, os.X_OK):
            return python
    return Path(shutil.which("python3") or sys.executable)


def _kernel_marker(call_marker: str) -> str:
    return call_marker.partition("/")[0] + "/python"


@dataclass
class _Cell:
    call_id: str
    marker: str
    output: LiveOutput
    limit_s: float
    if_too_slow: str  # the advice to give
    used_s: float = 0  # not the time that its tool calls took, or waited for the user
    calls: int = 0
    awaited: int = 0  # the kernel's number for the call that it waits on


class _Kernel:
    def __init__(
        self,
        process: "subprocess.Popen[bytes]",
        confined: Confinement,
        reader: asyncio.StreamReader,
        writer: asyncio.StreamWriter,
    ):
        assert process.stdout
        self._confined = confined
        self.process, self._reader, self._writer = process, reader, writer
        self.output: LiveOutput | None = None
        self._pipe = process.stdout
        os.set_blocking(self._pipe.fileno(), False)
        asyncio.get_running_loop().add_reader(self._pipe, self.drain)

    @classmethod
    async def start(cls, context: ToolContext) -> "_Kernel":
        root = context.workspace.root
        python, confined = project_python(root), confinement(root, context)
        environment = environment_for(root, context, confined)
        if python.is_relative_to(root):
            environment |= {"VIRTUAL_ENV": str(python.parents[1]), "PATH": f"{python.parent}:{os.getenv('PATH', '')}"}
        environment[processes.MARKER_VARIABLE] = _kernel_marker(context.marker)
        ours, theirs = socket.socketpair()
        with theirs:
            streams = await asyncio.open_unix_connection(sock=ours, limit=_LONGEST_MESSAGE_BYTES)
            process = subprocess.Popen(
                [*confined.prefix, python, _KERNEL, str(theirs.fileno())],
                cwd=root,
                env=environment | {"PYTHONIOENCODING": "utf-8:backslashreplace"},
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                pass_fds=[theirs.fileno()],
                start_new_session=True,
            )
        return cls(process, confined, *streams)

    def drain(self) -> None:
        for _ in range(16):  # more than a pipe holds, yet a flood must not keep the loop here
            try:
                data = os.read(self._pipe.fileno(), 65536)
            except BlockingIOError:
                return
            if not data:
                asyncio.get_running_loop().remove_reader(self._pipe)
                return
            if self.output:
                self.output.data_received(data)

    def send(self, **message: object) -> None:
        self._writer.write(json.dumps(message).encode() + b"\n")

    async def receive(self) -> Json | None:
        """None when it has ended."""
        try:
            return dict(json.loads(await self._reader.readline()))
        except (ValueError, OSError):
            return None

    def _python(self) -> psutil.Process:
        """Find the interpreter itself. In a sandbox it is the child of bubblewrap's child."""
        process = psutil.Process(self.process.pid)
        if self._confined.prefix:
            for _ in range(2):
                process = min(process.children(), key=psutil.Process.create_time)
        return process

    def interrupt(self) -> None:
        with suppress(psutil.Error, ValueError):
            self._python().send_signal(signal.SIGINT)

    def started_by(self, cell: _Cell) -> list[psutil.Process]:
        """Find the cell's processes. A fork has the interpreter's marker, and one given no environment has none."""
        found = processes.marked(cell.marker)
        with suppress(psutil.Error, ValueError):
            for child in self._python().children():
                with suppress(psutil.Error):
                    if processes.marker_of(child) in ("", _kernel_marker(cell.marker)):
                        found += [child, *child.children(recursive=True)]
        return found

    async def wait_for(self, *keys: str) -> Json | None:
        """Wait a short while for a message that has one of these keys."""
        with suppress(TimeoutError):
            async with asyncio.timeout(_GRACE_S):
                while message := await self.receive():
                    if any(key in message for key in keys):
                        return message
        return None

    def kill(self) -> None:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()
        self._confined.release()
        self.drain()
        asyncio.get_running_loop().remove_reader(self._pipe)
        self._pipe.close()
        self._writer.close()


class Interpreter:
    def __init__(self) -> None:
        self._kernel: _Kernel | None = None
        self._cell: _Cell | None = None  # one that has begun and not ended
        self._stopping: asyncio.Task[None] | None = None
        self._walls: object = None  # a sandbox cannot be changed round a process that runs

    @property
    def alive(self) -> bool:
        return bool(self._kernel and self._kernel.process.poll() is None)

    def holds(self, call_id: str) -> bool:
        """Whether that cell is waiting here for the result of a tool."""
        return bool(self._cell and self._cell.call_id == call_id)

    async def run(self, code: str, limit_s: float, tools: dict[str, list[str]], context: ToolContext) -> ToolResult:
        self.abandon()
        await self.settled()
        output = LiveOutput(context)
        walls = (placement(context), context.workspace) if context.sandbox else None
        if not self._kernel or not self.alive or walls != self._walls:
            self.close()
            self._walls = walls
            self._kernel = await _Kernel.start(context)
            context.leftovers.adopt(context.marker)
            if context.state.last_cell:
                output.capture.add(b"[This is a new interpreter: the variables of earlier cells are gone.]\n")
        advice = context.advice("execute_python", "If it needs longer, give a larger <timeout_s>.")
        self._cell = _Cell(context.call_id, context.marker, output, limit_s=limit_s, if_too_slow=advice)
        self._kernel.output = output
        self._kernel.send(code=code, tools=tools, environment={processes.MARKER_VARIABLE: context.marker})
        return await self._follow(self._kernel, self._cell)

    async def go_on(self, output: str, *, ok: bool) -> ToolResult:
        """With the result of the tool that the cell called."""
        assert self._kernel and self._cell
        self._kernel.send(number=self._cell.awaited, ok=ok, output=output)
        return await self._follow(self._kernel, self._cell)

    async def _follow(self, kernel: _Kernel, cell: _Cell) -> ToolResult:
        began = time.monotonic()
        outcome: Outcome = "failed"
        try:
            message = await asyncio.wait_for(kernel.receive(), cell.limit_s - cell.used_s)
        except TimeoutError:
            ending = f"Timed out after {cell.limit_s:g} s and was stopped.{cell.if_too_slow}"
        except asyncio.CancelledError:
            outcome, ending = "interrupted", "Interrupted by the user and stopped. It may have run in part."
        else:
            cell.used_s += time.monotonic() - began
            if message and "ok" in message:
                return self._result(kernel, cell, "ok" if message["ok"] else "failed", "")
            if not message:
                self.close()
                return self._result(kernel, cell, "failed", f"Exit code {kernel.process.returncode}. {GONE}")
            cell.calls, cell.awaited = cell.calls + 1, message["number"]
            if cell.calls <= _MOST_NESTED_CALLS:
                return ToolResult("", nested=(message["tool"], message["arguments"]))
            ending = f"Stopped after {_MOST_NESTED_CALLS:,} tool calls, the most for one cell."
        await self._stop(kernel, cell)
        return self._result(kernel, cell, outcome, f"{ending} {'Your variables are kept.' if self.alive else GONE}")

    def _result(self, kernel: _Kernel, cell: _Cell, outcome: Outcome, ending: str) -> ToolResult:
        if self._kernel:
            kernel.drain()
        self._cell = kernel.output = None
        text = cell.output.end() or "(no output)"
        return ToolResult(f"{text}\n[{ending}]" if ending else text, outcome)

    async def _stop(self, kernel: _Kernel, cell: _Cell) -> None:
        """Stop a cell as Ctrl+C would, which keeps the variables. One that will not stop loses the interpreter."""
        find = partial(kernel.started_by, cell)
        message = None
        try:
            # Its children end only once the cell knows that it is stopped, or it would go on to its next line.
            await asyncio.to_thread(processes.freeze, find)
            kernel.interrupt()
            if message := await kernel.wait_for("stopping", "ok"):
                await asyncio.to_thread(processes.stop, find)
                kernel.send(children_stopped=True)
                if "ok" not in message:
                    message = await kernel.wait_for("ok")
        finally:
            if not message or "ok" not in message:
                everything = partial(processes.marked, cell.marker, kernel.process.pid)
                try:
                    await asyncio.shield(asyncio.to_thread(processes.stop, everything))
                finally:
                    self.close()

    def abandon(self) -> str:
        """Stop the cell that waits for a tool. Gives what it has printed."""
        kernel, cell, self._cell = self._kernel, self._cell, None
        if not kernel or not cell:
            return ""
        kernel.drain()
        self._stopping = asyncio.create_task(self._stop(kernel, cell))
        return cell.output.end()

    async def settled(self) -> None:
        if self._stopping:
            await asyncio.shield(self._stopping)

    def close(self) -> None:
        kernel, self._kernel, self._cell = self._kernel, None, None
        if kernel:
            kernel.kill()
