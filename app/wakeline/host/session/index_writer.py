"""Keeping a session's summary in the state file up to date, without holding up the event loop."""

import asyncio

from wakeline.ledger.journal import Journal
from wakeline.ledger.store import Store


class IndexWriter:
    """Nothing has to wait for it: whoever reads a summary that is behind its ledger makes a new one."""

    def __init__(self, journal: Journal, store: Store) -> None:
        self._journal = journal
        self._store = store
        self._task: asyncio.Task[None] | None = None
        self._is_wanted = False

    def update_soon(self) -> None:
        self._is_wanted = True
        if not self._task or self._task.done():
            self._task = asyncio.create_task(self._write())

    async def update(self) -> None:
        """Write the summary, and wait until it is on the disk."""
        self.update_soon()
        assert self._task
        await asyncio.shield(self._task)

    async def _write(self) -> None:
        while self._is_wanted:
            self._is_wanted = False
            if summary := self._journal.take_unindexed_summary():
                await asyncio.to_thread(self._store.remember, [summary])
