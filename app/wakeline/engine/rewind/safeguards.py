"""Holding a sandboxed command to what a rewind can take back, since that is why it need not ask."""

import asyncio
import re
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

from wakeline.config.disk.placeholders import is_placeholder
from wakeline.config.workspace.workspace import GUARDED, Workspace
from wakeline.core import events as e
from wakeline.core.cancellation import to_the_end
from wakeline.core.errors import UsageError
from wakeline.core.intent import Intent
from wakeline.core.text import some_of
from wakeline.engine.rewind.attribution import users_commands_since
from wakeline.engine.rewind.checkpoints import Checkpoints
from wakeline.engine.rewind.git_history import GitHistory
from wakeline.engine.rewind.irreversible import is_build_output, may_delete, why_irreversible
from wakeline.engine.rewind.sources import Source
from wakeline.ledger.journal import Journal
from wakeline.ledger.scanner import TooLargeError
from wakeline.policy.shell.blocked_in_git import may_print_blocked
from wakeline.tools.execution.job import Job
from wakeline.tools.execution.jobs import Jobs
from wakeline.tools.execution.sandbox import Sandbox
from wakeline.tools.execution.sandbox.remount import make_read_only

_MOST_MOUNTS = 1000
_WAS_REFUSED = re.compile(
    r"read-?only (?:file ?system|database)|unable to open database|resource busy|EROFS|EBUSY", re.IGNORECASE
)
_ABSOLUTE_PATH = re.compile(r"(?<![\w.~/])/\w")


@dataclass
class Safeguarded:
    """This stands for a sandboxed command while it runs."""

    history: str = ""  # The blob that lists the files of .git as the command found them.
    output: str = ""  # Whoever runs the command fills this in.
    remarks: list[str] = field(default_factory=list)  # What the model is to be told once the command has ended.


class Safeguards:
    def __init__(self, journal: Journal, root: Path, *, checkpoints: Checkpoints, sandbox: Sandbox, jobs: Jobs) -> None:
        self._journal = journal
        self._root = root
        self._checkpoints = checkpoints
        self._sandbox = sandbox
        self._jobs = jobs
        self._unprotected_jobs: set[int] = set()  # These may change what is not recorded.
        self._git = root / ".git"
        self._history = GitHistory(self._git, journal.blobs)
        self._history_lock = asyncio.Lock()
        self._may_write_history: set[str] = set()  # These are the ids of running calls for which .git is writable.
        self._refused: dict[str, str] = {}  # For each command that failed on read-only paths, this names them.

    async def objection(self, intent: Intent, workspace: Workspace) -> str:
        """Say why this command must ask although it is confined, as when no rewind could take it back, or return ""."""
        if names := self._refused.get(intent.command):
            return f"It asks to change what a rewind cannot bring back: {names}."
        if intent.job in self._unprotected_jobs:
            return "This job was allowed to change what a rewind cannot bring back."
        source = Source.of(intent, self._root)
        if await _may_print_blocked(source, workspace):
            return "Git may print a file that you have blocked."
        if may_delete(source) or not self._checkpoints.has_scan:
            await self._checkpoints.now(try_again=False)
        if not self._checkpoints.has_scan:
            return "This workspace is too large to record, so a rewind could not take it back."

        def judge() -> str:
            read_only = self._read_only()
            if len(read_only) > _MOST_MOUNTS:
                return "This workspace has too many unrecorded files to protect, so a rewind may not take it back."
            if not may_delete(source):
                return ""
            scanner = self._checkpoints.scanner
            ignored = self._users_own([*scanner.unrecorded, *scanner.ignored_files()]) | set(workspace.mounts.values())
            return why_irreversible(source, ignored, read_only, self._root)

        return await asyncio.to_thread(judge)

    @asynccontextmanager
    async def around(self, call_id: str, intent: Intent) -> AsyncIterator[Safeguarded]:
        """Make what is not recorded read-only while a command runs, and repair git's history afterwards.

        Where the user has said yes to the command, or to all, only git's history stays protected.
        """
        safeguarded = Safeguarded()
        refs: dict[str, str] = {}
        began = self._journal.state.seq
        is_approved = bool(intent.irreversible) or self._journal.state.settings.approvals in ("auto", "strict")
        read_only = [] if is_approved else sorted(await asyncio.to_thread(self._read_only))
        if await asyncio.to_thread(self._has_history):
            with suppress(TooLargeError):
                if not intent.background:  # Nothing would repair what a job does later.
                    async with self._history_lock:
                        safeguarded.history, refs = await asyncio.to_thread(self._history.record)
            if safeguarded.history:
                self._may_write_history.add(call_id)
            else:
                read_only.append(self._git)
        self._sandbox.read_only[call_id] = read_only
        try:
            yield safeguarded
        finally:
            del self._sandbox.read_only[call_id]
            self._may_write_history.discard(call_id)
            if job := self._jobs.begun_by(call_id):
                if is_approved:
                    self._unprotected_jobs.add(job.number)
                if safeguarded.history:
                    safeguarded.remarks.append("From here on .git is read-only to it, as to every job.")
            guarded_refs = {} if intent.irreversible else refs
            if report := await to_the_end(self.repair(safeguarded.history, guarded_refs, since=began)):
                safeguarded.remarks.append(report)
            if intent.command:
                self._offer_to_ask(intent.command, [path for path in read_only if path != self._git], safeguarded)

    def _has_history(self) -> bool:
        return self._git.is_dir() and not is_placeholder(self._git)

    def _offer_to_ask(self, command: str, read_only: list[Path], safeguarded: Safeguarded) -> None:
        """Where the command may have failed on one of these paths, have its next try ask for them."""
        refusals = [line for line in safeguarded.output.split("\n") if _WAS_REFUSED.search(line)]
        refusals = [line for line in refusals if str(self._root) in line or not _names_an_absolute_path(line)]
        errors = "\n".join(line for line in refusals if not any(name in line for name in GUARDED))
        if not errors or not read_only:
            return
        suspects = [path for path in read_only if path.name in errors] or read_only
        names = some_of([str(path.relative_to(self._root)) for path in suspects], 5)
        self._refused[command] = names
        advice = "If it must change that, run the same command again, and the user will be asked."
        safeguarded.remarks.append(f"Read-only here, since no rewind could restore it: {names}. {advice}")

    async def send_to_background(self, call_id: str) -> Job:
        """Make a job of a call's command. In the sandbox, git's history becomes read-only to it, as to every job."""
        if call_id in self._may_write_history:
            shell = self._jobs.waiting_command(call_id).shell
            try:
                await asyncio.to_thread(self._close_history, shell.process.pid)
            except OSError as error:
                raise UsageError(
                    f"The command stays in the foreground, as .git could not be made read-only for it: {error}. "
                    "Try again in a moment."
                ) from None
        return self._jobs.send_to_background(call_id)

    def _close_history(self, bubblewrap_pid: int) -> None:
        if lock := next(self._git.glob("*.lock"), None):  # It could then neither finish nor take its lock away.
            raise OSError(f"git is at work, and holds {lock.name}")
        make_read_only(self._git.resolve(), bubblewrap_pid=bubblewrap_pid)

    async def repair(self, history: str, refs: dict[str, str], *, since: int) -> str:
        """Put back what a command that began at that seq destroyed of git's history, and tell the user."""
        if not history:
            return ""

        def put_back() -> str:
            return self._history.repair(history, refs, users_commands_since(self._journal.records, since))

        async with self._history_lock:
            try:
                report = await asyncio.to_thread(put_back)
            except TooLargeError as error:
                report = f"Git's history could not be checked after that command: .git {error}."
        if report:
            self._journal.append(e.NoticeShown(report, "warning"))
        return report

    def _read_only(self) -> set[Path]:
        """Return the user's paths of which there is no copy, except those that a build can make again."""
        protected = set()
        for path in self._users_own(list(self._checkpoints.scanner.unrecorded)):
            with suppress(OSError):
                if not path.is_symlink() and not is_build_output(path):
                    protected.add(path)
        return protected

    def _users_own(self, names: list[str]) -> set[Path]:
        """Leave out the workspace's own .git, which has its own protection, and what this session made."""
        return {self._root / name for name in names if name != ".git" and not self._checkpoints.is_own(name)}


async def _may_print_blocked(source: Source, workspace: Workspace) -> bool:
    if not workspace.blocked:
        return False
    answers = (may_print_blocked(step.argv, folder, workspace) for step in source.steps for folder in source.folders)
    return await asyncio.to_thread(any, answers)  # Each may read git's index.


def _names_an_absolute_path(line: str) -> bool:
    """Tell whether an error gives an absolute path, other than that of the shell which reports it."""
    return bool(_ABSOLUTE_PATH.search(line, 1))
