"""The sessions that a gateway shows and steers. It only reads one until a client acts on it."""

import asyncio
import hashlib
import logging
import re
import time
from collections import Counter
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from dataclasses import dataclass
from weakref import WeakValueDictionary

from wakeline.config.workspace.workspace import Workspace
from wakeline.core import events as e
from wakeline.core.errors import WakelineError
from wakeline.core.live import Update
from wakeline.core.text import one_line
from wakeline.gateway.http import RefusalError
from wakeline.gateway.mirror import Mirror
from wakeline.gateway.run_view import RunView
from wakeline.host.announcements import Announcement, Backlog
from wakeline.host.front_end import FrontEnd
from wakeline.host.handle.handle import SessionHandle, SessionUpdate, Switched
from wakeline.host.handle.stored import StoredSession
from wakeline.host.handle.view import SessionView
from wakeline.host.handle.workspace import WorkspaceHandle
from wakeline.host.host import Host
from wakeline.host.liveness import Liveness

log = logging.getLogger(__name__)

HOLDER = "session_memory_"  # and a session's id: the protocol's run for what belongs to no other
_OURS = re.compile(r"[0-9a-f]{10}")
_TAIL_EVERY_S = 0.04
_TIDY_EVERY_S = 0.25
_IDLE_S = 1800
_MOST_IDLE = 16
_GRACE_S = 5  # for a client to come back to a session that it has just made
_MOST_UNWATCHED = 32


@dataclass(slots=True)
class _Held:
    handle: SessionHandle
    used_at: float


def own_id(given: str) -> str:
    """A client may make up a session's id, and ours follows from it."""
    return given if _OURS.fullmatch(given) else hashlib.sha256(given.encode(errors="replace")).hexdigest()[:10]


class Hub:
    def __init__(self, host: Host, workspace: WorkspaceHandle, front_end: FrontEnd) -> None:
        self.host = host
        self.workspace = workspace
        self.front_end = front_end
        self.closing = False
        self.backlog = Backlog()
        self._mirrors: dict[str, Mirror] = {}  # the last used last
        self._held: dict[str, _Held] = {}
        self._duplicates: list[SessionHandle] = []  # Second handles on sessions that were held already.
        self._locks: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()
        self._wanted: Counter[str] = Counter()  # by requests that are under way
        self._stop_watching = host.watch(self._on_update)
        host.announcer.listeners.append(self._on_notice)
        self._tending = asyncio.create_task(self._tend())

    async def workspace_of(self, session_id: str = "") -> Workspace:
        """Return the workspace with the mounts and the blacklist of that session, or else of any that is open."""
        if session_id and (mirror := await self.find(session_id)):
            return await self.workspace.as_seen_with(mirror.state.settings)
        for view in self.host.views():
            if view.workspace.root == self.workspace.root:
                return view.workspace
        return await self.workspace.as_seen_with(None)

    async def stored(self) -> list[StoredSession]:
        return await self.host.stored.all(self.workspace.root)

    def liveness(self, mirror: Mirror) -> Liveness:
        view = self.host.view(mirror.id)
        return view.liveness if view else Liveness.of_process(is_alive=mirror.held_elsewhere)

    async def mirror(self, given: str) -> Mirror:
        if found := await self.find(given):
            return found
        raise RefusalError(404, f"This workspace has no session {one_line(given)!r}.")

    async def find(self, given: str) -> Mirror | None:
        """Return the mirror of one of this workspace's sessions, brought up to date."""
        session_id = own_id(given)
        mirror = self._mirrors.get(session_id)
        if not mirror:
            view = self.host.view(session_id)
            mirror = Mirror(session_id, view.records()) if view else await self._load(session_id)
        if not mirror:
            return None
        mirror = self._mirrors.pop(session_id, mirror)  # Another request may have loaded it meanwhile.
        self._mirrors[session_id] = mirror
        with self.watching(mirror):
            await self._catch_up(mirror)
            await self._see_who_holds(mirror)
        return mirror if mirror.state.workspace == str(self.workspace.root) else None

    async def _load(self, session_id: str) -> Mirror | None:
        records, read_bytes = await self.host.stored.read_on(session_id, 0)
        if not records:
            return None
        return await asyncio.to_thread(Mirror, session_id, records, read_bytes)

    async def run(self, run_id: str) -> tuple[Mirror, RunView]:
        """A session's id alone means its latest run."""
        session_id, _, seq = run_id.partition("-")
        mirror = await self.find(session_id) if _OURS.fullmatch(session_id) else None
        if mirror and (run := next((x for x in mirror.runs.values() if x.id == run_id), None) if seq else mirror.run):
            return mirror, run
        raise RefusalError(404, f"Run '{one_line(run_id)}' not found")

    async def session_of(self, run_id: str) -> str:
        return own_id(run_id.removeprefix(HOLDER)) if run_id.startswith(HOLDER) else (await self.run(run_id))[0].id

    @contextmanager
    def watching(self, mirror: Mirror) -> Iterator[None]:
        mirror.watchers += 1
        self._mirrors.setdefault(mirror.id, mirror)
        try:
            yield
        finally:
            mirror.watchers -= 1

    async def _catch_up(self, mirror: Mirror) -> None:
        if not self.host.view(mirror.id):
            records, read_bytes = await self.host.stored.read_on(mirror.id, mirror.read_bytes)
            mirror.read_bytes = max(mirror.read_bytes, read_bytes)  # Another reading may have got further.
            _add_news(mirror, records)
        view = self.host.view(mirror.id)  # It may have been opened meanwhile.
        if view and view.state.seq > mirror.state.seq:
            _add_news(mirror, view.records())

    async def _see_who_holds(self, mirror: Mirror) -> None:
        is_held = await self.host.stored.is_held_elsewhere(mirror.id)
        if not is_held and mirror.state.status == "running":
            await self._catch_up(mirror)  # Its process may have finished the turn and exited since the last reading.
        if is_held != mirror.held_elsewhere:
            mirror.held_elsewhere = is_held
            mirror.wake()

    def _on_update(self, view: SessionView, update: Update) -> None:
        try:
            if not (mirror := self._mirrors.get(view.id)):
                mirror = self._mirrors[view.id] = Mirror(view.id, view.records())
            if not isinstance(update, e.Record) or update.seq == mirror.state.seq + 1:
                mirror.add(update, view.state)
            elif view.state.seq > mirror.state.seq:
                _add_news(mirror, view.records())
            if mirror.state.seq == view.state.seq:  # Otherwise it still lacks what was recorded during the opening.
                mirror.read_bytes = view.ledger_bytes
        except Exception:  # A fault in a view must not fail the turn that it shows.
            log.exception("A mirror failed")

    def _on_notice(self, announcement: Announcement) -> None:
        """What concerns the whole process is left to the terminal that it runs in."""
        self.backlog.add(announcement)
        if mirror := self._mirrors.get(announcement.session_id):
            mirror.wake()

    def _lock(self, session_id: str) -> asyncio.Lock:
        return self._locks.setdefault(session_id, asyncio.Lock())

    @asynccontextmanager
    async def holding(self, given: str, *, create: bool = False) -> AsyncIterator[SessionHandle]:
        """The session, open in this process until the block ends at least."""
        session_id = own_id(given)
        self._wanted[session_id] += 1
        try:
            async with self._lock(session_id):
                if session_id not in self._held:
                    self._keep(await self._open(given, create))
            yield self._held[session_id].handle
        finally:
            self._wanted -= Counter([session_id])
            if held := self._held.get(session_id):
                held.used_at = time.monotonic()
            while self._duplicates:
                await self._duplicates.pop().close()

    @asynccontextmanager
    async def steering(self, given: str, *, create: bool = False) -> AsyncIterator[tuple[SessionHandle, Mirror]]:
        """The same, for one command at a time."""
        async with self.holding(given, create=create) as handle, self._lock(f"{handle.id} commands"):
            mirror = await self.mirror(given)
            with self.watching(mirror):
                yield handle, mirror

    async def _open(self, given: str, create: bool) -> SessionHandle:
        session_id = own_id(given)
        options = self.workspace.options
        if mirror := await self.find(given):
            if mirror.held_elsewhere:
                raise RefusalError(
                    409,
                    "Another process has this session open. /web there gives a link that can steer it.",
                )
            return await self.host.open(options.for_stored(session_id), self.front_end)
        if not create or session_id in self._mirrors:  # the second is another workspace's
            raise RefusalError(404, f"This workspace has no session {one_line(given)!r}.")
        return await self.host.open(options.for_new(self.workspace.root, session_id), self.front_end)

    def _keep(self, handle: SessionHandle) -> None:
        if handle.id in self._held:
            self._duplicates.append(handle)
        else:
            self._held[handle.id] = _Held(handle, time.monotonic())
            handle.subscribe(self._keep_if_switched)

    def _keep_if_switched(self, update: SessionUpdate) -> None:
        if isinstance(update, Switched):
            self._keep(update.handle)

    async def _tend(self) -> None:
        tidied_at = 0.0
        while True:
            tailed = [mirror for mirror in self._mirrors.values() if mirror.watchers and not self.host.view(mirror.id)]
            try:
                for mirror in tailed:
                    await self._catch_up(mirror)
                if time.monotonic() - tidied_at >= _TIDY_EVERY_S:
                    tidied_at = time.monotonic()
                    for mirror in [mirror for mirror in self._mirrors.values() if mirror.watchers]:
                        await self._see_who_holds(mirror)
                    await self._let_go_of_sessions()
                    self._drop_spare_mirrors()
            except (WakelineError, OSError) as error:
                self.host.announcer.warn(str(error))
            await asyncio.sleep(_TAIL_EVERY_S if tailed else _TIDY_EVERY_S)

    async def _let_go_of_sessions(self) -> None:
        """Close each session that is at rest, if a terminal asks for it or it has long been unused."""
        resting = [held for held in self._held.values() if not held.handle.is_working]
        resting.sort(key=lambda held: held.used_at, reverse=True)
        for rank, held in enumerate(resting):
            handle = held.handle
            patience_s = _IDLE_S if rank < _MOST_IDLE else _GRACE_S
            is_unused = not self._is_needed(handle) and time.monotonic() - held.used_at > patience_s
            may_go = is_unused or await self.host.stored.is_wanted_elsewhere(handle.id)
            if may_go and not self._wanted[handle.id]:
                async with self._lock(handle.id):
                    if not handle.is_working and not self._wanted[handle.id]:
                        del self._held[handle.id]
                        await handle.close()

    def _is_needed(self, handle: SessionHandle) -> bool:
        mirror = self._mirrors.get(handle.id)
        flow = handle.state.flow
        return bool(handle.state.jobs or (flow and flow.waits) or (mirror and mirror.watchers))

    def _drop_spare_mirrors(self) -> None:
        spare = [mirror for mirror in self._mirrors.values() if not mirror.watchers and not self.host.view(mirror.id)]
        for rank, mirror in enumerate(reversed(spare)):
            was_never_stored = not mirror.read_bytes
            if rank >= _MOST_UNWATCHED or was_never_stored:
                del self._mirrors[mirror.id]

    def end_streams(self) -> None:
        self.closing = True
        for mirror in self._mirrors.values():
            mirror.wake()

    async def close(self) -> None:
        """Runs are left as they stand, for the next start to carry on."""
        self._tending.cancel()
        self._stop_watching()
        self.host.announcer.listeners.remove(self._on_notice)
        while self._duplicates:  # These go first, so that none is the last handle, which would interrupt the turn.
            await self._duplicates.pop().close()
        while self._held:
            _, held = self._held.popitem()
            await held.handle.close(as_it_stands=True)


def _add_news(mirror: Mirror, records: list[e.Record]) -> None:
    for record in records:
        if record.seq > mirror.state.seq:
            mirror.add(record)
