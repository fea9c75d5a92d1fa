"""Telling other sessions what this one is changing, without holding up the event loop."""

import asyncio
from collections.abc import AsyncIterator, Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import asynccontextmanager
from dataclasses import dataclass
from functools import partial
from typing import Literal, TypeVar

from wakeline.core import events as e
from wakeline.core.cancellation import postpone_cancellation
from wakeline.core.live import Update
from wakeline.core.values import Delta
from wakeline.engine.rewind.crash_witness import post_witness
from wakeline.ledger.journal import Journal
from wakeline.ledger.presence import Presence
from wakeline.tools.execution.processes import Watchdog

T = TypeVar("T")


@dataclass(slots=True)
class Announced:
    """This stands for an activity while it goes on. Whoever carries it out fills in what came of it."""

    changes: Sequence[Delta] | None = None  # None means that they are not known.


class Activities:
    """One thread does all the telling, in order. So a job is announced before the call that began it is over."""

    def __init__(self, journal: Journal, presence: Presence) -> None:
        self._journal = journal
        self._presence = presence
        self._thread = ThreadPoolExecutor(max_workers=1)
        self._job_keys: dict[int, Future[str]] = {}  # The key of each job's activity, by the job's number.
        self._witness: Watchdog | None = None
        journal.listeners.append(self._announce_jobs)

    @asynccontextmanager
    async def announce(
        self, kind: Literal["write", "command"], planned: Sequence[Delta] | None = None
    ) -> AsyncIterator[Announced]:
        """Tell of an activity before the block begins, and of its changes when the block has ended."""
        key = await self._in_order(partial(self._presence.begin, kind, planned))
        announced = Announced()
        try:
            yield announced
        finally:
            await self._in_order(partial(self._presence.end, key, announced.changes))

    async def post_witness(self) -> None:
        """See that a process waits to note when this one dies, and what other sessions had done by then."""

        def post() -> None:
            if not self._witness and self._journal.folder:
                self._witness = post_witness(self._journal.folder, self._presence.inbox)

        if not self._witness:
            await self._in_order(post)

    async def close(self) -> None:
        def leave() -> None:
            if self._witness:
                self._witness.dismiss()
            self._presence.close()

        self._journal.listeners.remove(self._announce_jobs)
        await self._in_order(leave)
        self._thread.shutdown(wait=False)

    async def _in_order(self, work: Callable[[], T]) -> T:
        """Do the work after all that was asked for earlier. An interrupt is held back, as by `wait_for_disk`."""
        return await postpone_cancellation(asyncio.get_running_loop().run_in_executor(self._thread, work))

    def _announce_jobs(self, update: Update, _: object) -> None:
        """Tell of each job, as a command that runs for as long as the job lasts."""
        event = update.event if isinstance(update, e.Record) else None
        if isinstance(event, e.JobStarted):
            self._job_keys[event.number] = self._thread.submit(self._presence.begin, "command")
        elif isinstance(event, e.JobEnded) and event.number in self._job_keys:
            key = self._job_keys.pop(event.number)
            self._thread.submit(lambda: self._presence.end(key.result(), None))
