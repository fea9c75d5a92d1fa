"""One command in the background: reading what it prints, and typing to it."""

import asyncio
import re
import time
from contextlib import suppress
from typing import NamedTuple

from wakeline.core.kept_output import kept_path
from wakeline.core.values import CheckRun, Json
from wakeline.tools.execution.context import ExecutionContext
from wakeline.tools.execution.job_input import JobInput
from wakeline.tools.execution.keyboard import CTRL_C, CTRL_D
from wakeline.tools.execution.long_output import fit, keep
from wakeline.tools.execution.processes import folders_of_shells
from wakeline.tools.execution.shells import Shell

_POLL_S = 0.02
_QUIET_S = 0.3
_QUIET_BETWEEN_LINES_S = 0.03
_LONGEST_PAUSE_BETWEEN_LINES_S = 0.5
_LONGEST_TYPING_S = 5  # After this, the remaining lines are sent all at once.
_MOST_RECENT_CHARACTERS = 20_000
_MOST_LAST_LINES = 20
_MOST_LAST_CHARACTERS = 2000
_CHANGES_FOLDER = re.compile(r"\b(?:cd|pushd|popd)\b")


class Reading(NamedTuple):
    text: str
    has_ended: bool  # The job had ended before the text was read, so this is its last.


class Job:
    def __init__(self, number: int, command: str, shell: Shell) -> None:
        self.number = number
        self.command = command
        self.shell = shell
        self.call_id = shell.context.call_id
        self.task: asyncio.Task[None] | None = None  # It is done once the job's end has been recorded.
        self.checks: tuple[CheckRun, ...] = ()  # set once it has ended
        self.continued_line = ""  # The input so far of a line that ended in a backslash, which rules must see whole.
        self._moves: list[str] = []  # The earlier inputs that may have changed its folder.
        self._was_stopped = False
        self._final_output = ""
        self._kept_at = ""  # the path of its whole output, once it has ended
        self._bytes_before_answer = 0  # So much of the unread output came before the latest input, or is its echo.
        shell.output.follow_as_job()

    @property
    def running(self) -> bool:
        return not self.shell.exited.is_set()

    @property
    def status(self) -> str:
        if self.running:
            return "running"
        return "stopped" if self._was_stopped else self.shell.ending.lower()

    @property
    def exit_code(self) -> int | None:
        """The exit code of a job that has ended by itself, and otherwise None."""
        return None if self.running or self._was_stopped else self.shell.process.returncode

    @property
    def recent(self) -> str:
        """The end of its output, for the user. Masking it reads the disk."""
        whole = self.shell.output.whole
        return whole.end(_MOST_RECENT_CHARACTERS) if whole else self._final_output

    async def read_recent(self) -> str:
        return await asyncio.to_thread(lambda: self.recent)

    async def whole_output(self) -> str:
        """Return all that it has printed, for the user."""
        if whole := self.shell.output.whole:
            return (await asyncio.to_thread(whole.copy().printed, goes_on=True)).text
        await self._wait_if_ending()
        outputs = self.shell.context.outputs
        data = await asyncio.to_thread(outputs.get, self._kept_at) if outputs else None
        return data.decode() if data else self._final_output.strip("\n")

    def as_commands(self, typed: JobInput) -> tuple[Json, ...]:
        """Return the input as a command in each folder where it may run, for the rules. Call this on a thread.

        The system knows where a `cd` has really led, but not of one that has yet to run, or that ran over ssh.
        """
        shell = self.shell
        name = shell.context.workspace.name
        command = self.continued_line + typed.text
        folders = {shell.folder, *folders_of_shells(shell.context.marker, shell.process.pid)}
        return (
            *({"command": command, "working_directory": name(folder)} for folder in folders),
            {"command": "\n".join([*self._moves, command]), "working_directory": name(shell.folder)},
        )

    async def type(self, typed: JobInput) -> None:
        keyboard = self.shell.keyboard
        assert keyboard
        if _CHANGES_FOLDER.search(command := self.continued_line + typed.text):
            self._moves.append(command)
        self.continued_line = typed.continued_after(self.continued_line)
        deadline = time.monotonic() + _LONGEST_TYPING_S
        for index, line in enumerate(typed.lines):
            # A terminal echoes a line that comes early twice, and a password prompt throws it away.
            if index and keyboard.is_terminal and time.monotonic() < deadline:
                await self._wait_for_output(_LONGEST_PAUSE_BETWEEN_LINES_S, quiet_s=_QUIET_BETWEEN_LINES_S)
            self._expect_answer(echo=f"{line}\r\n" if keyboard.is_terminal else "")
            keyboard.type(f"{line}\n")
        if typed.key and typed.lines:
            await self._wait_for_output(_LONGEST_PAUSE_BETWEEN_LINES_S, quiet_s=_QUIET_BETWEEN_LINES_S)
        if typed.key == CTRL_C:
            self._expect_answer(echo="^C" if keyboard.is_terminal else "")
            await self.shell.interrupt()
        elif typed.key == CTRL_D:
            self._expect_answer(echo="")
            keyboard.end_input()

    def _expect_answer(self, echo: str) -> None:
        self._bytes_before_answer = self.shell.output.capture.total_bytes + len(echo.encode())

    async def read(self, wait_s: float, context: ExecutionContext) -> Reading:
        """Return what it has printed since the last read. Wait up to `wait_s` for some output, or for its end."""
        await self._wait_for_output(wait_s, quiet_s=_QUIET_S)
        has_ended = not self.running
        await self._wait_if_ending()
        self._bytes_before_answer = 0
        return Reading(await fit(self.shell.output.take(), context, goes_on=not has_ended), has_ended)

    async def _wait_for_output(self, limit_s: float, *, quiet_s: float) -> None:
        """Wait until it has printed something and then fallen quiet, or has ended."""
        output = self.shell.output
        with suppress(TimeoutError):
            async with asyncio.timeout(limit_s):
                while self.running and output.capture.total_bytes <= self._bytes_before_answer:
                    await asyncio.sleep(_POLL_S)
                seen_bytes = 0
                while self.running and seen_bytes != output.capture.total_bytes:
                    seen_bytes = output.capture.total_bytes
                    await asyncio.sleep(quiet_s)

    async def _wait_if_ending(self) -> None:
        """If its shell has exited, wait until that has been recorded."""
        if self.task and not self.running:
            await asyncio.shield(self.task)

    async def stop(self) -> None:
        if self.running:
            self._was_stopped = True
        await self.shell.stop()
        await self._wait_if_ending()

    async def finish(self) -> str:
        """Tidy up after its shell has exited. Return its last lines, after a note of where the rest is kept."""
        output = self.shell.output
        await output.wait_for_close()
        if self.shell.keyboard:
            self.shell.keyboard.close()
        whole = output.whole
        assert whole
        self._final_output = await self.read_recent()
        output.whole = None
        printed = self._final_output.strip("\n")
        most_characters = min(_MOST_LAST_CHARACTERS, self.shell.context.room)
        last_lines = "\n".join(printed[-most_characters:].split("\n")[-_MOST_LAST_LINES:])
        if last_lines == printed and whole.total_bytes <= _MOST_RECENT_CHARACTERS:
            return last_lines
        kept = await keep(whole, self.shell.context)
        self._kept_at = kept_path(kept.digest)
        return f"[… {kept.text} …]\n{last_lines}"
