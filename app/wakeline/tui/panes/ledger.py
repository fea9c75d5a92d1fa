"""The ledger pane: every event, as it happens."""

import asyncio
from bisect import bisect_left
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple

from rich.segment import Segment
from textual import events
from textual.message import Message
from textual.strip import Strip
from textual.widgets import Input

from wakeline.core import events as e
from wakeline.core.codec import encode
from wakeline.core.text import count, to_json
from wakeline.host.display.event_summaries import GROUPS, kind_of, summarise_event, thread_name
from wakeline.tui.drawing.text import PLAIN, fit
from wakeline.tui.panes.pane import Pane
from wakeline.tui.widgets.base import Invoked
from wakeline.tui.widgets.controls import Tabs, text_field
from wakeline.tui.widgets.row_list import RowList
from wakeline.tui.workers import start_worker

_KIND_COLUMNS = 9
_COLUMNS_FOR_SECONDS = 44  # A narrower pane shows only hours and minutes.


def _went_wrong(event: e.Event) -> bool:
    match event:
        case e.CallDecided(allowed=allowed):
            return not allowed
        case e.CallFinished(outcome=outcome):
            return outcome != "ok"
        case e.TurnEnded(status=status):
            return status in ("failed", "limit")
    return isinstance(event, e.ModelFailed | e.RecordsLost)


class _Filter(NamedTuple):
    group: str = "all"
    text: str = ""

    def matches(self, record: e.Record) -> bool:
        group, kind = kind_of(record.event)
        if self.group not in ("all", group):
            return False
        if not self.text:
            return True
        fields = to_json(list(encode(record).values()))
        return self.text in f"{kind} {summarise_event(record.event)} {fields}".lower()


class EventList(RowList):
    def __init__(self) -> None:
        super().__init__("No event matches.")
        self.records: list[e.Record] = []
        self.following = True
        self.sought = False  # The cursor marks an event that the user asked for.

    @property
    def shows_cursor(self) -> bool:
        return self.has_focus or self.sought

    def draw_row(self, index: int, width: int) -> Strip:
        record = self.records[index]
        palette = self.palette
        group, kind = kind_of(record.event)
        colours = {"chat": palette.secondary, "model": palette.accent, "tools": palette.good, "gate": palette.warning}
        style = palette.bad if _went_wrong(record.event) else colours.get(group, palette.muted)
        time_format = "%H:%M:%S" if width > _COLUMNS_FOR_SECONDS else "%H:%M"
        time = datetime.fromisoformat(record.time).astimezone().strftime(time_format)
        seq_columns = len(str(self.records[-1].seq))
        lead = f"{record.seq:>{seq_columns}} {time} "
        summary = summarise_event(record.event)
        if record.thread:
            summary = f"[{thread_name(record.thread)}] {summary}"
        summary = fit(summary, max(width - len(lead) - _KIND_COLUMNS, 2))
        return Strip([Segment(lead, palette.muted), Segment(kind.ljust(_KIND_COLUMNS), style), Segment(summary, PLAIN)])

    def show(self, records: list[e.Record]) -> None:
        self.records = records
        self.set_count(len(records))
        if self.following:
            if self.cursor != self.count - 1:  # The cursor is about to leave the event that was asked for.
                self.sought = False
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
        if self.scroll_y >= self.max_scroll_y:
            self.following = True


class LedgerPane(Pane):
    key = "ledger"

    @dataclass
    class Inspect(Message):
        seq: int
        find: str = ""  # The inspector opens where the event has this text.

    def __init__(self) -> None:
        self._field = text_field("Filter")
        self._groups = Tabs(["all", *GROUPS], "all")
        self._list = EventList()
        super().__init__(self._groups, self._field, self._list)
        self._all_records: list[e.Record] = []
        self._filter = _Filter()  # This is the one that the list has. The field may be ahead of it.

    def uses_character(self, character: str) -> bool:
        return True  # Whatever is typed goes into the filter.

    def load(self, records: list[e.Record]) -> None:
        self._all_records = list(records)
        self._clear_filter()
        self._list.following = True
        self._show(list(records))

    def add(self, record: e.Record) -> None:
        self._all_records.append(record)
        if self._filter.matches(record):
            self._list.records.append(record)
        self._show(self._list.records)

    def go_to(self, seq: int, focus: bool) -> None:
        self._clear_filter()
        self._show(list(self._all_records))
        self._list.sought = True
        self._list.move_to(bisect_left(self._all_records, seq, key=lambda record: record.seq))
        if focus:
            self._list.focus()

    def _clear_filter(self) -> None:
        self.workers.cancel_node(self)
        self._filter = _Filter()
        self._groups.select("all")
        with self.prevent(Input.Changed):
            self._field.value = ""

    def _show(self, records: list[e.Record]) -> None:
        self._list.show(records)
        total = count(len(self._all_records), "event")
        self.set_remark(total if len(records) == len(self._all_records) else f"{len(records):,} of {total}")

    async def _refilter(self) -> None:
        wanted = _Filter(self._groups.current, self._field.value.strip().lower())
        known = list(self._all_records)
        matching = await asyncio.to_thread(lambda: [record for record in known if wanted.matches(record)])
        arrived_meanwhile = self._all_records[len(known) :]
        matching += [record for record in arrived_meanwhile if wanted.matches(record)]
        self._filter = wanted
        self._list.following = True
        self._show(matching)

    def on_input_changed(self) -> None:
        start_worker(self, self._refilter(), exclusive_group="latest")

    def on_input_submitted(self) -> None:
        self._list.action_choose()

    def on_invoked(self, message: Invoked) -> None:
        if message.action in self._groups.names:
            message.stop()
            self._select_group(message.action)

    def _select_group(self, group: str) -> None:
        self._groups.select(group)
        self.on_input_changed()

    def on_key(self, event: events.Key) -> None:
        """In the list, typing filters by text, and left and right by kind."""
        if self._field.has_focus:
            if event.key in ("up", "down"):
                self._list.focus()
        elif event.key in ("left", "right"):
            self._select_group(self._groups.neighbour(1 if event.key == "right" else -1))
        elif event.key == "backspace":
            self._field.value = self._field.value[:-1]
        elif event.is_printable:
            self._field.value += event.character or ""

    def on_row_list_chosen(self, message: RowList.Chosen) -> None:
        self.post_message(self.Inspect(self._list.records[message.index].seq, find=self._filter.text))
