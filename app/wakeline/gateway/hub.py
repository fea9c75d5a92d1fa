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

from wakeline.config.workspace import Workspace
from wakeline.core import events as e
from wakeline.core.errors import WakelineError
from wakeline.core.live import Update
from wakeline.core.text import one_line
from wakeline.engine.session_workspace import workspace_of
from wakeline.gateway.http import RefusalError
from wakeline.gateway.mirror import Mirror
from wakeline.gateway.run_view import RunView
from wakeline.host.announcements import Announcement, Backlog
from wakeline.host.host import Host
from wakeline.host.project import Project
from wakeline.host.session.session import Session
from wakeline.ledger.index import Summary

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
    session: Session
    used_at: float


def own_id(given: str) -> str:
    """A client may make up a session's id, and ours follows from it."""
    return given if _OURS.fullmatch(given) else hashlib.sha256(given.encode(errors="replace")).hexdigest()[:10]


class Hub:
    def __init__(self, host: Host, project: Project) -> None:
        self.host, self.project = host, project
        self.closing = False
        self.backlog = Backlog()
        self._mirrors: dict[str, Mirror] = {}  # the last used last
        self._held: dict[str, _Held] = {}
        self._locks: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()
        self._wanted: Counter[str] = Counter()  # by requests that are under way
        host.observers.append(self._on_update)
        host.overhearers.append(self._on_notice)
        self._tending = asyncio.create_task(self._tend())

    async def workspace(self, session_id: str = "") -> Workspace:
        """With the mounts and the blacklist of that session, if there is one, or else of any that is open."""
        if session_id and (mirror := await self.find(session_id)):
            return workspace_of(self.project.workspace, mirror.state.settings)
        here = [each for each in self.host.opened.values() if each.project.root == self.project.root]
        return here[0].runtime.workspace if here else self.project.workspace

    async def stored(self) -> list[Summary]:
        everywhere = await asyncio.to_thread(self.host.store.sessions)
        return [each for each in everywhere if each.workspace == str(self.project.root)]

    def is_attended(self, mirror: Mirror) -> bool:
        return mirror.id in self.host.opened or mirror.held_elsewhere

    def is_driven(self, mirror: Mirror) -> bool:
        """Whether a process is carrying the turn on. To have a session open, as after a crash, is not enough."""
        session = self.host.opened.get(mirror.id)
        if not session:
            return mirror.held_elsewhere
        is_waking = isinstance(mirror.records[-1].event, e.EventEmitted)  # A flow sets to work a moment after that.
        return session.working or is_waking

    async def mirror(self, given: str) -> Mirror:
        if found := await self.find(given):
            return found
        raise RefusalError(404, f"This workspace has no session {one_line(given)!r}.")

    async def find(self, given: str) -> Mirror | None:
        """Up to date."""
        session_id = own_id(given)
        if session_id not in self._mirrors and session_id not in self.host.opened:

            def load() -> Mirror:
                return Mirror(session_id, *self.host.store.read_on(session_id, 0))

            if not (loaded := await asyncio.to_thread(load)).records:
                return None
            self._mirrors.setdefault(session_id, loaded)
        mirror = self._mirrors.pop(session_id) if session_id in self._mirrors else self._of_open(session_id)
        self._mirrors[session_id] = mirror
        self._catch_up(mirror)
        self._see_who_holds(mirror)
        return mirror if mirror.state.workspace == str(self.project.root) else None

    def _of_open(self, session_id: str) -> Mirror:
        return Mirror(session_id, list(self.host.opened[session_id].journal.records))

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

    def _catch_up(self, mirror: Mirror) -> None:
        if session := self.host.opened.get(mirror.id):
            news = session.journal.records if session.state.seq > mirror.state.seq else []
        else:
            news, mirror.read_bytes = self.host.store.read_on(mirror.id, mirror.read_bytes)
        for record in news:
            if record.seq > mirror.state.seq:
                mirror.add(record)

    def _see_who_holds(self, mirror: Mirror) -> None:
        held = mirror.id not in self.host.opened and self.host.store.in_use(mirror.id)
        if held != mirror.held_elsewhere:
            mirror.held_elsewhere = held
            mirror.wake()

    def _on_update(self, session: Session, update: Update) -> None:
        try:
            if not (mirror := self._mirrors.get(session_id := session.journal.id)):
                mirror = self._mirrors[session_id] = self._of_open(session_id)
            if not isinstance(update, e.Record) or update.seq == mirror.state.seq + 1:
                mirror.add(update, session.state)
            else:
                self._catch_up(mirror)
            mirror.read_bytes = session.journal.size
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
    async def holding(self, given: str, *, create: bool = False) -> AsyncIterator[Session]:
        """The session, open in this process until the block ends at least."""
        session_id = own_id(given)
        self._wanted[session_id] += 1
        try:
            async with self._lock(session_id):
                if session_id not in self._held:
                    self.keep(await self._open(given, create))
            yield self._held[session_id].session
        finally:
            self._wanted -= Counter([session_id])
            if held := self._held.get(session_id):
                held.used_at = time.monotonic()

    @asynccontextmanager
    async def steering(self, given: str, *, create: bool = False) -> AsyncIterator[tuple[Session, Mirror]]:
        """The same, for one command at a time."""
        async with self.holding(given, create=create) as session, self._lock(f"{session.journal.id} commands"):
            mirror = await self.mirror(given)
            with self.watching(mirror):
                yield session, mirror

    async def _open(self, given: str, create: bool) -> Session:
        session_id = own_id(given)
        if mirror := await self.find(given):
            if mirror.held_elsewhere:
                raise RefusalError(
                    409,
                    "Another process has this session open. /web there gives a link that can steer it.",
                )
            return await self.host.open(session_id)
        if not create or session_id in self._mirrors:  # the second is another workspace's
            raise RefusalError(404, f"This workspace has no session {one_line(given)!r}.")
        return await self.host.open(workspace=self.project.root, new_id=session_id)

    def keep(self, session: Session) -> bool:
        """Take over a session that has been opened. False if the hub already had it."""
        held = _Held(session, time.monotonic())
        return self._held.setdefault(session.journal.id, held) is held

    async def _tend(self) -> None:
        tidied_at = 0.0
        while True:
            tailed = [x for x in self._mirrors.values() if x.watchers and x.id not in self.host.opened]
            try:
                for mirror in tailed:
                    self._catch_up(mirror)
                if time.monotonic() - tidied_at >= _TIDY_EVERY_S:
                    tidied_at = time.monotonic()
                    for mirror in tailed:
                        self._see_who_holds(mirror)
                    await self._tidy()
            except (WakelineError, OSError) as error:
                self.host.warn(str(error))
            await asyncio.sleep(_TAIL_EVERY_S if tailed else _TIDY_EVERY_S)

    async def _tidy(self) -> None:
        """A session that is at rest is let go when a terminal asks for it, or when it has long been unused."""
        resting = sorted((x for x in self._held.values() if not x.session.working), key=lambda x: -x.used_at)
        for rank, held in enumerate(resting):
            session, session_id = held.session, held.session.journal.id
            mirror, flow = self._mirrors.get(session_id), session.state.flow
            needed = session.state.jobs or (flow and flow.waits) or (mirror and mirror.watchers)
            unused = not needed and time.monotonic() - held.used_at > (_IDLE_S if rank < _MOST_IDLE else _GRACE_S)
            if (unused or self.host.store.is_wanted(session_id)) and not self._wanted[session_id]:
                async with self._lock(session_id):
                    if not session.working and not self._wanted[session_id]:
                        await self.host.release(self._held.pop(session_id).session)
        spare = [x for x in self._mirrors.values() if not x.watchers and x.id not in self.host.opened]
        for at, mirror in enumerate(reversed(spare)):
            if at >= _MOST_UNWATCHED or not mirror.read_bytes:  # the second was never stored
                del self._mirrors[mirror.id]

    def end_streams(self) -> None:
        self.closing = True
        for mirror in self._mirrors.values():
            mirror.wake()

    async def close(self) -> None:
        """Runs are left as they stand, for the next start to carry on."""
        self._tending.cancel()
        self.host.observers.remove(self._on_update)
        self.host.overhearers.remove(self._on_notice)
        while self._held:
            await self.host.release(self._held.popitem()[1].session, as_it_stands=True)
