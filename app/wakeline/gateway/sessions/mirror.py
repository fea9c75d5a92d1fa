"""A session as its ledger shows it, whichever process writes that. Streams read from here, each at its own pace."""

import asyncio
from bisect import bisect_left, bisect_right
from contextlib import suppress
from dataclasses import dataclass

from wakeline.core import events as e
from wakeline.core.fold import fold, replay
from wakeline.core.live import Progress, Update, WorkChanged
from wakeline.core.state import State
from wakeline.core.timeline import branch
from wakeline.core.values import Artifact
from wakeline.gateway.sessions.run_view import RunView, wait_key
from wakeline.gateway.sessions.versioned_chat import VersionedChat
from wakeline.host.display.flow_text import flow_status

_WithImages = e.MessageSent | e.MessageQueued | e.MessageDelivered | e.NodeStarted | e.CallFinished


@dataclass(frozen=True, slots=True)
class StoredArtifact:
    artifact: Artifact
    time: str


@dataclass(frozen=True, slots=True)
class _Stretch:
    """The records from `first_seq` up to the next stretch belong to this run."""

    first_seq: int
    run: RunView | None


class Mirror:
    def __init__(self, session_id: str, records: list[e.Record], read_bytes: int = 0) -> None:
        self.id = session_id
        self.read_bytes = read_bytes  # How much of the ledger's file it holds.
        self.watchers = 0
        self.held_elsewhere = False
        self.version = 0  # It grows with every change.
        self.records: list[e.Record] = []
        self.runs: dict[int, RunView] = {}  # By the seq that each begins at.
        self.command_seqs: dict[str, int] = {}  # By the command's id.
        self.artifacts: dict[str, StoredArtifact] = {}  # By blob. No other blob is ever served.
        self.wait_keys: dict[str, str] = {}  # The key of each call's latest wait.
        self.progress_label = ""
        self.flow_status = ""
        self._stretches = [_Stretch(0, None)]
        self._settings = State().settings
        self._changed = asyncio.Event()
        for record in records:
            self._index(record)
        self.state = replay(records)
        self.chat = VersionedChat(self.records)

    @property
    def run(self) -> RunView | None:
        """The latest run, which is the only one that can still be steered."""
        return self._stretches[-1].run

    def find_run(self, run_id: str) -> RunView | None:
        return next((run for run in self.runs.values() if run.id == run_id), None)

    def index_of(self, seq: int) -> int:
        """Return the index in `records` of the one with that seq, or else of the next."""
        return bisect_left(self.records, seq, key=lambda record: record.seq)

    def conversation_runs(self) -> list[RunView]:
        """Return the latest run of each turn that has not been rewound or cleared."""
        by_turn = {}
        for record in branch(self.records):
            if record.seq > self.state.cleared_at and record.seq in self.runs:
                run = self.runs[record.seq]
                by_turn[run.message_seq] = run
        return list(by_turn.values())

    def add(self, update: Update, state: State | None = None) -> None:
        """Take in an update. `state` is the one that follows it, where that is known."""
        self.version += 1
        goes_back = isinstance(update, e.Record) and _goes_back(update.event)
        if isinstance(update, e.Record):
            self._index(update)
            if state:
                self.state = state
            elif goes_back:
                self.state = replay(self.records)
            else:
                self.state = fold(self.state, update)
        if isinstance(update, Progress):
            self.progress_label = update.label
        elif isinstance(update, WorkChanged | e.Record):
            self.progress_label = ""
        if goes_back:
            self.chat.rebuild(self.records)
        else:
            self.chat.apply(update, self.version)
        self.wake()

    def add_missing(self, records: list[e.Record]) -> None:
        for record in records:
            if record.seq > self.state.seq:
                self.add(record)

    def _index(self, record: e.Record) -> None:
        self.records.append(record)
        self._index_artifacts(record)
        self._index_runs(record)
        match event := record.event:
            case e.SettingsChanged():
                self._settings = event.settings
            case e.MessageSent():
                self.flow_status = ""
            case e.CommandReceived():
                self.command_seqs.setdefault(event.command_id, record.seq)
            case e.ApprovalRequested() | e.QuestionAsked():
                self.wait_keys[event.call_id] = wait_key(event.call_id, record.seq)
            case e.EventEmitted() if status := flow_status(event):
                self.flow_status, _seconds = status

    def _index_artifacts(self, record: e.Record) -> None:
        event = record.event
        if isinstance(event, e.ArtifactStored):
            self.artifacts[event.artifact.blob] = StoredArtifact(event.artifact, record.time)
        elif isinstance(event, _WithImages):
            for image in event.images:
                artifact = Artifact(image.blob, image.name, image.media_type)
                self.artifacts.setdefault(image.blob, StoredArtifact(artifact, record.time))

    def _index_runs(self, record: e.Record) -> None:
        event = record.event
        run = self.run
        abandons_turn = _goes_back(event) or isinstance(event, e.MessageSent | e.ConversationCleared)
        if run and not run.has_ended and abandons_turn:
            run.finish(record, "cancelled")
        match event:
            case e.MessageSent():
                self._begin(RunView(self.id, record, self._settings), record.seq)
                return
            case e.TurnResumed() if run and run.has_ended and not record.thread:
                self._begin(run.successor(record), record.seq)
            case e.Rewound(to=int(seq)):
                self._stretches.append(_Stretch(record.seq, self._run_at(seq)))
        if self.run:
            self.run.add(record)

    def _begin(self, run: RunView, seq: int) -> None:
        self.runs[seq] = run
        self._stretches.append(_Stretch(seq, run))

    def _run_at(self, seq: int) -> RunView | None:
        following = bisect_right(self._stretches, seq, key=lambda stretch: stretch.first_seq)
        return self._stretches[following - 1].run

    def wake(self) -> None:
        """Wake all that wait for a change."""
        self.version += 1
        self._changed.set()
        self._changed = asyncio.Event()

    async def wait_for_change(self, version: int, timeout_s: float) -> bool:
        """Tell whether anything has changed since that version, or does so in time."""
        if self.version == version:
            with suppress(TimeoutError):
                async with asyncio.timeout(timeout_s):
                    await self._changed.wait()
        return self.version != version


def _goes_back(event: e.Event) -> bool:
    """Tell whether the event rewinds the conversation, and not only the files."""
    return isinstance(event, e.Rewound) and event.to is not None
