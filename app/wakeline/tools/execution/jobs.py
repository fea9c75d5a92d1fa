"""Commands that go on in the background. None outlives wakeline."""

import asyncio
import logging
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from wakeline.core import events as e
from wakeline.core.errors import StorageError, ToolError
from wakeline.core.values import CheckRun
from wakeline.tools.execution.context import ExecutionContext
from wakeline.tools.execution.exit_codes import WatchedLine
from wakeline.tools.execution.output import Capture
from wakeline.tools.execution.processes import Watchdog, find_marked
from wakeline.tools.execution.shells import Shell

log = logging.getLogger(__name__)

MOST_RUNNING = 16
_FIRST_WAIT_S = 1  # A job that fails at once can then say so in the result of its start.
_POLL_S = 0.05
_QUIET_S = 0.3
_MOST_RECENT_CHARACTERS = 20_000


@dataclass
class Job:
    number: int
    command: str
    shell: Shell
    task: asyncio.Task[None] | None = None  # It is done once the job's end has been recorded.
    recent: str = ""  # the end of its output, for the user
    stopped: bool = False
    checks: tuple[CheckRun, ...] = ()  # set once it has ended

    @property
    def running(self) -> bool:
        return not self.shell.exited.is_set()

    @property
    def status(self) -> str:
        if self.running:
            return "running"
        return "stopped" if self.stopped else self.shell.ending.lower()

    @property
    def exit_code(self) -> int | None:
        """The exit code of a job that has ended by itself, and otherwise None."""
        return None if self.running or self.stopped else self.shell.process.returncode

    async def read(self, wait_s: float, context: ExecutionContext) -> str:
        """Return what it has printed since the last read. Wait up to `wait_s` for some output, or for its end."""
        with suppress(TimeoutError):
            async with asyncio.timeout(wait_s):
                await self._wait_for_output()
        await self.wait_if_ending()
        output = self.shell.output
        text = output.capture.text()
        output.capture = Capture(context.room, context.secrets)
        return text

    async def _wait_for_output(self) -> None:
        """Wait until it has printed something and then fallen quiet, or has ended."""
        output = self.shell.output
        seen_bytes = 0
        while self.running:
            if seen_bytes and seen_bytes == output.capture.total_bytes:
                return
            seen_bytes = output.capture.total_bytes
            await asyncio.sleep(_QUIET_S if seen_bytes else _POLL_S)

    async def wait_if_ending(self) -> None:
        """If its shell has exited, wait until that has been recorded."""
        if self.task and not self.running:
            await asyncio.shield(self.task)


class Jobs:
    def __init__(self, append: Callable[[e.Event], object], earlier: int) -> None:
        """`earlier` is how many jobs the session has had."""
        self.all: dict[int, Job] = {}
        self._append = append
        self._earlier = earlier
        self._watchdogs: list[Watchdog] = []  # for what ended jobs have left running
        self._starting_count = 0

    @property
    def is_full(self) -> bool:
        return self._starting_count + sum(job.running for job in self.all.values()) >= MOST_RUNNING

    async def start(self, watched: WatchedLine, folder: Path, context: ExecutionContext, *, outside: bool) -> Job:
        """Start a job, and wait a moment in case it ends at once. It raises CancelledError only if none has begun."""

        def keep_recent(text: str) -> None:
            job.recent = (job.recent + text)[-_MOST_RECENT_CHARACTERS:]

        context = replace(context, on_output=keep_recent)
        self._starting_count += 1
        try:
            shell = await Shell.start(watched.line, folder, context, outside=outside, descriptors=watched.descriptors)
        finally:
            self._starting_count -= 1
        job = Job(max([self._earlier, *self.all]) + 1, watched.original, shell)
        self.all[job.number] = job
        watchdog = Watchdog.stopping(context.marker, shell.process.pid)
        job.task = asyncio.create_task(self._record_end(job, watched, watchdog, marker=context.marker))
        self._append(e.JobStarted(job.number, job.command, context.call_id))
        with suppress(TimeoutError, asyncio.CancelledError):  # An interrupt ends the wait, and the job goes on.
            await asyncio.wait_for(asyncio.shield(job.task), _FIRST_WAIT_S)
        return job

    async def _record_end(self, job: Job, watched: WatchedLine, watchdog: Watchdog, *, marker: str) -> None:
        try:
            await job.shell.listen()
            await job.shell.exited.wait()
            await job.shell.output.wait_for_close()
            job.checks = watched.finish(job.exit_code)
            self._append(e.JobEnded(job.number, job.exit_code, job.checks))
        except StorageError as error:
            log.warning("The end of a job was not recorded: %s", error)
        finally:
            if await asyncio.to_thread(find_marked, marker):  # It has left something running.
                self._watchdogs.append(Watchdog.stopping(marker))
            watchdog.dismiss()

    def find(self, number: int) -> Job:
        if number not in self.all:
            running = ", ".join(str(job.number) for job in self.all.values() if job.running) or "none"
            raise ToolError(f"There is no job {number}; jobs end when wakeline does. Running now: {running}.")
        return self.all[number]

    async def stop(self, job: Job) -> None:
        if job.running:
            job.stopped = True
        await job.shell.stop()
        await job.wait_if_ending()

    async def close(self) -> None:
        unfinished = [job for job in self.all.values() if job.task and not job.task.done()]
        await asyncio.gather(*map(self.stop, unfinished))
        for watchdog in self._watchdogs:
            watchdog.dismiss()
