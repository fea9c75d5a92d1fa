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

    def __init__(
        self,
        session: LinkedSession,
        seq: int | None = None,
        page: str = "Text",
        *,
        of_session: str = "",
        find: str = "",
    ) -> None:
        """Without a `seq`, the latest model call is shown. `of_session` names another session to look into."""
        super().__init__("Inspector", size="full")
        self._session = session
        self._session_id = of_session or session.id
        self._seq = seq
        self._series: list[int] = []  # Previous and Next go through these seqs: the requests, or every event.
        self._pages: dict[str, Page] = {}
        self._tabs = Tabs([], page, numbered=True)
        self._view = TextView()
        self._tree = JsonTree()
        self._tree.display = False

    def body(self) -> ComposeResult:
        yield from (self._tabs, self._view, self._tree)

    def on_mount(self) -> None:
        self.attempt(self._load(self._seq, as_call=True))

    async def _load(self, seq: int | None, *, as_call: bool) -> None:
        """Show an event. With `as_call`, a request or its outcome is shown as the whole model call."""
        records = await self._session.ask(lambda handle: handle.lookups.records(self._session_id))
        record = records[bisect_left(records, seq, key=lambda record: record.seq)] if seq else None
        call = None
        if not record or (as_call and isinstance(record.event, (e.ModelRequested, *OUTCOMES))):
            call = await self._session.ask(lambda handle: handle.lookups.model_call(seq, self._session_id))
        if call:
            self._pages = await asyncio.to_thread(call_pages, call)
            self._series = call.requests
            assert isinstance(call.record.event, e.ModelRequested)
            self._show(call.record, f"Model call {call.number} of {len(call.requests)} · {call.record.event.model}")
        elif record:
            self._pages = await self._pages_of_event(record)
            self._series = [other.seq for other in records]
            self._show(record, type_name(record.event).replace("_", " ").capitalize())
        else:
            raise UsageError("No model has been called yet. Send a message, and its request will be here.")

    def _show(self, record: e.Record, title: str) -> None:
        self._seq = record.seq
        if record.thread:
            title += f" · {thread_name(record.thread)}"
        if self._session_id != self._session.id:
            title += f" · session {self._session_id}"
        self.retitle(f"{title} · #{record.seq} · {local_time(record.time, '%H:%M:%S')}")
        self._tabs.names = list(self._pages)
        self._turn_to(self._tabs.current if self._tabs.current in self._pages else self._tabs.names[0])

    async def _pages_of_event(self, record: e.Record) -> dict[str, Page]:
        return event_pages(await self._session.ask(lambda handle: handle.lookups.masked(record)))

    def _turn_to(self, name: str) -> None:
        page = self._pages[name]
        self.show_message("")
        self._tabs.select(name)
        self._view.display = page.paint is not None
        self._tree.display = page.paint is None
        if page.paint:
            self._view.show(page.paint)
            self._view.focus()
        else:
            self._tree.show(page.data)
            self._tree.focus()

    def on_invoked(self, message: Invoked) -> None:
        message.stop()
        self._turn_to(message.action)

    def on_key(self, event: events.Key) -> None:
        numbered = {str(number): name for number, name in enumerate(self._pages, 1)}
        if event.key in numbered:
            self._turn_to(numbered[event.key])
        elif event.key in ("tab", "shift+tab") and self._pages:
            event.stop()
            self._turn_to(self._tabs.neighbour(1 if event.key == "tab" else -1))
        elif event.key == "v" and self._tree.display:
            value = self._tree.value_at_cursor
            self.post_message(Copy(value if isinstance(value, str) else to_json(value, indent=2)))

    def press_button(self, key: str) -> None:
        if not self._pages or not self._seq:
            return
        page = self._pages[self._tabs.current]
        if key == "c":
            self.attempt(self._copy(page))
        elif key == "s":
            self.attempt(self._save(page))
        else:
            step = 1 if key == "n" else -1
            index = self._series.index(self._seq) + step
            if 0 <= index < len(self._series):
                self.attempt(self._load(self._series[index], as_call="Event" not in self._pages))

    async def _copy(self, page: Page) -> None:
        self.post_message(Copy(await asyncio.to_thread(page.text)))

    async def _save(self, page: Page) -> None:
        text = await asyncio.to_thread(page.text)
        suggested = f"{self._session_id}-{self._seq}-{self._tabs.current.lower()}.{page.ending}"
        if name := await self.app.push_screen_wait(AskText("Save this page as", suggested)):
            path = await self._session.ask(lambda handle: handle.files.save_text(name, text))
            self.show_message(f"Saved to {with_tilde(path)}.")
