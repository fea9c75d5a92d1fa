"""The sessions on the disk, whichever process has them open. All that reads the disk does so on a thread."""

import asyncio
import threading
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from wakeline.core import events as e
from wakeline.core.secrets import Secrets
from wakeline.core.values import Json, Status, Usage
from wakeline.host.display.chat import Chat
from wakeline.host.display.inspection import ModelCall, inspect_call
from wakeline.host.display.items import Item
from wakeline.host.display.liveness import Liveness
from wakeline.host.session.pool import SessionPool
from wakeline.host.shared import SharedServices
from wakeline.host.storage import flow_runs
from wakeline.host.storage.stored_secrets import StoredSecrets
from wakeline.ledger import inbox
from wakeline.ledger.index import Summary
from wakeline.ledger.journal import new_session_id
from wakeline.ledger.search import Hit as Hit


@dataclass(frozen=True, slots=True, kw_only=True)
class StoredSession:
    id: str
    workspace: str
    name: str
    title: str
    updated: str
    turns: int
    model_name: str
    usage: Usage
    recorded_status: Status | None  # `StoredSessions.status_of` knows whether a turn that is "running" really is.
    awaits: tuple[str, ...]  # The keys of the events that would wake its flow.
    steered_remotely: bool


@dataclass(frozen=True, slots=True)
class Excerpt:
    items: list[Item]
    omits_earlier: bool


class StoredSessions:
    def __init__(self, shared: SharedServices, pool: SessionPool) -> None:
        self._shared = shared
        self._store = shared.store
        self._pool = pool

    @property
    def folder(self) -> Path | None:
        """Where a front end may keep drafts and prompts beside the sessions. With --no-state there is none."""
        return self._store.folder

    def new_id(self) -> str:
        return new_session_id()

    # Listing

    async def all(self, workspace: Path | None = None) -> list[StoredSession]:
        """Return the sessions of that workspace, or of every one, newest first."""
        summaries = await asyncio.to_thread(self._store.sessions)
        return [
            _stored_session_of(summary) for summary in summaries if not workspace or summary.workspace == str(workspace)
        ]

    async def status_of(self, stored: StoredSession) -> Status | None:
        if session := self._pool.sessions.get(stored.id):
            return session.liveness.status(session.state.status)
        is_alive = stored.recorded_status == "running" and await self.is_held_elsewhere(stored.id)
        return Liveness.of_process(is_alive=is_alive).status(stored.recorded_status)

    async def left_unfinished(self, workspace: Path) -> StoredSession | None:
        """Return the workspace's newest session, if a crash or a quit left its turn open and nobody has it now."""
        sessions = await self.all(workspace)
        self._shared.announcer.warn(*self._store.notices)
        if not sessions or sessions[0].recorded_status not in ("running", "waiting", "paused"):
            return None
        is_in_use = await asyncio.to_thread(self._store.in_use, sessions[0].id)
        return None if is_in_use else sessions[0]

    async def search(self, phrase: str, sessions: Sequence[StoredSession]) -> list[Hit]:
        """Return where each of these sessions first has the phrase. Cancelling this stops the scan."""
        abandoned = threading.Event()

        def scan() -> list[Hit]:
            secrets = StoredSecrets()
            hits = []
            for session in sessions:
                if abandoned.is_set():
                    break
                if hit := self._store.search(session.id, phrase, partial(secrets.of, session.workspace)):
                    hits.append(hit)
            return hits

        try:
            return await asyncio.to_thread(scan) if phrase.strip() else []
        finally:
            abandoned.set()

    # Reading

    async def read_on(self, session_id: str, offset: int) -> tuple[list[e.Record], int]:
        """Return the records after that many bytes of a ledger, and the offset at which they end."""
        return await asyncio.to_thread(self._store.read_on, session_id, offset)

    async def excerpt(self, session: StoredSession, hit: Hit | None, *, most_items: int) -> Excerpt:
        """Return the chat's items from the hit on, or else its last."""

        def read() -> Excerpt:
            items = Chat(self._store.read(session.id).records).items
            start = _first_of_excerpt(items, hit, most_items)
            masked = StoredSecrets().of(session.workspace).mask_all(items[start : start + most_items])
            return Excerpt(masked, omits_earlier=start > 0)

        return await asyncio.to_thread(read)

    async def blob(self, digest: str) -> bytes | None:
        return await asyncio.to_thread(self._store.blobs.get, digest)

    async def model_call(self, records: list[e.Record], secrets: Secrets, seq: int | None) -> ModelCall | None:
        """Rebuild the model call that the event belongs to, or by default the latest."""
        return await asyncio.to_thread(inspect_call, records, self._store.blobs, secrets, seq)

    # Other processes

    async def is_held_elsewhere(self, session_id: str) -> bool:
        if self._pool.holds(session_id):
            return False
        is_in_use = await asyncio.to_thread(self._store.in_use, session_id)
        return is_in_use and not self._pool.holds(session_id)  # We may have begun to open it meanwhile.

    async def is_wanted_elsewhere(self, session_id: str) -> bool:
        """Tell whether another process waits for us to close the session."""
        return await asyncio.to_thread(self._store.is_wanted, session_id)

    async def post_event(self, session_id: str, event: Json, keys: tuple[str, ...]) -> None:
        """Hand an event to the process that has the session's flow open."""
        await flow_runs.send_request(self._store, session_id, inbox.EmitEvent(event, keys))

    # Changing

    async def rename(self, session_id: str, name: str) -> None:
        await self._pool.rename(session_id, name)

    async def delete(self, session_id: str) -> None:
        """Delete a session with all that was kept only for it. One that is open is refused."""
        from wakeline.host.storage.deletion import delete_session  # Scripts are spared the import.

        await asyncio.to_thread(delete_session, self._store, session_id)


def _first_of_excerpt(items: Sequence[Item], hit: Hit | None, most_items: int) -> int:
    """Return the index of the hit's item. There is none for what was cleared or rewound, so the end is shown."""
    for index, item in enumerate(items):
        if hit and item.seq == hit.seq:
            return index
    return max(len(items) - most_items, 0)


def _stored_session_of(summary: Summary) -> StoredSession:
    return StoredSession(
        id=summary.id,
        workspace=summary.workspace,
        name=summary.name,
        title=summary.title,
        updated=summary.updated,
        turns=summary.turns,
        model_name=summary.settings.model_name,
        usage=summary.usage,
        recorded_status=summary.status,
        awaits=summary.awaits,
        steered_remotely=summary.steered_remotely,
    )
