"""Commands that go on in the background. None outlives wakeline."""

import asyncio
import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from wakeline.core import events as e
from wakeline.core.errors import StorageError, ToolError, UsageError
from wakeline.core.terminal import Terminal
from wakeline.tools.execution.context import ExecutionContext
from wakeline.tools.execution.exit_codes import WatchedLine
from wakeline.tools.execution.job import Job
from wakeline.tools.execution.keyboard import KeyboardKind
from wakeline.tools.execution.processes import Watchdog, find_marked
from wakeline.tools.execution.shells import Shell

log = logging.getLogger(__name__)

MOST_RUNNING = 16
_FIRST_WAIT_S = 1  # A job that fails at once can then say so in the result of its start.


class Foreground:
    """A command that a call waits for, and that the user may send to the background."""

    def __init__(self, shell: Shell, watched: WatchedLine) -> None:
        self.shell = shell
        self.watched = watched
        self.job: Job | None = None  # It is set once the command has been sent there.
        self.was_sent = asyncio.Event()
        self.is_given_terminal = False  # The user wants it to have theirs, whether or not it has asked.

    async def wait(self) -> None:
        """Wait until the command has exited, or has become a job."""
        waits = [asyncio.create_task(event.wait()) for event in (self.shell.exited, self.was_sent)]
        try:
            await asyncio.wait(waits, return_when=asyncio.FIRST_COMPLETED)
        finally:
            for wait in waits:
                wait.cancel()


class Jobs:
    def __init__(self, append: Callable[[e.Event], object], earlier: int) -> None:
        """`earlier` is how many jobs the session has had."""
        self.all: dict[int, Job] = {}
        self.foreground: dict[str, Foreground] = {}  # by the id of the call
        self._append = append
        self._earlier = earlier
        self._watchdogs: list[Watchdog] = []  # for what ended jobs have left running
        self._starting_count = 0

    @property
    def is_full(self) -> bool:
        return self._starting_count + sum(job.running for job in self.all.values()) >= MOST_RUNNING

    async def start(
        self, watched: WatchedLine, folder: Path, context: ExecutionContext, *, outside: bool, keyboard: KeyboardKind
    ) -> Job:
        """Start a job, and wait a moment in case it ends at once. It raises CancelledError only if none has begun."""
        self._starting_count += 1
        try:
            shell = await Shell.start(
                watched.line, folder, context, outside=outside, keyboard=keyboard, descriptors=watched.descriptors
            )
        finally:
            self._starting_count -= 1
        job = self._adopt(shell, watched)
        assert job.task
        with suppress(TimeoutError, asyncio.CancelledError):  # An interrupt ends the wait, and the job goes on.
            await asyncio.wait_for(asyncio.shield(job.task), _FIRST_WAIT_S)
        return job

    @contextmanager
    def offering(self, command: Foreground) -> Iterator[None]:
        """Let the user send this command to the background while the block runs."""
        call_id = command.shell.context.call_id
        self.foreground[call_id] = command
        try:
            yield
        finally:
            self.foreground.pop(call_id, None)

    def waiting_command(self, call_id: str) -> Foreground:
        """Return a call's command. Raise UsageError if it cannot become a job now."""
        if call_id not in self.foreground:
            raise UsageError("That command is no longer in the foreground.")
        if self.is_full:
            raise UsageError(f"{MOST_RUNNING} jobs are running, which is the limit. Stop one with /jobs.")
        return self.foreground[call_id]

    def hand_over(self, terminal: Terminal) -> bool:
        """Give the terminal to the latest running command that was typed there. Tell whether there is one."""
        for command in reversed(self.foreground.values()):
            if command.shell.context.terminal is terminal:
                command.is_given_terminal = True
                return True
        return False

    def send_to_background(self, call_id: str) -> Job:
        """Make a job of a call's command. The process notices nothing."""
        command = self.waiting_command(call_id)
        del self.foreground[call_id]
        command.job = self._adopt(command.shell, command.watched)
        command.was_sent.set()
        return command.job

    def _adopt(self, shell: Shell, watched: WatchedLine) -> Job:
        job = Job(max([self._earlier, *self.all]) + 1, watched.original, shell)
        self.all[job.number] = job
        job.task = asyncio.create_task(self._record_end(job, watched))
        self._append(e.JobStarted(job.number, job.command, job.call_id))
        return job

    async def _record_end(self, job: Job, watched: WatchedLine) -> None:
        marker = job.shell.context.marker
        watchdog = await asyncio.to_thread(Watchdog.stopping, marker, job.shell.process.pid)
        try:
            await job.shell.listen()
            await job.shell.exited.wait()
            last_lines = await job.finish()
            job.checks = watched.finish(job.exit_code)
            self._append(e.JobEnded(job.number, job.exit_code, job.checks, last_lines))
        except StorageError as error:
            log.warning("The end of a job was not recorded: %s", error)
        finally:
            if await asyncio.to_thread(find_marked, marker):  # It has left something running.
                self._watchdogs.append(await asyncio.to_thread(Watchdog.stopping, marker))
            watchdog.dismiss()

    def find(self, number: int) -> Job:
        if number not in self.all:
            running = ", ".join(str(job.number) for job in self.all.values() if job.running) or "none"
            raise ToolError(f"There is no job {number}; jobs end when wakeline does. Running now: {running}.")
        return self.all[number]

    def begun_by(self, call_id: str) -> Job | None:
        return next((job for job in self.all.values() if job.call_id == call_id), None)

    async def close(self) -> None:
        unfinished = [job for job in self.all.values() if job.task and not job.task.done()]
        await asyncio.gather(*(job.stop() for job in unfinished))
        for watchdog in self._watchdogs:
            watchdog.dismiss()
