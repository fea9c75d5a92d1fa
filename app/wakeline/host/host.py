"""The way in for a front end: opening sessions, and what one process shares between them."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack
from functools import partial
from pathlib import Path

from wakeline.config import environment
from wakeline.core.confirmation import Confirm
from wakeline.core.live import Update
from wakeline.core.values import Json
from wakeline.core.web_address import Listening
from wakeline.engine.disk import allow_enough_threads
from wakeline.host.announcements import Announcement
from wakeline.host.front_end import FrontEnd
from wakeline.host.handle.handle import SessionHandle
from wakeline.host.handle.stored import StoredSessions
from wakeline.host.handle.view import SessionView
from wakeline.host.handle.workspace import WorkspaceHandle
from wakeline.host.network.web_sharing import Web, WebSharing
from wakeline.host.options import HostOptions, SessionOptions
from wakeline.host.session.pool import SessionPool
from wakeline.host.session.session import Session
from wakeline.host.settings.import_offer import offer_import
from wakeline.host.shared import SharedServices, StartedWorker
from wakeline.host.storage.error_log import log_to

StartWeb = Callable[["Host", WorkspaceHandle, Listening, Confirm | None], Awaitable[Web]]


class Host:
    def __init__(
        self,
        options: HostOptions | None = None,
        *,
        notify: Callable[[Announcement], object] | None = None,
        worker: StartedWorker | None = None,
        start_web: StartWeb | None = None,
    ) -> None:
        """`notify` hears every announcement, even of a session that has yet to open. /web needs `start_web`."""
        # The stack closes things from the last to the first.
        self._stack = AsyncExitStack()
        self._shared = SharedServices(options or HostOptions(), worker, self._stack)
        self._pool = SessionPool(self._shared)
        self._stack.callback(log_to(self._shared.store.folder, self._pool.secrets_by_session))
        self._stack.push_async_callback(self._pool.close)
        self.web = WebSharing(partial(start_web, self) if start_web else None)
        self._stack.push_async_callback(self.web.stop)

        self.no_state = self._shared.no_state
        self.announcer = self._shared.announcer
        self.gpu = self._shared.gpu
        self.stored = StoredSessions(self._shared, self._pool)
        self._has_started = False
        self._starting = asyncio.Lock()
        if notify:
            self.announcer.listeners.append(notify)

    async def open(self, options: SessionOptions, front_end: FrontEnd) -> SessionHandle:
        """Open a new or a stored session. One that is open already is shared, until its last handle is closed."""
        await self._start_once(options.folder, front_end.confirm)
        session = await self._pool.open(options, front_end)
        return SessionHandle(session, front_end, self._pool, self.web)

    async def _start_once(self, folder: Path, confirm: Confirm | None) -> None:
        """Check the state file, and offer the import on a first run, before any session opens."""
        async with self._starting:
            if self._has_started:
                return
            allow_enough_threads()
            await asyncio.to_thread(self._shared.store.check)
            self._has_started = True
            self.announcer.warn(*environment.ignored_variables())
            if not self.no_state:
                await offer_import(folder, confirm, self.announcer)

    def view(self, session_id: str) -> SessionView | None:
        """Return a view of the session, if it is open in this process."""
        session = self._pool.sessions.get(session_id)
        return SessionView(session) if session else None

    def views(self) -> list[SessionView]:
        """Return a view of each session that is open in this process."""
        return [SessionView(session) for session in list(self._pool.sessions.values())]

    def watch(self, observer: Callable[[SessionView, Update], None]) -> Callable[[], None]:
        """Tell the observer what happens in every open session, and return the function that stops that."""

        def observe(session: Session, update: Update) -> None:
            observer(SessionView(session), update)

        self._pool.observers.append(observe)
        return partial(self._pool.observers.remove, observe)

    def warm_up(self) -> None:
        """Start the model's worker now, so that the first request need not wait for it."""
        self._shared.worker.warm_up()

    async def save_choice(self, changes: Json) -> None:
        """Save a choice to config for later runs. A failure is only a warning."""
        await self._shared.save_choice(changes)

    async def close(self) -> None:
        """Close every session, whoever holds it, and then the shared services."""
        await self._stack.aclose()
