"""The one task in which a session does its work, whether that is a turn or something else."""

import asyncio
import logging
from collections.abc import Awaitable, Callable

from wakeline.core.errors import UsageError, WakelineError
from wakeline.core.live import WorkChanged
from wakeline.engine.runtime import Runtime
from wakeline.host.errors import SessionClosedError
from wakeline.host.session.disk_writer import DiskWriter

log = logging.getLogger(__name__)


class Work:
    def __init__(self, runtime: Runtime, disk: DiskWriter) -> None:
        self.has_started = False  # Whether there has been any since the session was opened.
        self.failure: str | None = None  # Why the last work stopped, when the ledger could not say.
        self.report = ""  # What came of the last work outside a turn, in words.
        self._runtime = runtime
        self._disk = disk
        self._task: asyncio.Task[None] | None = None
        self._is_closed = False

    @property
    def is_running(self) -> bool:
        return self._task is not None

    def close(self) -> None:
        """Refuse all further work. A command that is still preparing some finds out at its next check."""
        self._is_closed = True

    def require_open(self) -> None:
        if self._is_closed:
            raise SessionClosedError

    def require_idle(self) -> None:
        self.require_open()
        if self.is_running:
            raise UsageError("wakeline is still working. Wait, or interrupt it with Esc.")

    async def idle(self) -> None:
        """Wait until the work has ended, or waits for the user."""
        while self._task:
            await asyncio.wait([self._task])

    def start(self, job: Callable[[], Awaitable[None]]) -> None:
        self.has_started = True
        self.failure = None
        self._runtime.controls.pause_wanted = False
        self._task = asyncio.create_task(self._run(job))
        self._runtime.journal.show(WorkChanged(True))

    async def cancel(self) -> None:
        """Cancel the task, and wait until it has tidied up."""
        if not self._task:
            return
        await asyncio.sleep(0)  # A task that is cancelled before its first step would skip its clean-up.
        if self._task and not self._task.cancelling():
            self._task.cancel()
        await self.idle()

    async def _run(self, job: Callable[[], Awaitable[None]]) -> None:
        try:
            await job()
        except WakelineError as error:
            self.failure = str(error)
        except Exception as error:
            log.exception("A turn failed")
            self.failure = f"wakeline has a fault ({type(error).__name__}: {error}). Its log has the details."
        finally:
            self._task = None
            self._runtime.local.compaction_wanted = None
            self._disk.update_index_soon()
            self._runtime.journal.show(WorkChanged(False, self.failure))
