"""CodeAct's child interpreter, whose variables last from one cell to the next."""

import asyncio
import time
from dataclasses import dataclass
from functools import partial

from wakeline.config.workspace.workspace import Workspace
from wakeline.core.values import Outcome
from wakeline.tools.execution import processes
from wakeline.tools.execution.context import ExecutionContext
from wakeline.tools.execution.kernel_process import CellEnded, CellStopping, KernelProcess, ToolRequested
from wakeline.tools.execution.output import LiveOutput
from wakeline.tools.execution.shells import Placement, placement

INTERPRETER_GONE = "The Python interpreter has ended, so your variables and imports are gone."
_RESTARTED = b"[This is a new interpreter: the variables of earlier cells are gone.]\n"
_MOST_NESTED_CALLS = 1000


@dataclass(frozen=True, slots=True)
class Cell:
    code: str
    tools: dict[str, list[str]]  # the parameters of each tool that it may call
    limit_s: float
    timeout_advice: str
    is_first: bool  # No cell has run in this conversation, so a new interpreter loses nothing.


@dataclass(frozen=True, slots=True)
class CellResult:
    output: str
    outcome: Outcome


@dataclass
class _RunningCell:
    cell: Cell
    call_id: str
    marker: str
    output: LiveOutput
    used_s: float = 0  # This leaves out the time that its tool calls took, or waited for the user.
    call_count: int = 0
    awaited_number: int = 0  # the kernel's number for the call that it waits on


@dataclass(frozen=True, slots=True)
class _SandboxSettings:
    """What a process was confined to. That cannot be changed while it runs."""

    placement: Placement | None
    workspace: Workspace


class Interpreter:
    def __init__(self) -> None:
        self._kernel: KernelProcess | None = None
        self._sandbox_settings: _SandboxSettings | None = None
        self._running: _RunningCell | None = None
        self._stopping: asyncio.Task[None] | None = None
        self._releasing: asyncio.Task[None] | None = None

    @property
    def alive(self) -> bool:
        return bool(self._kernel and self._kernel.process.poll() is None)

    def holds(self, call_id: str) -> bool:
        """Tell whether that call's cell is waiting here for the result of a tool."""
        return bool(self._running and self._running.call_id == call_id)

    async def run(self, cell: Cell, context: ExecutionContext) -> CellResult | ToolRequested:
        """Run a cell until it ends or calls a tool. After a tool's call, `resume` goes on with it."""
        self.abandon()
        await self.settled()
        output = LiveOutput(context)
        sandbox_settings = _SandboxSettings(placement(context), context.workspace) if context.sandbox else None
        if not self._kernel or not self.alive or sandbox_settings != self._sandbox_settings:
            self.close()
            await self.settled()
            self._sandbox_settings = sandbox_settings
            self._kernel = await KernelProcess.start(context)
            context.leftovers.adopt(context.marker)
            if not cell.is_first:
                output.capture.add(_RESTARTED)
        self._running = _RunningCell(cell, call_id=context.call_id, marker=context.marker, output=output)
        self._kernel.output = output
        self._kernel.send_cell(cell.code, cell.tools, context.marker)
        return await self._follow(self._kernel, self._running)

    async def resume(self, output: str, *, ok: bool) -> CellResult | ToolRequested:
        """Give the waiting cell the result of the tool that it called, and run it further."""
        assert self._kernel and self._running
        self._kernel.send_tool_result(self._running.awaited_number, output, ok=ok)
        return await self._follow(self._kernel, self._running)

    async def _follow(self, kernel: KernelProcess, running: _RunningCell) -> CellResult | ToolRequested:
        cell = running.cell
        began = time.monotonic()
        outcome: Outcome = "failed"
        try:
            message = await asyncio.wait_for(kernel.receive(), cell.limit_s - running.used_s)
        except TimeoutError:
            reason = f"Timed out after {cell.limit_s:g} s and was stopped.{cell.timeout_advice}"
        except asyncio.CancelledError:
            outcome = "interrupted"
            reason = "Interrupted by the user and stopped. It may have run in part."
        else:
            running.used_s += time.monotonic() - began
            if isinstance(message, CellEnded):
                return CellResult(await self._end_cell(kernel, running), "ok" if message.ok else "failed")
            if isinstance(message, CellStopping):  # Its SIGINT was not ours, so we have no children to stop.
                kernel.send_children_stopped()
                return await self._follow(kernel, running)
            if message is None:
                self.close()
                ending = f"Exit code {kernel.process.returncode}. {INTERPRETER_GONE}"
                return CellResult(f"{await self._end_cell(kernel, running)}\n[{ending}]", "failed")
            running.call_count += 1
            running.awaited_number = message.number
            if running.call_count <= _MOST_NESTED_CALLS:
                return message
            reason = f"Stopped after {_MOST_NESTED_CALLS:,} tool calls, the most for one cell."

        await self._stop(kernel, running)
        variables = "Your variables are kept." if self.alive else INTERPRETER_GONE
        return CellResult(f"{await self._end_cell(kernel, running)}\n[{reason} {variables}]", outcome)

    async def _end_cell(self, kernel: KernelProcess, running: _RunningCell) -> str:
        """Forget the cell, and return what it has printed."""
        if self._kernel:
            kernel.read_output()
        kernel.output = None
        self._running = None
        return await running.output.end() or "(no output)"

    async def _stop(self, kernel: KernelProcess, running: _RunningCell) -> None:
        """Stop a cell as Ctrl+C would, which keeps the variables. One that will not stop loses the interpreter."""
        find_children = partial(kernel.started_by, running.marker)
        message = None
        try:
            # Its children end only once the cell knows that it is stopped, or it would go on to its next line.
            await asyncio.to_thread(processes.freeze, find_children)
            kernel.interrupt()
            message = await kernel.wait_for(CellStopping, CellEnded)
            if message:
                await asyncio.to_thread(processes.stop, find_children)
                kernel.send_children_stopped()
            if isinstance(message, CellStopping):
                message = await kernel.wait_for(CellEnded)
        finally:
            if not isinstance(message, CellEnded):
                find_all = partial(processes.find_marked, running.marker, kernel.process.pid)
                try:
                    await asyncio.shield(asyncio.to_thread(processes.stop, find_all))
                finally:
                    self.close()

    async def printed_so_far(self) -> str:
        """Return what the cell that waits for a tool has printed, if there is one."""
        if not self._kernel or not self._running:
            return ""
        self._kernel.read_output()
        printed = await self._running.output.so_far()
        await asyncio.sleep(0)  # An interrupt that has been held back lands here.
        return printed

    def abandon(self) -> None:
        """Begin to stop the cell that waits for a tool, if there is one."""
        running, self._running = self._running, None
        if self._kernel and running:
            running.output.stop_listening()
            self._stopping = asyncio.create_task(self._stop(self._kernel, running))

    async def settled(self) -> None:
        """Wait until an abandoned cell has stopped, and a closed interpreter has left nothing behind."""
        if self._stopping:
            await asyncio.shield(self._stopping)
        if self._releasing:
            await asyncio.shield(self._releasing)

    def close(self) -> None:
        kernel, self._kernel = self._kernel, None
        self._running = None
        if kernel:
            kernel.kill()
            self._releasing = asyncio.create_task(asyncio.to_thread(kernel.release))
