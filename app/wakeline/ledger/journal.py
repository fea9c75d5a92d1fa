"""An open session's ledger with its state: the one place where an event becomes a fact."""

import json
import os
import threading
from collections.abc import Callable
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from pathlib import Path

from wakeline.core import __version__
from wakeline.core import events as e
from wakeline.core.codec import build, plain
from wakeline.core.errors import StorageError, UsageError
from wakeline.core.flow_state import is_flow_thread
from wakeline.core.fold import fold, replay
from wakeline.core.live import Listener, Live
from wakeline.core.secrets import Secrets
from wakeline.core.state import State
from wakeline.core.values import Delta, Json, ToolCall
from wakeline.ledger import bodies
from wakeline.ledger.blobs import Blobs
from wakeline.ledger.index import Summary
from wakeline.ledger.store import Store
from wakeline.ledger.writer import LedgerWriter

# An effect or a wait comes next, so these are synced at once.
_BEFORE_AN_EFFECT = (
    e.MessageSent,
    e.CallStarted,
    e.ApprovalRequested,
    e.QuestionAsked,
    e.TurnEnded,
    e.FilesChanged,
    e.HookStarted,
    e.NodeWaited,
    e.EventEmitted,
    e.CommandReceived,
    e.SettingsChanged,
)
# These hold the user's own work. They are synced too, and the first of them puts a new session on disk.
_USERS_WORK = (
    e.MessageSent,
    e.MessageQueued,
    e.CommandTyped,
    e.SessionRenamed,
    e.NoteMemorized,
    e.SnapshotSaved,
    e.SnapshotDeleted,
    e.SessionForked,
    e.Rewound,
    e.ArtifactStored,
)
_WITH_PATHS = e.FilesChanged | e.Rewound | e.RewindFinished


def new_session_id() -> str:
    return os.urandom(5).hex()


def _is_the_users_act(event: e.Event) -> bool:
    if isinstance(event, e.CallDecided):
        return event.by == "user"
    return isinstance(event, e.MessageSent | e.TurnResumed | e.CommandTyped | e.Rewound | e.SessionForked)


def _with_session_id(record: e.Record, session_id: str) -> e.Record:
    if isinstance(record.event, e.SessionStarted):
        return replace(record, event=replace(record.event, session_id=session_id))
    return record


def unsealed(record: e.Record, blobs: Blobs) -> e.Record:
    """Return the record with no secret masked in its files' names. If those are lost, it names no files."""
    event = record.event
    if not isinstance(event, _WITH_PATHS) or not event.sealed:
        return record
    stored = json.loads(blobs.get(event.sealed) or b"[]")
    changes = tuple(build(Delta, change) for change in stored)
    return replace(record, event=replace(event, changes=changes))


class Journal:
    def __init__(self, store: Store, secrets: Secrets, session_id: str, records: list[e.Record]) -> None:
        self.id = session_id
        self.blobs = store.blobs.for_session()
        self.secrets = secrets
        self.memory_store = store.memory_store
        self.spending = store.spending
        self.records = records
        self.opened_with = len(records)  # how many were there before this process
        self.state: State = replay(records)
        self.listeners: list[Listener] = []
        # A host sets this, to have `sync` called on a thread. Without it, `append` itself waits for the disk.
        self.sync_soon: Callable[[], None] = self.sync
        self._store = store
        self._writer: LedgerWriter | None = None
        self._unused_writer: LedgerWriter | None = None  # It is open, and waits for the session's first message.
        self._opening = threading.RLock()
        self._last_requests: dict[str, bodies.SentBody | None] = {}  # by thread
        self._indexed_bytes = 0
        self._others_last_used = ""  # when the newest of the workspace's other sessions was, at the last look
        self._is_closed = False

    @classmethod
    def create(cls, store: Store, secrets: Secrets, workspace: Path, session_id: str = "") -> "Journal":
        """Begin a session. It reaches the disk with its first message, so an unused one leaves nothing behind."""
        journal = cls(store, secrets, session_id or new_session_id(), [])
        journal.append(e.SessionStarted(journal.id, str(workspace), __version__))
        return journal

    @classmethod
    def fork(cls, store: Store, secrets: Secrets, parent: str, records: list[e.Record]) -> "Journal":
        """Begin a new session with a copy of these records."""
        session_id = new_session_id()
        copied = [_with_session_id(record, session_id) for record in records]
        journal = cls(store, secrets, session_id, copied)
        journal._last_requests[""] = bodies.last_sent_body(copied, store.blobs)
        journal.look_at_other_sessions()
        journal.append(e.SessionForked(parent))
        return journal

    @classmethod
    def open(cls, store: Store, secrets: Secrets, session_id: str) -> "Journal":
        """Open a stored session as its only writer, and record any damage that its ledger has suffered."""
        writer = store.writer(session_id)
        try:
            contents = store.read(session_id)
            journal = cls(store, secrets, session_id, contents.records)
            journal._writer = writer
            journal._last_requests[""] = bodies.last_sent_body(contents.records, store.blobs)
            if contents.damage:
                journal.state = replace(journal.state, seq=max(journal.state.seq, *contents.damage.seqs))
                journal.append(contents.damage)
        except BaseException:
            if writer:
                writer.close()
            raise
        return journal

    @property
    def stored(self) -> bool:
        return self._writer is not None

    @property
    def size(self) -> int:
        return self._writer.size if self._writer else 0

    @property
    def folder(self) -> Path | None:
        return self._writer.path.parent if self._writer else None

    def append(self, event: e.Event, thread: str = "", *, sync: bool = True) -> e.Record:
        """Mask the event, write it, fold it into the state and tell the listeners.

        An event that must survive a power cut is synced soon after. A caller whose effect must wait for that passes
        `sync=False`, and calls `sync` itself.
        """
        now = datetime.now(UTC).isoformat(timespec="milliseconds")
        if _is_the_users_act(event):
            self._become_the_newest(now)
        masked = self.secrets.mask_to_store(self._seal(event))
        record = e.Record(seq=self.state.seq + 1, time=now, event=masked, thread=thread)
        if self._writer:
            self._writer.append([record])
        elif isinstance(event, _USERS_WORK):
            self._begin_file([*self.records, record])
        self.records.append(record)
        if isinstance(event, e.TurnEnded) and thread and not is_flow_thread(thread):
            self._last_requests.pop(thread, None)
        goes_back = isinstance(event, e.Rewound) and event.to is not None
        self.state = replay(self.records) if goes_back else fold(self.state, record)
        self.show(record)
        if sync and isinstance(event, _BEFORE_AN_EFFECT + _USERS_WORK):
            self.sync_soon()
        return record

    def sync(self) -> None:
        """Make every record so far, and the blobs that they name, survive a power cut. Any thread may call this."""
        if writer := self._writer:
            self.blobs.sync_all()
            writer.sync()

    def look_at_other_sessions(self) -> None:
        """Note when another of the workspace's sessions was last used. This reads the disk."""
        if others := self.other_sessions():
            self._others_last_used = others[0].recency

    def _become_the_newest(self, now: str) -> None:
        """Keep `last` meaning the session that was used last, even if the clock has been set back."""
        newest = self._others_last_used
        if now < newest and self.state.last_used <= newest:
            just_after = datetime.fromisoformat(newest) + timedelta(milliseconds=1)
            self.append(e.ClockLagged(just_after.isoformat(timespec="milliseconds")))

    def other_sessions(self) -> list[Summary]:
        """Return this workspace's other sessions, newest first."""
        try:
            known = self._store.sessions(read_open_ones=False)
        except UsageError:  # A state file that has become unreadable must not stop this session.
            return []
        return [summary for summary in known if summary.workspace == self.state.workspace and summary.id != self.id]

    def store_now(self) -> None:
        """Put a session on disk although it has no message yet."""
        if not self._writer:
            self._begin_file(self.records)
            self.sync_soon()

    def open_file(self) -> None:
        """Open a new session's ledger, so that `append` need not. Any thread may call this."""
        with self._opening:
            if not (self._writer or self._unused_writer or self._is_closed):
                self._unused_writer = self._store.writer(self.id)

    def _begin_file(self, records: list[e.Record]) -> None:
        if self._is_closed:  # It may have a file already, which would get every record a second time.
            raise StorageError(f"Nothing was saved, because session {self.id} has been closed.")
        with self._opening:
            self.open_file()
            if writer := self._unused_writer:
                writer.append(records)
                self._writer = writer
                self._unused_writer = None

    def append_request(
        self, model: str, url: str, body: bytes, *, thread: str = "", envelope: e.Envelope | None = None
    ) -> None:
        difference = bodies.diff_body(body, self._last_requests.get(thread), self.blobs)
        record = self.append(e.ModelRequested(model, url, difference, envelope), thread)
        self._last_requests[thread] = bodies.SentBody(record.seq, body)

    def show(self, update: e.Record | Live) -> None:
        for listener in tuple(self.listeners):
            listener(update, self.state)

    def true_arguments(self, call: ToolCall) -> Json | None:
        """Return a call's arguments with no secret masked, or None if the blob that holds them is lost."""
        if not call.sealed:
            return call.arguments
        data = self.blobs.get(call.sealed)
        return json.loads(data) if data else None

    def unsealed(self, record: e.Record) -> e.Record:
        return unsealed(record, self.blobs)

    def _seal(self, event: e.Event) -> e.Event:
        """Save in a blob the arguments or paths that masking would alter, and name that blob in the event."""
        if isinstance(event, e.ModelReplied):
            return replace(event, calls=tuple(map(self._seal_call, event.calls)))
        if isinstance(event, e.CallEdited | e.CommandTyped | e.CallNested | e.NodeCalled):
            return replace(event, call=self._seal_call(event.call))
        if isinstance(event, _WITH_PATHS) and self.secrets.mask_all(event.changes) != event.changes:
            return replace(event, sealed=self.blobs.put(json.dumps(plain(event.changes)).encode(), sync=False))
        return event

    def _seal_call(self, call: ToolCall) -> ToolCall:
        if self.secrets.mask_all(call.arguments) == call.arguments:
            return replace(call, sealed=None)
        return replace(call, sealed=self.blobs.put(json.dumps(call.arguments).encode(), sync=False))

    def take_unindexed_summary(self) -> Summary | None:
        """Return a summary for `Store.remember` if the ledger has grown since the last one. This touches no disk."""
        if not self._writer or self._writer.size == self._indexed_bytes:
            return None
        self._indexed_bytes = self._writer.size
        return Summary.of(self.id, self.state, self._writer.size)

    def update_index(self) -> None:
        if summary := self.take_unindexed_summary():
            self._store.remember([summary])

    def close(self) -> None:
        self._is_closed = True
        self.update_index()
        if self._writer:
            self._writer.close()
            self._writer = None
        with self._opening:
            if self._unused_writer:
                self._unused_writer.discard()
                self._unused_writer = None
        self.blobs.close()
