"""The ledger pane: every event, as it happens."""

import asyncio
from bisect import bisect_left
from dataclasses import dataclass
from datetime import datetime

from rich.segment import Segment
from textual import events
from textual.message import Message
from textual.strip import Strip
from textual.widgets import Input

from wakeline.core import events as e
from wakeline.core.codec import encode
from wakeline.core.text import count, to_json
from wakeline.host.display.event_summaries import GROUPS, gist, kind_of, thread_name
from wakeline.tui.drawing.text import PLAIN, fit
from wakeline.tui.panes.pane import Pane
from wakeline.tui.widgets.base import Invoked
from wakeline.tui.widgets.controls import Tabs, field
from wakeline.tui.widgets.row_list import RowList
from wakeline.tui.workers import start


def _went_wrong(event: e.Event) -> bool:
    match event:
        case e.CallDecided(allowed=fine):
            return not fine
        case e.CallFinished(outcome=outcome):
            return outcome != "ok"
        case e.TurnEnded(status=status):
            return status in ("failed", "limit")
    return isinstance(event, e.ModelFailed | e.RecordsLost)


def _matches(record: e.Record, group: str, text: str) -> bool:
    own_group, word = kind_of(record.event)
    if group not in ("all", own_group):
        return False
    return not text or text in f"{word} {gist(record.event)} {to_json(list(encode(record).values()))}".lower()


class Events(RowList):
    def __init__(self) -> None:
        super().__init__("No event matches.")
        self.records: list[e.Record] = []
        self.following = True
        self.sought = False  # the cursor marks an event that the user asked for

    @property
    def shows_cursor(self) -> bool:
        return self.has_focus or self.sought

    def draw_row(self, index: int, width: int) -> Strip:
        record, palette = self.records[index], self.palette
        group, word = kind_of(record.event)
        colours = {"chat": palette.second, "model": palette.accent, "tools": palette.good, "gate": palette.warning}
        style = palette.bad if _went_wrong(record.event) else colours.get(group, palette.muted)
        time = datetime.fromisoformat(record.time).astimezone().strftime("%H:%M:%S" if width > 44 else "%H:%M")
        head = f"{record.seq:>{len(str(self.records[-1].seq))}} {time} "
        thread = f"[{thread_name(record.thread)}] " * bool(record.thread)
        words = fit(thread + gist(record.event), max(width - len(head) - 9, 2))
        return Strip([Segment(head, palette.muted), Segment(f"{word:<9}", style), Segment(words, PLAIN)])

    def show(self, records: list[e.Record]) -> None:
        self.records = records
        self.set_count(len(records))
        if self.following:
            self.sought &= self.cursor == self.count - 1
            self.cursor = max(self.count - 1, 0)
            self.scroll_target_y = self.scroll_y = max(self.count - self.size.height, 0)

    def on_resize(self) -> None:
        self.show(self.records)

    def move_to(self, index: int) -> None:
        super().move_to(index)
        self.following = self.cursor >= self.count - 1

    def watch_scroll_y(self, old_value: float, new_value: float) -> None:
        super().watch_scroll_y(old_value, new_value)
        on_an_event = self.shows_cursor and new_value <= self.cursor < self.count - 1
        self.following = new_value >= self.max_scroll_y and not on_an_event

    def on_mouse_scroll_down(self) -> None:
        self.following |= self.scroll_y >= self.max_scroll_y


class LedgerPane(Pane):
    key = "ledger"
    letters = "all"

    @dataclass
    class Inspect(Message):
        seq: int

    def __init__(self) -> None:
        self._field, self._groups, self._list = field("Filter"), Tabs(["all", *GROUPS], "all"), Events()
        super().__init__(self._groups, self._field, self._list)
        self._all: list[e.Record] = []
        self._filter = "all", ""  # the one that the list has

    def load(self, records: list[e.Record]) -> None:
        self._all = list(records)
        self._clear_filter()
        self._list.following = True
        self._show(list(records))

    def add(self, record: e.Record) -> None:
        self._all.append(record)
        if _matches(record, *self._filter):
            self._list.records.append(record)
        self._show(self._list.records)

    def go_to(self, seq: int, focus: bool) -> None:
        self._clear_filter()
        self._show(list(self._all))
        self._list.sought = True
        self._list.move_to(bisect_left(self._all, seq, key=lambda record: record.seq))
        if focus:
            self._list.focus()

    def _clear_filter(self) -> None:
        self.workers.cancel_node(self)
        self._filter = "all", ""
        self._groups.select("all")
        with self.prevent(Input.Changed):
            self._field.value = ""

    def _show(self, records: list[e.Record]) -> None:
        self._list.show(records)
        some = f"{len(records):,} of " * (len(records) != len(self._all))
        self.set_remark(some + count(len(self._all), "event"))

    async def _refilter(self) -> None:
        wanted, known = (self._groups.current, self._field.value.strip().lower()), list(self._all)
        found = await asyncio.to_thread(lambda: [record for record in known if _matches(record, *wanted)])
        self._filter, self._list.following = wanted, True
        self._show(found + [record for record in self._all[len(known) :] if _matches(record, *wanted)])

    def on_input_changed(self) -> None:
        start(self, self._refilter(), instead_of="earlier")

    def on_input_submitted(self) -> None:
        self._list.action_choose()

    def on_invoked(self, message: Invoked) -> None:
        if message.action in self._groups.names:
            message.stop()
            self._groups.select(message.action)
            self.on_input_changed()

    def on_key(self, event: events.Key) -> None:
        """In the list, typing filters by text, and left and right by kind."""
        if self._field.has_focus:
            if event.key in ("up", "down"):
                self._list.focus()
        elif event.key in ("left", "right"):
            self.on_invoked(Invoked(self._groups.beside(1 if event.key == "right" else -1)))
        elif event.key == "backspace":
            self._field.value = self._field.value[:-1]
        elif event.is_printable:
            self._field.value += event.character or ""

    def on_row_list_chosen(self, message: RowList.Chosen) -> None:
        self.post_message(self.Inspect(self._list.records[message.index].seq))
