"""Commands that go on in the background. None outlives wakeline."""

import asyncio
import logging
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from wakeline.core import events as e
from wakeline.core.checks import remarks
from wakeline.core.errors import StorageError, ToolError
from wakeline.core.values import CheckRun
from wakeline.tools.execution.exit_codes import Watch
from wakeline.tools.execution.output import Capture
from wakeline.tools.execution.processes import Survivor, marked
from wakeline.tools.execution.shells import Shell, with_refusals
from wakeline.tools.tool import ToolContext, ToolResult

log = logging.getLogger(__name__)

MOST_RUNNING = 16
_FIRST_WAIT_S = 1  # so that one which fails at once says so
_QUIET_S = 0.3
_MOST_SHOWN = 20_000


@dataclass
class Job:
    number: int
    command: str
    shell: Shell
    watching: "asyncio.Task[None] | None" = None
    recent: str = ""  # of its output, for the user
    stopped: bool = False
    checks: tuple[CheckRun, ...] = ()  # once it has ended

    @property
    def running(self) -> bool:
        return not self.shell.exited.is_set()

    @property
    def status(self) -> str:
        return "running" if self.running else "stopped" if self.stopped else self.shell.ending.lower()


class Jobs:
    def __init__(self, append: Callable[[e.Event], object], earlier: int) -> None:
        """`earlier` is how many the session has had."""
        self._earlier = earlier
        self.all: dict[int, Job] = {}
        self._append = append
        self._survivors: list[Survivor] = []

    async def start(
        self, command: str, watched: Watch, folder: Path, context: ToolContext, *, outside: bool
    ) -> ToolResult:
        if sum(job.running for job in self.all.values()) >= MOST_RUNNING:
            advice = context.advice("", "Stop one with <check_job>.")
            raise ToolError(f"{MOST_RUNNING} jobs are running, which is the limit.{advice}")

        def keep(text: str) -> None:
            job.recent = (job.recent + text)[-_MOST_SHOWN:]

        number = max([self._earlier, *self.all]) + 1
        keeping = replace(context, on_output=keep)
        shell = Shell(watched.line, folder, keeping, outside=outside, descriptors=watched.descriptors)
        job = self.all[number] = Job(number, command, shell)
        survivor = Survivor.stopping(context.marker, shell.process.pid)
        job.watching = asyncio.create_task(self._watch(job, watched, survivor, context.marker))
        self._append(e.JobStarted(number, command, context.call_id))
        with suppress(TimeoutError, asyncio.CancelledError):  # An interrupt ends the wait, and the job goes on.
            await asyncio.wait_for(asyncio.shield(job.watching), _FIRST_WAIT_S)
        return await self.read(job, 0, context)

    async def _watch(self, job: Job, watched: Watch, survivor: Survivor, marker: str) -> None:
        try:
            await job.shell.listen()
            await job.shell.exited.wait()
            with suppress(TimeoutError):
                await asyncio.wait_for(job.shell.output.closed.wait(), 0.5)
            code = None if job.stopped else job.shell.process.returncode
            job.checks = watched.finish(code)
            self._append(e.JobEnded(job.number, code, job.checks))
        except StorageError as error:
            log.warning("The end of a job was not recorded: %s", error)
        finally:
            if await asyncio.to_thread(marked, marker):  # It has left something running.
                self._survivors.append(Survivor.stopping(marker))
            survivor.dismiss()

    def find(self, number: int) -> Job:
        if number not in self.all:
            running = ", ".join(str(job.number) for job in self.all.values() if job.running) or "none"
            raise ToolError(f"There is no job {number}; jobs end when wakeline does. Running now: {running}.")
        return self.all[number]

    async def read(self, job: Job, wait_s: float, context: ToolContext) -> ToolResult:
        """What it has printed since the last read. It waits that long for something to come, or for the end."""
        output, seen = job.shell.output, 0
        with suppress(TimeoutError):
            async with asyncio.timeout(wait_s):
                while job.running and (not seen or seen != output.capture.total):
                    seen = output.capture.total
                    await asyncio.sleep(_QUIET_S if seen else 0.05)
        if not job.running and job.watching:
            await asyncio.shield(job.watching)
        text, output.capture = output.capture.text(), Capture(context.room, context.secrets)
        code = None if job.running or job.stopped else job.shell.process.returncode
        ending = ". ".join([f"Job {job.number}: {job.status}", *remarks(job.checks, code)])
        if job.running and (advice := context.advice("", "<check_job> reads its new output, or stops it")):
            ending += f".{advice}"
        said = f"{text or '(no new output)'}\n[{ending}]"
        return with_refusals(ToolResult(said, "failed" if code else "ok", exit_code=code, checks=job.checks), context)

    async def stop(self, job: Job) -> None:
        job.stopped |= job.running
        await job.shell.stop()
        if job.watching and not job.running:
            await asyncio.shield(job.watching)

    async def close(self) -> None:
        await asyncio.gather(*(self.stop(job) for job in self.all.values() if job.watching and not job.watching.done()))
        for survivor in self._survivors:
            survivor.dismiss()
