"""The `!commands` that run beside a session's work, each in a task of its own."""

import asyncio
import logging

from wakeline.core import events as e
from wakeline.core.errors import UsageError, WakelineError
from wakeline.core.state import SHELL_THREAD
from wakeline.core.values import ToolCall
from wakeline.engine.calls.side_commands import SideCommandRuntime
from wakeline.engine.loop import run_users_command
from wakeline.engine.runtime import Runtime
from wakeline.host.session.audience import Audience
from wakeline.host.session.disk_writer import DiskWriter

log = logging.getLogger(__name__)


class SideCommands:
    def __init__(self, runtime: Runtime, audience: Audience, disk: DiskWriter) -> None:
        self._runtime = runtime
        self._audience = audience
        self._disk = disk
        self._tasks: dict[str, asyncio.Task[None]] = {}  # by the id of the call

    def require_none(self) -> None:
        if self._tasks:
            raise UsageError("A command of yours is still running. Wait, or stop it with Esc.")

    def start(self, call: ToolCall) -> None:
        self._runtime.journal.append(e.CommandTyped(call), SHELL_THREAD)
        self._tasks[call.id] = asyncio.create_task(self._run(call.id))

    async def stop(self) -> None:
        """Stop them all, and wait until each has its result."""
        if not self._tasks:
            return
        tasks = list(self._tasks.values())
        await asyncio.sleep(0)  # A task that is cancelled before its first step would skip its clean-up.
        for task in tasks:
            if not task.cancelling():
                task.cancel()
        await asyncio.wait(tasks)

    def settle_abandoned(self) -> None:
        """Give a result to each command that a crash or a full disk left without one. None is run again."""
        for open_call in self._runtime.state.side_calls:
            if open_call.call.id not in self._tasks:
                SideCommandRuntime(self._runtime, open_call.call.id).settle("wakeline stopped first")

    async def _run(self, call_id: str) -> None:
        try:
            await _run_to_a_result(SideCommandRuntime(self._runtime, call_id))
        except WakelineError as error:
            self._audience.tell(str(error), "warning")
        except Exception:
            log.exception("A command beside the turn failed")
            self._audience.tell("wakeline has a fault, which stopped your command. Its log has the details.", "warning")
        finally:
            del self._tasks[call_id]
            self._disk.update_index_soon()


async def _run_to_a_result(runtime: SideCommandRuntime) -> None:
    try:
        await run_users_command(runtime)
    except asyncio.CancelledError:
        runtime.settle("the user interrupted it")
