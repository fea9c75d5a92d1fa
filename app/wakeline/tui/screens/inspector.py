"""Any model call, exactly as it was sent, or any other event."""

import asyncio
from bisect import bisect_left
from collections.abc import Mapping
from typing import ClassVar

from textual import events
from textual.app import ComposeResult

from wakeline.config.environment import with_tilde
from wakeline.core import events as e
from wakeline.core.codec import type_name
from wakeline.core.errors import UsageError
from wakeline.core.text import to_json
from wakeline.host.display.event_summaries import thread_name
from wakeline.host.display.inspection import OUTCOMES
from wakeline.host.display.reports import local_time
from wakeline.tui.input.clipboard import Copy
from wakeline.tui.link.linked_session import LinkedSession
from wakeline.tui.screens.dialog import Dialog
from wakeline.tui.screens.inspector_pages import Page, call_pages, event_pages
from wakeline.tui.screens.json_tree import JsonTree
from wakeline.tui.screens.questions import AskText
from wakeline.tui.widgets.base import Invoked
from wakeline.tui.widgets.controls import Tabs
from wakeline.tui.widgets.text_view import TextView


class Inspector(Dialog[None]):
    BUTTONS: ClassVar[Mapping[str, str]] = {"p": "Previous", "n": "Next", "c": "Copy", "s": "Save"}

    def __init__(self, session: LinkedSession, seq: int | None = None, page: str = "Text") -> None:
        """With no `seq`, the latest model call."""
        super().__init__("Inspector", size="full")
        self._session = session
        self._seq = seq
        self._series: list[int] = []  # what Previous and Next go through: the requests, or every event
        self._pages: dict[str, Page] = {}
        self._tabs, self._view, self._tree = Tabs([], page, numbered=True), TextView(), JsonTree()
        self._tree.display = False

    def body(self) -> ComposeResult:
        yield from (self._tabs, self._view, self._tree)

    def on_mount(self) -> None:
        self.attempt(self._load(self._seq, as_call=True))

    async def _load(self, seq: int | None, *, as_call: bool) -> None:
        records = await self._session.ask(lambda handle: handle.lookups.records())
        record = records[bisect_left(records, seq, key=lambda each: each.seq)] if seq else None
        is_call = not record or (as_call and isinstance(record.event, (e.ModelRequested, *OUTCOMES)))
        if is_call and (call := await self._session.ask(lambda handle: handle.lookups.model_call(seq))):
            self._pages, self._series, record = await asyncio.to_thread(call_pages, call), call.requests, call.record
            assert isinstance(record.event, e.ModelRequested)
            title = f"Model call {call.number} of {len(call.requests)} · {record.event.model}"
        elif record:
            self._pages = await self._pages_of_event(record)
            self._series = [earlier.seq for earlier in records]
            title = type_name(record.event).replace("_", " ").capitalize()
        else:
            raise UsageError("No model has been called yet. Send a message, and its request will be here.")
        self._seq = record.seq
        title += f" · {thread_name(record.thread)}" * bool(record.thread)
        self.retitle(f"{title} · #{record.seq} · {local_time(record.time, '%H:%M:%S')}")
        self._tabs.names = list(self._pages)
        self._turn_to(self._tabs.current if self._tabs.current in self._pages else self._tabs.names[0])

    async def _pages_of_event(self, record: e.Record) -> dict[str, Page]:
        return event_pages(await self._session.ask(lambda handle: handle.lookups.masked(record)))

    def _turn_to(self, name: str) -> None:
        page = self._pages[name]
        self.say("")
        self._tabs.select(name)
        self._view.display, self._tree.display = bool(page.paint), not page.paint
        if page.paint:
            self._view.show(page.paint)
        else:
            self._tree.show(page.data)
        (self._view if page.paint else self._tree).focus()

    def on_invoked(self, message: Invoked) -> None:
        message.stop()
        self._turn_to(message.action)

    def on_key(self, event: events.Key) -> None:
        numbered = {str(number): name for number, name in enumerate(self._pages, 1)}
        if event.key in numbered:
            self._turn_to(numbered[event.key])
        elif event.key in ("tab", "shift+tab") and self._pages:
            event.stop()
            self._turn_to(self._tabs.beside(1 if event.key == "tab" else -1))
        elif event.key == "v" and self._tree.display:
            value = self._tree.value_at_cursor
            self.post_message(Copy(value if isinstance(value, str) else to_json(value, indent=2)))

    def pressed(self, key: str) -> None:
        if not self._pages or not self._seq:
            return
        if key in ("c", "s"):
            self.attempt(self._hand_over(self._pages[self._tabs.current], save=key == "s"))
        elif 0 <= (at := self._series.index(self._seq) + (1 if key == "n" else -1)) < len(self._series):
            self.attempt(self._load(self._series[at], as_call="Event" not in self._pages))

    async def _hand_over(self, page: Page, *, save: bool) -> None:
        text = await asyncio.to_thread(page.text)
        offered = f"{self._session.id}-{self._seq}-{self._tabs.current.lower()}.{page.ending}"
        if not save:
            self.post_message(Copy(text))
        elif name := await self.app.push_screen_wait(AskText("Save this page as", offered)):
            path = await self._session.ask(lambda handle: handle.files.save_text(name, text))
            self.say(f"Saved to {with_tilde(path)}.")
