"""A session as its ledger shows it, whichever process writes that. Streams read from here, each at its own pace."""

import asyncio
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from contextlib import suppress
from itertools import takewhile

from wakeline.core import events as e
from wakeline.core.fold import fold, replay
from wakeline.core.live import Progress, Update, WorkChanged
from wakeline.core.state import State
from wakeline.core.timeline import branch
from wakeline.core.values import Artifact, Image
from wakeline.gateway.run_view import ENDED, RunView, wait_key
from wakeline.host.display.chat import Chat
from wakeline.host.display.flow_text import flow_status
from wakeline.host.display.items import Item


class Mirror:
    def __init__(self, session_id: str, records: list[e.Record], read_bytes: int = 0) -> None:
        self.id = session_id
        self.read_bytes = read_bytes  # of its file
        self.watchers = 0
        self.held_elsewhere = False
        self.records: list[e.Record] = []
        self.runs: dict[int, RunView] = {}  # by the seq that it begins at
        self.commands: dict[str, int] = {}  # the seq of each
        self.artifacts: dict[str, tuple[Artifact, str]] = {}  # with its time. No other blob is ever served.
        self.asked: dict[str, str] = {}  # the key of each call's latest wait
        self.doing = self.flow_status = ""
        self.version = self.epoch = 0  # the second counts the times that the chat was made afresh
        self._owners: list[tuple[int, RunView | None]] = [(0, None)]  # from which seq on events are which run's
        self._settings = State().settings
        self._changed = asyncio.Event()
        for record in records:
            self._index(record)
        self.state = replay(records)
        self._retell()

    @property
    def run(self) -> RunView | None:
        """The one that can still be steered."""
        return self._owners[-1][1]

    def place_of(self, seq: int) -> int:
        """Return the index in `records` of the one with that seq, or else of the next."""
        return bisect_left(self.records, seq, key=lambda record: record.seq)

    def conversation_runs(self) -> list[RunView]:
        """Without those that were rewound or cleared."""
        seqs = (record.seq for record in branch(self.records) if record.seq > self.state.cleared_at)
        return list({self.runs[seq].began: self.runs[seq] for seq in seqs if seq in self.runs}.values())

    def _retell(self) -> None:
        self.chat = Chat(self.records)
        self._renumber()

    def _renumber(self) -> None:
        self.epoch += 1
        self._places: dict[Item, int] = {item: at for at, item in enumerate(self.chat.items)}
        self._touched: dict[int, int] = {}  # the version at which each item last changed, the latest last

    def _index(self, record: e.Record) -> None:
        self.records.append(record)
        event, run = record.event, self.run
        goes_back = isinstance(event, e.Rewound) and event.to is not None
        if run and run.status not in ENDED and (goes_back or isinstance(event, e.MessageSent | e.ConversationCleared)):
            run.finish(record, "cancelled")
        match event:
            case e.SettingsChanged():
                self._settings = event.settings
            case e.MessageSent():
                self.runs[record.seq] = RunView(self.id, record, self._settings)
                self._owners.append((record.seq, self.runs[record.seq]))
                self.flow_status = ""
            case e.TurnResumed() if run and run.status in ENDED and not record.thread:
                self.runs[record.seq] = run.again(record)
                self._owners.append((record.seq, self.runs[record.seq]))
            case e.Rewound(to=int(to)):
                then = self._owners[bisect_right(self._owners, to, key=lambda pair: pair[0]) - 1]
                self._owners.append((record.seq, then[1]))
            case e.CommandReceived():
                self.commands.setdefault(event.command_id, record.seq)
            case e.ArtifactStored(artifact=artifact):
                self.artifacts[artifact.blob] = artifact, record.time
            case e.ApprovalRequested() | e.QuestionAsked():
                self.asked[event.call_id] = wait_key(record)
            case e.EventEmitted() if status := flow_status(event):
                self.flow_status = status[0]
        images: tuple[Image, ...] = getattr(event, "images", ())
        for image in images:
            self.artifacts.setdefault(image.blob, (Artifact(image.blob, image.name, image.media_type), record.time))
        if self.run and not isinstance(event, e.MessageSent):
            self.run.add(record)

    def add(self, update: Update, state: State | None = None) -> None:
        """`state` is the one that follows, where that is known."""
        self.version += 1
        event = update.event if isinstance(update, e.Record) else None
        goes_back = isinstance(event, e.Rewound) and event.to is not None
        if isinstance(update, e.Record):
            self._index(update)
            self.state = state or (replay(self.records) if goes_back else fold(self.state, update))
        if isinstance(update, Progress | WorkChanged | e.Record):
            self.doing = update.label if isinstance(update, Progress) else ""
        if goes_back:
            self._retell()
        else:
            self._show(update, cleared=isinstance(event, e.ConversationCleared))
        self.wake()

    def _show(self, update: Update, *, cleared: bool) -> None:
        known, changed = len(self.chat.items), self.chat.apply(update)
        if cleared:
            self._renumber()
            return
        self._places |= {item: at for at, item in enumerate(self.chat.items[known:], known)}
        for item in filter(None, [changed, *self.chat.items[known:]]):
            if (at := self._places.get(item)) is not None:
                self._touched.pop(at, None)
                self._touched[at] = self.version

    def changed_since(self, version: int) -> Iterator[int]:
        """The places of those items."""
        return (at for at, _ in takewhile(lambda pair: pair[1] > version, reversed(self._touched.items())))

    def wake(self) -> None:
        self.version += 1
        changed, self._changed = self._changed, asyncio.Event()
        changed.set()

    async def moved_on(self, version: int, timeout_s: float) -> bool:
        """Whether there is news since that version, or some comes in time."""
        if self.version == version:
            with suppress(TimeoutError):
                async with asyncio.timeout(timeout_s):
                    await self._changed.wait()
        return self.version != version
