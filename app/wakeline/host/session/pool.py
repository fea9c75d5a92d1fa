"""The sessions that are open in this process. Each is shared by its front ends, and closes when the last lets go."""

import asyncio
from collections import Counter
from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack, asynccontextmanager
from functools import partial
from pathlib import Path
from weakref import WeakValueDictionary

from wakeline.core import events as e
from wakeline.core.confirmation import Confirm
from wakeline.core.errors import UsageError
from wakeline.core.live import Update
from wakeline.core.secrets import Secrets
from wakeline.core.state import State
from wakeline.engine.call_traces import find_traces
from wakeline.engine.disk import open_ledger
from wakeline.engine.recovery import settle_all
from wakeline.host.errors import SessionClosedError
from wakeline.host.front_end import FrontEnd
from wakeline.host.options import SessionOptions
from wakeline.host.session.session import Session
from wakeline.host.session.startup import make_ready
from wakeline.host.shared import SharedServices
from wakeline.host.storage import catalogue
from wakeline.host.workspace.checkout import Checkout
from wakeline.ledger.index import Summary
from wakeline.ledger.journal import Journal, new_session_id
from wakeline.tools.execution.sandbox.placeholders import remove_placeholders


class SessionPool:
    def __init__(self, shared: SharedServices) -> None:
        self.sessions: dict[str, Session] = {}
        self.observers: list[Callable[[Session, Update], None]] = []  # Each hears of every open session.
        self._shared = shared
        self._opened_before: set[str] = set()  # These have been given their flags.
        self._locks: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()
        self._changing: Counter[str] = Counter()  # The sessions that are being opened or closed.
        self._is_closed = False

    def holds(self, session_id: str) -> bool:
        """Tell whether this process has the session open, or is opening or closing it."""
        return session_id in self.sessions or self._changing[session_id] > 0

    def secrets_by_session(self) -> dict[str, Secrets]:
        return {session.id: session.journal.secrets for session in list(self.sessions.values())}

    async def open(self, options: SessionOptions, front_end: FrontEnd) -> Session:
        """Open a stored or a new session for the front end, which must `release` it."""
        store = self._shared.store
        stored = None
        if options.resume and options.resume not in self.sessions:
            stored = await asyncio.to_thread(store.find, options.resume, options.folder)
        self._shared.announcer.warn(*store.notices)
        session_id = stored.id if stored else options.resume or options.new_id or new_session_id()
        async with self._opening_or_closing(session_id):
            if session := self.sessions.get(session_id):
                session.attach(front_end)
                return session
            if options.resume and not stored:  # It was open, and has closed while we waited.
                stored = await asyncio.to_thread(store.find, session_id, options.folder)
            return await self._load(session_id, stored, options, front_end)

    async def fork(self, beside: Session, parent: str, records: list[e.Record], front_end: FrontEnd) -> Session:
        """Open a new session that begins with those records of `parent`, with the folder and settings of `beside`."""
        warnings: list[str | None] = []  # They wait until the new session has an id.
        checkout = await self._check_out(
            beside.checkout.root, beside.options, front_end.confirm, lambda *texts: warnings.extend(texts)
        )
        secrets = await self._shared.read_secrets(checkout.config, checkout.workspace, thorough=False)
        journal = await _open_off_the_loop(partial(Journal.fork, self._shared.store, secrets, parent, records))
        async with self._adding(beside.options, checkout, journal, front_end) as session:
            session.modes.copy(beside.modes)
            session.audience.warn(*warnings, await session.preparation.sandbox_warning())
            await session.turns.stop()
            settle_all(session.runtime, await find_traces(session.runtime), "the session was forked")
            await session.disk.flush()
        return session

    async def release(self, session: Session, front_end: FrontEnd, *, leave_turn_open: bool = False) -> None:
        """Let go of the session. `leave_turn_open` is as for `Session.close`."""
        async with self._opening_or_closing(session.id):
            if self.sessions.get(session.id) is not session:  # The host has closed it.
                return
            if len(session.audience.front_ends) > 1:
                session.detach(front_end)
            else:
                await self._close(session, leave_turn_open=leave_turn_open)

    async def append_to(self, session_id: str, event: e.Event) -> None:
        """Append an event to any session, open here or not, and bring its summary up to date."""
        async with self._opening_or_closing(session_id):
            if session := self.sessions.get(session_id):
                await open_ledger(session.journal)
                session.journal.append(event)
                await session.disk.flush()
            else:
                await asyncio.to_thread(catalogue.append_to_stored, self._shared.store, session_id, event)

    async def rename(self, session_id: str, text: str) -> str:
        """Name a session, and return the name."""
        name = await asyncio.to_thread(catalogue.checked_name, self._shared.store, session_id, text)
        await self.append_to(session_id, e.SessionRenamed(name))
        return name

    async def close(self) -> None:
        """Close every session, even if closing one of them fails."""
        self._is_closed = True
        async with AsyncExitStack() as stack:
            for session in reversed(self.sessions.values()):
                stack.push_async_callback(self._close_if_open, session.id)

    async def _load(
        self, session_id: str, stored: Summary | None, options: SessionOptions, front_end: FrontEnd
    ) -> Session:
        store = self._shared.store
        root = options.folder
        if stored:
            await asyncio.to_thread(store.ask_for, session_id)
            root = await asyncio.to_thread(_folder_of, stored, options)
        options = options.opened_in(root)
        warn = partial(self._shared.announcer.warn, about=session_id)
        checkout = await self._check_out(root, options, front_end.confirm, warn)
        # A call that a stored session left open may run before the next reload, so all its secrets must be known.
        secrets = await self._shared.read_secrets(checkout.config, checkout.workspace, thorough=stored is not None)
        if stored:
            journal = await _open_off_the_loop(partial(Journal.open, store, secrets, session_id))
        else:
            journal = Journal.create(store, secrets, root, session_id)
        async with self._adding(options, checkout, journal, front_end) as session:
            await make_ready(session, front_end, stored, had_flags=session_id in self._opened_before)
        return session

    async def _check_out(
        self, root: Path, options: SessionOptions, confirm: Confirm | None, warn: Callable[..., None]
    ) -> Checkout:
        checkout = await asyncio.to_thread(Checkout, root, self._shared.store, options.access)
        await asyncio.to_thread(remove_placeholders, root)
        await checkout.refresh(confirm, warn)
        return checkout

    @asynccontextmanager
    async def _adding(
        self, options: SessionOptions, checkout: Checkout, journal: Journal, front_end: FrontEnd
    ) -> AsyncIterator[Session]:
        """Make a session, and add it once the block has made it ready. On any failure, close all that was opened."""
        async with AsyncExitStack() as on_failure:
            on_failure.callback(journal.close)
            session = self._make_session(options, checkout, journal, front_end)
            on_failure.pop_all()  # From here on the session closes its journal.
            on_failure.push_async_callback(session.close)
            yield session
            if self._is_closed:
                raise SessionClosedError
            on_failure.pop_all()
        self._add(session)

    def _make_session(
        self, options: SessionOptions, checkout: Checkout, journal: Journal, front_end: FrontEnd
    ) -> Session:
        if journal.state.workspace != str(checkout.root):
            journal.append(e.WorkspaceMoved(str(checkout.root)))
        session = Session(
            shared=self._shared, options=options, checkout=checkout, journal=journal, is_idle_here=self._is_idle
        )
        session.attach(front_end)
        return session

    def _add(self, session: Session) -> None:
        def tell_observers(update: Update, _: State) -> None:
            for observer in tuple(self.observers):
                observer(session, update)

        session.journal.listeners.append(tell_observers)
        self.sessions[session.id] = session
        self._opened_before.add(session.id)

    def _is_idle(self, session_id: str) -> bool:
        session = self.sessions.get(session_id)
        return session is not None and not session.work.is_running

    async def _close_if_open(self, session_id: str) -> None:
        async with self._opening_or_closing(session_id):
            if session := self.sessions.get(session_id):
                await self._close(session, leave_turn_open=False)

    async def _close(self, session: Session, *, leave_turn_open: bool) -> None:
        try:
            await session.close(leave_turn_open=leave_turn_open)
        finally:
            del self.sessions[session.id]

    @asynccontextmanager
    async def _opening_or_closing(self, session_id: str) -> AsyncIterator[None]:
        """Let one task at a time open or close the session, so that none opens it twice or shares it as it closes."""
        self._changing[session_id] += 1
        try:
            async with self._locks.setdefault(session_id, asyncio.Lock()):
                yield
        finally:
            self._changing -= Counter([session_id])


def _folder_of(stored: Summary, options: SessionOptions) -> Path:
    if options.move_to or not stored.workspace:
        return options.move_to or options.folder
    if not Path(stored.workspace).is_dir():
        raise UsageError(f"This session's folder, {stored.workspace}, is gone. Say where it is now with --workspace.")
    return Path(stored.workspace)


async def _open_off_the_loop(open_journal: Callable[[], Journal]) -> Journal:
    """Open a journal on a thread. A thread cannot be cancelled, so if we are, its lock on the ledger is let go."""
    opening = asyncio.ensure_future(asyncio.to_thread(open_journal))
    try:
        return await asyncio.shield(opening)
    except asyncio.CancelledError:
        await asyncio.wait([opening])
        if not opening.exception():
            opening.result().close()
        raise
