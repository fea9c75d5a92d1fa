"""The sessions that a gateway shows and steers. It only reads one until a client acts on it."""

import asyncio
import time
from collections import Counter
from collections.abc import AsyncIterator
from contextlib import AbstractContextManager, asynccontextmanager
from dataclasses import dataclass
from weakref import WeakValueDictionary

from wakeline.config.workspace.workspace import Workspace
from wakeline.core.errors import WakelineError
from wakeline.core.text import one_line
from wakeline.gateway.http import RefusalError
from wakeline.gateway.sessions.ids import SESSION_RUN_PREFIX, is_own_id, own_id
from wakeline.gateway.sessions.mirror import Mirror
from wakeline.gateway.sessions.mirror_cache import MirrorCache
from wakeline.gateway.sessions.run_view import RunView
from wakeline.host.announcements import Announcement, Backlog
from wakeline.host.display.liveness import Liveness
from wakeline.host.front_end import FrontEnd
from wakeline.host.handle.handle import SessionHandle, SessionUpdate, Switched
from wakeline.host.handle.stored import StoredSession
from wakeline.host.handle.workspace import WorkspaceHandle
from wakeline.host.host import Host

_TAIL_EVERY_S = 0.04
_TIDY_EVERY_S = 0.25
_MOST_IDLE = 16  # So many unused sessions stay open for `_IDLE_S`, and any others for `_GRACE_S`.
_IDLE_S = 1800
_GRACE_S = 5  # A client needs this long to come back to a session that it has just made.


@dataclass(slots=True)
class _Held:
    handle: SessionHandle
    used_at: float


class Hub:
    """A `client_id` is a session's id as a client gives it, which may be ours or one that it made up."""

    def __init__(self, host: Host, workspace: WorkspaceHandle, front_end: FrontEnd) -> None:
        self.host = host
        self.workspace = workspace
        self.front_end = front_end
        self.closing = False
        self.backlog = Backlog()
        self._mirrors = MirrorCache(host)
        self._held: dict[str, _Held] = {}
        self._duplicates: list[SessionHandle] = []  # Second handles on sessions that were held already.
        self._locks: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()
        self._next_interrupts: WeakValueDictionary[str, asyncio.Event] = WeakValueDictionary()
        self._requests: Counter[str] = Counter()  # How many requests need each session to stay open.
        host.announcer.listeners.append(self._on_announcement)
        self._upkeep = asyncio.create_task(self._keep_up())

    # Reading

    async def workspace_of(self, client_id: str = "") -> Workspace:
        """Return the workspace with the mounts and the blacklist of that session, or else of any that is open."""
        if client_id and (mirror := await self.find(client_id)):
            return await self.workspace.as_seen_with(mirror.state.settings)
        for view in self.host.views():
            if view.workspace.root == self.workspace.root:
                return view.workspace
        return await self.workspace.as_seen_with(None)

    async def stored_sessions(self) -> list[StoredSession]:
        return await self.host.stored.all(self.workspace.root)

    def liveness(self, mirror: Mirror) -> Liveness:
        view = self.host.view(mirror.id)
        return view.liveness if view else Liveness.of_process(is_alive=mirror.held_elsewhere)

    async def find(self, client_id: str) -> Mirror | None:
        """Return an up-to-date mirror of the session, if it is one of this workspace's."""
        mirror = await self._mirrors.find(own_id(client_id))
        if mirror and mirror.state.workspace == str(self.workspace.root):
            return mirror
        return None

    async def mirror(self, client_id: str) -> Mirror:
        """Return what `find` does, or refuse the request if there is no such session."""
        if mirror := await self.find(client_id):
            return mirror
        raise _no_session_error(client_id)

    async def run(self, run_id: str) -> tuple[Mirror, RunView]:
        """Return a run and the mirror of its session. A session's id alone means its latest run."""
        session_id, _, seq = run_id.partition("-")
        if is_own_id(session_id) and (mirror := await self.find(session_id)):
            run = mirror.find_run(run_id) if seq else mirror.run
            if run:
                return mirror, run
        raise RefusalError(404, f"Run '{one_line(run_id)}' not found")

    async def session_of(self, run_id: str) -> str:
        if run_id.startswith(SESSION_RUN_PREFIX):
            return own_id(run_id.removeprefix(SESSION_RUN_PREFIX))
        mirror, _ = await self.run(run_id)
        return mirror.id

    def watching(self, mirror: Mirror) -> AbstractContextManager[None]:
        """Keep the mirror up to date during the block."""
        return self._mirrors.watching(mirror)

    def _on_announcement(self, announcement: Announcement) -> None:
        """Wake the streams of its session. What concerns the whole process is left to the terminal."""
        self.backlog.add(announcement)
        if mirror := self._mirrors.cached(announcement.session_id):
            mirror.wake()

    # Acting

    @asynccontextmanager
    async def holding(self, client_id: str, *, create: bool = False) -> AsyncIterator[SessionHandle]:
        """Open the session in this process, and keep it open at least until the block ends."""
        session_id = own_id(client_id)
        self._requests[session_id] += 1
        try:
            async with self._lock(session_id):
                if session_id not in self._held:
                    self._keep(await self._open(client_id, create=create))
            yield self._held[session_id].handle
        finally:
            self._requests -= Counter([session_id])
            if held := self._held.get(session_id):
                held.used_at = time.monotonic()
            await self._close_duplicates()

    @asynccontextmanager
    async def steering(self, client_id: str, *, create: bool = False) -> AsyncIterator[tuple[SessionHandle, Mirror]]:
        """Hold the session as `holding` does, for one command at a time."""
        async with self.holding(client_id, create=create) as handle, self._lock(f"{handle.id} commands"):
            mirror = await self.mirror(client_id)
            with self.watching(mirror):
                yield handle, mirror

    def next_interrupt(self, client_id: str) -> asyncio.Event:
        """Return the event that is set when a client next interrupts the session."""
        return self._next_interrupts.setdefault(own_id(client_id), asyncio.Event())

    def signal_interrupt(self, client_id: str) -> None:
        """Tell the commands that have arrived so far, which an interrupt would otherwise have to wait behind."""
        if interrupted := self._next_interrupts.pop(own_id(client_id), None):
            interrupted.set()

    def _lock(self, name: str) -> asyncio.Lock:
        return self._locks.setdefault(name, asyncio.Lock())

    async def _open(self, client_id: str, *, create: bool) -> SessionHandle:
        session_id = own_id(client_id)
        options = self.workspace.options
        if mirror := await self.find(client_id):
            if mirror.held_elsewhere:
                raise RefusalError(
                    409, "Another process has this session open. /web there gives a link that can steer it."
                )
            return await self.host.open(options.for_stored(session_id), self.front_end)
        is_another_workspaces = self._mirrors.cached(session_id) is not None
        if not create or is_another_workspaces:
            raise _no_session_error(client_id)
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

    async def _close_duplicates(self) -> None:
        while self._duplicates:
            await self._duplicates.pop().close()

    # Upkeep

    async def _keep_up(self) -> None:
        """Follow the watched ledgers that other processes write, and now and then let go of what is unused."""
        tidied_at = 0.0
        while True:
            tailed = [mirror for mirror in self._mirrors.watched() if not self.host.view(mirror.id)]
            try:
                for mirror in tailed:
                    await self._mirrors.catch_up(mirror)
                if time.monotonic() - tidied_at >= _TIDY_EVERY_S:
                    tidied_at = time.monotonic()
                    await self._tidy()
            except (WakelineError, OSError) as error:
                self.host.announcer.warn(str(error))
            await asyncio.sleep(_TAIL_EVERY_S if tailed else _TIDY_EVERY_S)

    async def _tidy(self) -> None:
        for mirror in self._mirrors.watched():
            await self._mirrors.check_holder(mirror)
        await self._close_resting_sessions()
        self._mirrors.drop_unused()

    async def _close_resting_sessions(self) -> None:
        """Close each session that is at rest, if a terminal asks for it or it has long been unused."""
        resting = [held for held in self._held.values() if not held.handle.is_working]
        resting.sort(key=lambda held: held.used_at, reverse=True)
        for rank, held in enumerate(resting):
            handle = held.handle
            patience_s = _IDLE_S if rank < _MOST_IDLE else _GRACE_S
            is_unused = not self._is_needed(handle) and time.monotonic() - held.used_at > patience_s
            may_close = is_unused or await self.host.stored.is_wanted_elsewhere(handle.id)
            if may_close and not self._requests[handle.id]:
                async with self._lock(handle.id):
                    if not handle.is_working and not self._requests[handle.id]:
                        del self._held[handle.id]
                        await handle.close()

    def _is_needed(self, handle: SessionHandle) -> bool:
        mirror = self._mirrors.cached(handle.id)
        flow = handle.state.flow
        return bool(
            handle.state.jobs or handle.state.side_calls or (flow and flow.waits) or (mirror and mirror.watchers)
        )

    # Closing

    def end_streams(self) -> None:
        self.closing = True
        self._mirrors.wake_all()

    async def close(self) -> None:
        """Let go of every session. Runs are left as they stand, for the next start to carry on."""
        self._upkeep.cancel()
        self._mirrors.close()
        self.host.announcer.listeners.remove(self._on_announcement)
        await self._close_duplicates()  # If one of these were the last handle, closing it would interrupt the turn.
        while self._held:
            _, held = self._held.popitem()
            await held.handle.close(leave_turn_open=True)


def _no_session_error(client_id: str) -> RefusalError:
    return RefusalError(404, f"This workspace has no session {one_line(client_id)!r}.")
