"""Syncing a session's ledger, and keeping its summary in the state file up to date, on a thread."""

import asyncio
from collections.abc import Awaitable, Callable

from wakeline.core.errors import StorageError
from wakeline.ledger.journal import Journal
from wakeline.ledger.store import Store


class _Chore:
    """Work that is done in the background. However often it is asked for meanwhile, it is then done once more."""

    def __init__(self, work: Callable[[], Awaitable[None]]) -> None:
        self._work = work
        self._task: asyncio.Task[None] | None = None
        self._is_wanted = False

    def soon(self) -> None:
        self._is_wanted = True
        if not self._task or self._task.done():
            self._task = asyncio.create_task(self._work_while_wanted())

    async def finished(self) -> None:
        """Wait until all that has been asked for is done."""
        if self._task:
            await asyncio.shield(self._task)

    async def _work_while_wanted(self) -> None:
        while self._is_wanted:
            self._is_wanted = False
            await self._work()


class DiskWriter:
    """No effect depends on this. The gate syncs before each, and a summary that is behind its ledger is made anew."""

    def __init__(self, journal: Journal, store: Store, warn: Callable[[str], None]) -> None:
        self._journal = journal
        self._store = store
        self._warn = warn
        self._ledger = _Chore(self._sync_ledger)
        self._index = _Chore(self._write_summary)
        journal.sync_soon = self._ledger.soon

    def update_index_soon(self) -> None:
        self._index.soon()

    async def flush(self) -> None:
        """Wait until the ledger and its summary are on the disk."""
        self._index.soon()
        await self._ledger.finished()
        await self._index.finished()

    async def _sync_ledger(self) -> None:
        try:
            await asyncio.to_thread(self._journal.sync)
        except StorageError as error:
            self._warn(str(error))

    async def _write_summary(self) -> None:
        if summary := self._journal.take_unindexed_summary():
            await asyncio.to_thread(self._store.remember, [summary])
