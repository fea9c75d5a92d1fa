"""Waiting for the disk on a thread, so that the event loop, which every session shares, goes on meanwhile."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar
from weakref import WeakSet

from wakeline.core.cancellation import postpone_cancellation
from wakeline.core.events import Event, Record
from wakeline.ledger.journal import Journal

T = TypeVar("T")

_MOST_THREADS = 1000  # One is started only when all the others are busy.
_loops_with_enough_threads: WeakSet[asyncio.AbstractEventLoop] = WeakSet()


def allow_enough_threads() -> None:
    """Keep a hung disk from taking all of the running loop's threads. By default there are as few as five."""
    loop = asyncio.get_running_loop()
    if loop not in _loops_with_enough_threads:  # A pool's threads end with it, and so would the sandboxes they began.
        _loops_with_enough_threads.add(loop)
        loop.set_default_executor(ThreadPoolExecutor(_MOST_THREADS))


async def wait_for_disk(work: Callable[[], T]) -> T:
    """Run the work on a thread, and wait until it is done.

    An interrupt that comes meanwhile is held back until the caller's next `await`, just as if the work had blocked.
    So it cannot fall between a write and the record of that write, or between a record and the effect that it tells of.
    """
    return await postpone_cancellation(asyncio.get_running_loop().run_in_executor(None, work))


async def open_ledger(journal: Journal) -> None:
    """Make ready for what may be the first event that puts a new session on the disk."""
    if not journal.stored:
        await asyncio.to_thread(journal.open_file)


async def append_and_sync(journal: Journal, event: Event, thread: str) -> Record:
    """Append an event that must survive a power cut, and return once it is on the disk."""
    record = journal.append(event, thread, sync=False)
    if journal.stored:
        await wait_for_disk(journal.sync)
    return record
