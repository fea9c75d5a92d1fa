"""One session's language servers, and the checks that they have yet to finish or that nobody has yet reported."""

import asyncio
import math
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from wakeline.tools.diagnostics.diagnostic import Diagnostic, Edit
from wakeline.tools.diagnostics.servers.discovery import InstalledServer
from wakeline.tools.diagnostics.servers.running_server import Check, RunningServer

WAIT_S = 3.0
MOST_FAILURES = 2  # After this many a server is not started again.


@dataclass(eq=False)
class PendingCheck:
    thread: str  # The conversation that is to hear of it.
    running: RunningServer
    check: Check
    task: asyncio.Task[None]
    told: set[tuple[Path, str]] = field(default_factory=set)  # The lines that have been reported already.

    def note_told(self, errors: Sequence[Diagnostic]) -> None:
        self.told |= {(error.path, error.line_text) for error in errors}

    def take_found(self) -> list[Diagnostic]:
        found = [error for error in self.check.found if (error.path, error.line_text) not in self.told]
        self.check.found = []
        self.note_told(found)
        return found


class LanguageServers:
    def __init__(self) -> None:
        self.running: list[RunningServer] = []
        self.pending: list[PendingCheck] = []
        self.offered: dict[str, InstalledServer] = {}  # The user has been asked about these. The key is the name.
        self.told: set[str] = set()  # What the user has been told of servers since the session was opened.
        self.failures: Counter[str] = Counter()  # by fingerprint
        self.starts = 0
        self.lock = asyncio.Lock()  # Sub-agents work side by side, and must not each start the same server.

    def find(self, server: InstalledServer) -> RunningServer | None:
        return next((running for running in self.running if running.server == server), None)

    def begin(
        self, running: RunningServer, edits: Sequence[Edit], *, thread: str, may_read: Callable[[Path], bool]
    ) -> PendingCheck:
        """Begin a check. It takes over from an unfinished one, whose findings these edits have made stale."""
        merged = {edit.path: edit for edit in edits}
        told: set[tuple[Path, str]] = set()
        judged: set[Path] = set()
        for earlier in [other for other in self.pending if other.running is running and other.thread == thread]:
            self.drop(earlier)
            told |= earlier.told
            judged |= {*earlier.check.texts, *earlier.check.later}
            for edit in earlier.check.edits:
                merged[edit.path] = replace(edit, after=merged.get(edit.path, edit).after)
        check = Check(list(merged.values()), may_read, later=judged - {edit.path for edit in edits})
        pending = PendingCheck(thread, running, check, asyncio.create_task(running.run(check)), told)
        self.pending.append(pending)
        return pending

    def drop(self, pending: PendingCheck) -> None:
        pending.task.cancel()
        if pending in self.pending:
            self.pending.remove(pending)

    async def stop(self, running: RunningServer) -> None:
        for pending in [pending for pending in self.pending if pending.running is running]:
            self.drop(pending)
        if running in self.running:
            self.running.remove(running)
            await running.close()

    async def close(self) -> None:
        await asyncio.gather(*map(self.stop, list(self.running)))


async def wait_briefly(pending: PendingCheck) -> None:
    """Give a check a moment. What a server was too slow for last time is not waited for, until it has been quick."""
    running = pending.running
    try:
        async with asyncio.timeout(WAIT_S):
            if running.edited_s < WAIT_S:
                await pending.check.edited_are_judged.wait()
            if running.whole_s < WAIT_S:
                await asyncio.wait([pending.task])
    except TimeoutError:
        running.whole_s = math.inf
        if not pending.check.edited_are_judged.is_set():
            running.edited_s = math.inf
