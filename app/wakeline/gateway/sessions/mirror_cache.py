"""The mirrors that are in use, and keeping each of them up to date."""

import asyncio
import logging
from collections.abc import Iterator
from contextlib import contextmanager

from wakeline.core import events as e
from wakeline.core.live import Update
from wakeline.gateway.sessions.mirror import Mirror
from wakeline.host.handle.view import SessionView
from wakeline.host.host import Host

log = logging.getLogger(__name__)

_MOST_UNWATCHED = 32


class MirrorCache:
    """The mirror of a session that is open here follows the host's updates. Any other follows the ledger on disk."""

    def __init__(self, host: Host) -> None:
        self._host = host
        self._mirrors: dict[str, Mirror] = {}  # The most recently used comes last.
        self._stop_following = host.watch(self._on_update)

    def cached(self, session_id: str) -> Mirror | None:
        """Return the session's mirror if there is one already. It may be out of date."""
        return self._mirrors.get(session_id)

    async def find(self, session_id: str) -> Mirror | None:
        """Return an up-to-date mirror of the session, whichever workspace that belongs to."""
        mirror = self._mirrors.get(session_id) or await self._load(session_id)
        if not mirror:
            return None
        mirror = self._mirrors.pop(session_id, mirror)  # Another request may have loaded it meanwhile.
        self._mirrors[session_id] = mirror
        with self.watching(mirror):
            await self.catch_up(mirror)
            await self.check_holder(mirror)
        return mirror

    async def _load(self, session_id: str) -> Mirror | None:
        if view := self._host.view(session_id):
            return Mirror(session_id, view.records())
        records, read_bytes = await self._host.stored.read_on(session_id, 0)
        if not records:
            return None
        return await asyncio.to_thread(Mirror, session_id, records, read_bytes)

    @contextmanager
    def watching(self, mirror: Mirror) -> Iterator[None]:
        """Keep the mirror cached during the block, and count it among those that are `watched`."""
        mirror.watchers += 1
        self._mirrors.setdefault(mirror.id, mirror)
        try:
            yield
        finally:
            mirror.watchers -= 1

    def watched(self) -> list[Mirror]:
        return [mirror for mirror in self._mirrors.values() if mirror.watchers]

    async def catch_up(self, mirror: Mirror) -> None:
        """Give the mirror the records that it lacks."""
        if not self._host.view(mirror.id):
            records, read_bytes = await self._host.stored.read_on(mirror.id, mirror.read_bytes)
            mirror.read_bytes = max(mirror.read_bytes, read_bytes)  # Another reading may have got further.
            mirror.add_missing(records)
        view = self._host.view(mirror.id)  # It may have been opened meanwhile.
        if view and view.state.seq > mirror.state.seq:
            mirror.add_missing(view.records())

    async def check_holder(self, mirror: Mirror) -> None:
        """Note on the mirror whether another process has its session open."""
        is_held = await self._host.stored.is_held_elsewhere(mirror.id)
        if not is_held and mirror.state.status == "running":
            await self.catch_up(mirror)  # Its process may have finished the turn and exited since the last reading.
        if is_held != mirror.held_elsewhere:
            mirror.held_elsewhere = is_held
            mirror.wake()

    def _on_update(self, view: SessionView, update: Update) -> None:
        try:
            self._apply(view, update)
        except Exception:  # A fault in a view must not fail the turn that it shows.
            log.exception("A mirror failed")

    def _apply(self, view: SessionView, update: Update) -> None:
        if view.id not in self._mirrors:
            self._mirrors[view.id] = Mirror(view.id, view.records())
        mirror = self._mirrors[view.id]
        if not isinstance(update, e.Record) or update.seq == mirror.state.seq + 1:
            mirror.add(update, view.state)
        elif view.state.seq > mirror.state.seq:
            mirror.add_missing(view.records())
        if mirror.state.seq == view.state.seq:  # Otherwise it still lacks what was recorded during the opening.
            mirror.read_bytes = view.ledger_bytes

    def drop_unused(self) -> None:
        """Forget the mirrors of closed sessions that nobody watches, except the most recently used."""
        unused = [mirror for mirror in self._mirrors.values() if not mirror.watchers and not self._host.view(mirror.id)]
        for rank, mirror in enumerate(reversed(unused)):
            was_never_stored = not mirror.read_bytes
            if rank >= _MOST_UNWATCHED or was_never_stored:
                del self._mirrors[mirror.id]

    def wake_all(self) -> None:
        for mirror in self._mirrors.values():
            mirror.wake()

    def close(self) -> None:
        self._stop_following()
