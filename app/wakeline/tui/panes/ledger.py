"""The ledger pane: a row for each step, which opens to its events. A filter lists the events that match."""

import asyncio
from bisect import bisect_left
from dataclasses import dataclass
from typing import NamedTuple

from textual import events
from textual.message import Message
from textual.widgets import Input

from wakeline.core import events as e
from wakeline.core.codec import encode
from wakeline.core.text import count, to_json
from wakeline.host.display.event_summaries import GROUPS, kind_of, summarise_event
from wakeline.host.display.steps import Step, Steps
from wakeline.tui.panes.ledger_list import INSPECT, LedgerList, Row
from wakeline.tui.panes.pane import Pane
from wakeline.tui.widgets.base import Invoked
from wakeline.tui.widgets.controls import Tabs, text_field
from wakeline.tui.widgets.row_list import RowList
from wakeline.tui.workers import start_worker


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


class LedgerPane(Pane):
    key = "ledger"

    @dataclass
    class Inspect(Message):
        seq: int
        find: str = ""  # The inspector opens where the event has this text.

    def __init__(self) -> None:
        self._field = text_field("Filter")
        self._groups = Tabs(["all", *GROUPS], "all")
        self._list = LedgerList()
        super().__init__(self._groups, self._field, self._list)
        self._all_records: list[e.Record] = []
        self._steps = Steps()
        self._filter = _Filter()  # This is the one that the list has. The field may be ahead of it.

    def uses_character(self, character: str) -> bool:
        return True  # Whatever is typed goes into the filter.

    def load(self, records: list[e.Record], steps: Steps) -> None:
        self._all_records = list(records)
        self._steps = steps
        self._clear_filter()
        self._list.opened = set()
        self._list.following = True
        self._show(self._rows_of_steps())

    def add(self, record: e.Record) -> None:
        self._all_records.append(record)
        step = self._steps.add(record)
        rows = self._list.rows
        if self._filter != _Filter():
            rows += [record] if self._filter.matches(record) else []
        elif len(step.records) == 1:
            rows.append(step)
        elif step in self._list.opened:
            rows = self._rows_of_steps()
        self._show(rows)

    def go_to(self, seq: int, focus: bool) -> None:
        """Open the step that has this event, and put the cursor on the event."""
        self._clear_filter()
        index = min(bisect_left(self._all_records, seq, key=lambda record: record.seq), len(self._all_records) - 1)
        record = self._all_records[index]
        step = next(step for step in reversed(self._steps.all) if any(own is record for own in step.records))
        if len(step.records) > 1:
            self._list.opened.add(step)
        rows = self._rows_of_steps()
        self._show(rows)
        self._list.sought = True
        wanted = record if step in self._list.opened else step
        self._list.move_to(next(index for index, row in enumerate(rows) if row is wanted))
        if focus:
            self._list.focus()

    def _rows_of_steps(self) -> list[Row]:
        rows: list[Row] = []
        for step in self._steps.all:
            rows.append(step)
            if step in self._list.opened:
                rows += step.records
        return rows

    def _clear_filter(self) -> None:
        self.workers.cancel_node(self)
        self._filter = _Filter()
        self._groups.select("all")
        with self.prevent(Input.Changed):
            self._field.value = ""

    def _show(self, rows: list[Row]) -> None:
        self._list.last_seq = self._all_records[-1].seq if self._all_records else 0
        self._list.show(rows)
        total = count(len(self._all_records), "event")
        self.set_remark(total if self._filter == _Filter() else f"{len(rows):,} of {total}")

    async def _refilter(self) -> None:
        wanted = _Filter(self._groups.current, self._field.value.strip().lower())
        known = list(self._all_records)
        matching = await asyncio.to_thread(lambda: [record for record in known if wanted.matches(record)])
        arrived_meanwhile = self._all_records[len(known) :]
        matching += [record for record in arrived_meanwhile if wanted.matches(record)]
        self._filter = wanted
        self._list.following = True
        self._show(self._rows_of_steps() if wanted == _Filter() else list(matching))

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
        row = self._list.rows[message.index]
        if isinstance(row, Step) and len(row.records) > 1 and message.action != INSPECT:
            self._list.opened ^= {row}
            self._list.following = False  # What was clicked stays where it is.
            self._show(self._rows_of_steps())
            self._list.reveal_rows(message.index, len(row.records) + 1 if row in self._list.opened else 1)
        else:
            record = row.records[0] if isinstance(row, Step) else row
            self.post_message(self.Inspect(record.seq, find=self._filter.text))
