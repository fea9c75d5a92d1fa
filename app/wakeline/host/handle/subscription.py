"""Turning what happens in a session into one subscriber's updates."""

import asyncio
from collections.abc import Callable

from wakeline.config.workspace.git import git_branch
from wakeline.core import events as e
from wakeline.core.answers import Asked
from wakeline.core.live import ServersChanged, Update, WorkChanged
from wakeline.core.server_state import ServerState
from wakeline.core.state import SHELL_THREAD, State
from wakeline.host.announcements import Announcement
from wakeline.host.display.chat import Chat
from wakeline.host.display.items import Call
from wakeline.host.front_end import FrontEnd
from wakeline.host.handle.updates import (
    CallChanged,
    Change,
    ConversationReplaced,
    OptionalUpdates,
    Progressed,
    Recorded,
    Surroundings,
    WaitingChanged,
)
from wakeline.host.handle.view import SessionView
from wakeline.host.session.session import Session


class Subscription:
    def __init__(
        self, session: Session, front_end: FrontEnd, listener: Callable[[Change], object], optional: OptionalUpdates
    ) -> None:
        self._session = session
        self._front_end = front_end
        self._listener = listener
        self._optional = optional
        self._announcer = session.shared.announcer
        self._announcements_seen = self._announcer.backlog.count
        self._waiting: Asked | None = None
        self._calls = _CallTracker(SessionView(session).chat()) if OptionalUpdates.CALLS in optional else None
        self._surroundings_task: asyncio.Task[None] | None = None

    def start(self) -> None:
        """Tell of what waits and what has been announced so far, and then of all that follows."""
        self._session.journal.listeners.append(self._on_update)
        self._announcer.listeners.append(self._on_announcement)
        self._send_waiting(self._session.state)
        self._send_announcements()
        self.refresh_surroundings()

    def stop(self) -> None:
        self._session.journal.listeners.remove(self._on_update)
        self._announcer.listeners.remove(self._on_announcement)
        if self._surroundings_task:
            self._surroundings_task.cancel()

    def refresh_surroundings(self) -> None:
        if OptionalUpdates.SURROUNDINGS not in self._optional:
            return
        if self._surroundings_task:
            self._surroundings_task.cancel()
        self._surroundings_task = asyncio.create_task(self._send_surroundings())

    def _on_update(self, update: Update, state: State) -> None:
        if isinstance(update, e.Record):
            self._on_record(update, state)
            return
        self._listener(Progressed(update, state))
        if isinstance(update, WorkChanged | ServersChanged):
            self.refresh_surroundings()

    def _on_record(self, record: e.Record, state: State) -> None:
        self._listener(Recorded(record, state))
        if isinstance(record.event, e.Rewound) and record.event.to is not None:
            self._on_conversation_replaced()
        elif self._calls:
            for change in self._calls.follow(record):
                self._listener(change)
        self._send_waiting(state)
        if record.thread == SHELL_THREAD and isinstance(record.event, e.CallFinished):  # It may have changed branch.
            self.refresh_surroundings()

    def _on_conversation_replaced(self) -> None:
        records = self._session.journal.records
        if self._calls:
            self._calls = _CallTracker(Chat(records))
        if OptionalUpdates.CONVERSATION in self._optional:
            self._listener(ConversationReplaced(Chat(records)))

    def _on_announcement(self, announcement: Announcement) -> None:
        if announcement.session_id == self._session.id:
            self._send_announcements()

    def _send_announcements(self) -> None:
        backlog = self._announcer.backlog
        announcements = backlog.take(self._session.id, self._front_end, since=self._announcements_seen)
        self._announcements_seen = backlog.count
        for announcement in announcements:
            self._listener(announcement)

    def _send_waiting(self, state: State) -> None:
        if state.pending != self._waiting:
            self._waiting = state.pending
            self._listener(WaitingChanged(self._waiting))

    async def _send_surroundings(self) -> None:
        session = self._session
        branch = await asyncio.to_thread(git_branch, session.checkout.root)
        sandbox_warning = await session.preparation.sandbox_warning()
        servers = session.runtime.services.servers.all.values()
        surroundings = Surroundings(
            config=session.checkout.config,
            branch=branch,
            all_approved=session.runtime.controls.all_approved,
            sandbox_works=not sandbox_warning,
            server_states=tuple(server.state for server in servers if server.state != ServerState.OFF),
        )
        self._listener(surroundings)


class _CallTracker:
    """Follows the chat, so that a call has the same title and stage in every front end."""

    def __init__(self, chat: Chat) -> None:
        self._chat = chat
        self._last_sent: dict[str, CallChanged] = {}

    def follow(self, record: e.Record) -> list[CallChanged]:
        items_before = len(self._chat.items)
        changed_item = self._chat.apply(record)
        changes = []
        for item in [changed_item, *self._chat.items[items_before:]]:
            if isinstance(item, Call) and item.call_id:
                change = CallChanged(item.call_id, item.tool, item.title, item.stage)
                if change != self._last_sent.get(item.call_id):
                    self._last_sent[item.call_id] = change
                    changes.append(change)
        return changes
