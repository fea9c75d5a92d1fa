"""An open session's ledger with its state: the one place where an event becomes a fact."""

import json
import os
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from pathlib import Path

from wakeline.core import __version__
from wakeline.core import events as e
from wakeline.core.codec import build, plain
from wakeline.core.errors import UsageError
from wakeline.core.flow_state import is_flow_thread
from wakeline.core.fold import fold, replay
from wakeline.core.live import Listener, Live
from wakeline.core.secrets import Secrets
from wakeline.core.state import State
from wakeline.core.values import Delta, Json, ToolCall
from wakeline.ledger import bodies
from wakeline.ledger.index import Summary
from wakeline.ledger.store import Store
from wakeline.ledger.writer import LedgerWriter

# An effect or a wait comes next, and must not outlive its record in a power cut.
_SYNCED = (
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
_TYPED = (  # as dear: the user's
    *(e.MessageSent, e.MessageQueued, e.CommandTyped, e.SessionRenamed, e.NoteMemorized),
    *(e.SnapshotSaved, e.SnapshotDeleted, e.SessionForked, e.Rewound, e.ArtifactStored),
)
_WITH_PATHS = e.FilesChanged | e.Rewound | e.RewindFinished


def new_session_id() -> str:
    return os.urandom(5).hex()


def _is_the_users_act(event: e.Event) -> bool:
    if isinstance(event, e.CallDecided):
        return event.by == "user"
    return isinstance(event, e.MessageSent | e.TurnResumed | e.CommandTyped | e.Rewound | e.SessionForked)


class Journal:
    def __init__(self, store: Store, secrets: Secrets, session_id: str, records: list[e.Record]) -> None:
        self.id = session_id
        self.blobs = store.blobs.for_session()
        self.secrets = secrets
        self.shelf = store.shelf
        self.records = records
        self.opened_with = len(records)  # how many were there before this process
        self.state: State = replay(records)
        self.listeners: list[Listener] = []
        self._store = store
        self._writer: LedgerWriter | None = None
        self._last_requests: dict[str, tuple[int, bytes] | None] = {}  # of each thread
        self._indexed_bytes = 0
        self._changing_files: set[str] = set()  # the ids of the running calls that may

    @classmethod
    def create(cls, store: Store, secrets: Secrets, workspace: Path, session_id: str = "") -> "Journal":
        """It reaches the disk with its first message, so opening and closing the app leaves nothing behind."""
        journal = cls(store, secrets, session_id or new_session_id(), [])
        journal.append(e.SessionStarted(journal.id, str(workspace), __version__))
        return journal

    @classmethod
    def fork(cls, store: Store, secrets: Secrets, parent: str, records: list[e.Record]) -> "Journal":
        """A new session that begins with these records."""
        own = new_session_id()
        copied = [
            replace(each, event=replace(each.event, session_id=own))
            if isinstance(each.event, e.SessionStarted)
            else each
            for each in records
        ]
        journal = cls(store, secrets, own, copied)
        journal._last_requests[""] = bodies.latest(copied, store.blobs)
        journal.append(e.SessionForked(parent))
        return journal

    @classmethod
    def open(cls, store: Store, secrets: Secrets, session_id: str) -> "Journal":
        writer = store.writer(session_id)
        try:
            contents = store.read(session_id)
            journal = cls(store, secrets, session_id, contents.records)
            journal._writer = writer
            journal._last_requests[""] = bodies.latest(contents.records, store.blobs)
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

    def append(self, event: e.Event, thread: str = "") -> e.Record:
        now = datetime.now(UTC).isoformat(timespec="milliseconds")
        if _is_the_users_act(event):
            self._become_the_newest(now)
        self._look_for_secrets(event)
        record = e.Record(self.state.seq + 1, now, self.secrets.mask_all(self._seal(event)), thread)
        if self._writer:
            self._writer.append([record], sync=isinstance(event, _SYNCED + _TYPED))
        elif isinstance(event, _TYPED):
            self._begin_file([*self.records, record])
        self.records.append(record)
        if isinstance(event, e.TurnEnded) and thread and not is_flow_thread(thread):
            self._last_requests.pop(thread, None)
        goes_back = isinstance(event, e.Rewound) and event.to is not None
        self.state = replay(self.records) if goes_back else fold(self.state, record)
        self.show(record)
        return record

    def _look_for_secrets(self, event: e.Event) -> None:
        """A secret file may have appeared or changed since the last step. After a command it may be anywhere."""
        if isinstance(event, e.CallStarted) and event.effect in ("command", "mcp"):
            self._changing_files.add(event.call_id)
        if isinstance(event, e.CallFinished) and event.call_id in self._changing_files:
            self._changing_files.remove(event.call_id)
            self.secrets.refresh(thorough=True)
        elif isinstance(event, e.MessageSent | e.CallStarted | e.CallFinished | e.HookFinished):
            self.secrets.refresh()

    def _become_the_newest(self, now: str) -> None:
        """Keep `last` meaning the session that was used last, although the clock has been set back."""
        if (newest := next(iter(self.other_sessions()), None)) and now < newest.recency >= self.state.last_used:
            just_after = datetime.fromisoformat(newest.recency) + timedelta(milliseconds=1)
            self.append(e.ClockLagged(just_after.isoformat(timespec="milliseconds")))

    def other_sessions(self) -> list[Summary]:
        """Give those of this workspace, newest first."""
        try:
            known = self._store.sessions(read_open_ones=False)
        except UsageError:  # A state file that has become unreadable must not stop this session.
            return []
        return [each for each in known if each.workspace == self.state.workspace and each.id != self.id]

    def store_now(self) -> None:
        """Put a session on disk although it has no message yet."""
        if not self._writer:
            self._begin_file(self.records)

    def _begin_file(self, records: list[e.Record]) -> None:
        if writer := self._store.writer(self.id):
            try:
                writer.append(records, sync=True)
            except BaseException:
                writer.close()
                raise
            self._writer = writer

    def append_request(self, model: str, url: str, body: bytes, thread: str = "") -> None:
        difference = bodies.difference(body, self._last_requests.get(thread), self.blobs)
        self._last_requests[thread] = self.append(e.ModelRequested(model, url, difference), thread).seq, body

    def show(self, update: e.Record | Live) -> None:
        for listener in tuple(self.listeners):
            listener(update, self.state)

    def true_arguments(self, call: ToolCall) -> Json | None:
        """None when they were masked and the blob that holds them is lost."""
        if not call.sealed:
            return call.arguments
        data = self.blobs.get(call.sealed)
        return json.loads(data) if data else None

    def unsealed(self, record: e.Record) -> e.Record:
        """With the true names of the files that it tells of. If those are lost, it tells of none."""
        if not isinstance(event := record.event, _WITH_PATHS) or not event.sealed:
            return record
        changes = tuple(build(Delta, each) for each in json.loads(self.blobs.get(event.sealed) or b"[]"))
        return replace(record, event=replace(event, changes=changes))

    def _seal(self, event: e.Event) -> e.Event:
        def sealed(call: ToolCall) -> ToolCall:
            masked = self.secrets.mask_all(call.arguments) != call.arguments
            return replace(call, sealed=self.blobs.put(json.dumps(call.arguments).encode()) if masked else None)

        if isinstance(event, e.ModelReplied):
            return replace(event, calls=tuple(map(sealed, event.calls)))
        if isinstance(event, e.CallEdited | e.CommandTyped | e.CallNested | e.NodeCalled):
            return replace(event, call=sealed(event.call))
        if isinstance(event, _WITH_PATHS) and self.secrets.mask_all(event.changes) != event.changes:
            return replace(event, sealed=self.blobs.put(json.dumps(plain(event.changes)).encode()))
        return event

    def update_index(self) -> None:
        if self._writer and self._writer.size != self._indexed_bytes:
            self._store.remember([Summary.of(self.id, self.state, self._writer.size)])
            self._indexed_bytes = self._writer.size

    def close(self) -> None:
        self.update_index()
        if self._writer:
            self._writer.close()
            self._writer = None
        self.blobs.close()
