"""The inspector's screen, which loads a call or an event and acts on keys and clicks."""

import asyncio
from bisect import bisect_left
from collections.abc import Mapping
from typing import ClassVar

from textual import events
from textual.app import ComposeResult
from textual.widgets import Input

from wakeline.config.environment import with_tilde
from wakeline.core import events as e
from wakeline.core.codec import type_name
from wakeline.core.errors import UsageError
from wakeline.core.text import to_json
from wakeline.host.display.event_summaries import thread_name
from wakeline.host.display.inspection import ModelCall
from wakeline.host.display.reports import local_time
from wakeline.tui.input.clipboard import Copy
from wakeline.tui.link.linked_session import LinkedSession
from wakeline.tui.screens.dialog import Dialog
from wakeline.tui.screens.inspector.calls_page import OPEN_CALL, model_of
from wakeline.tui.screens.inspector.matches import lowered, pattern_for
from wakeline.tui.screens.inspector.pages import CHOOSE_BASE, Page, call_pages, diff_page, event_pages
from wakeline.tui.screens.inspector.reader import Reader
from wakeline.tui.screens.inspector.replay_screen import ReplayScreen
from wakeline.tui.screens.inspector.search_bar import Found, SearchBar
from wakeline.tui.screens.inspector.text_page import Spot
from wakeline.tui.screens.inspector.tokens_page import SHOW_TEXT
from wakeline.tui.screens.picker import Picker
from wakeline.tui.screens.questions import AskText
from wakeline.tui.widgets.base import Invoked
from wakeline.tui.widgets.controls import Tabs
from wakeline.tui.widgets.options import Option


class Inspector(Dialog[None]):
    AUTO_FOCUS = "PageView"
    BUTTONS: ClassVar[Mapping[str, str]] = {
        "p": "Previous",
        "n": "Next",
        "c": "Copy",
        "u": "As curl",
        "s": "Save",
        "t": "Try again",
    }

    def __init__(
        self, session: LinkedSession, seq: int | None = None, page: str = "", *, of_session: str = "", find: str = ""
    ) -> None:
        """Without a `seq`, the latest model call is shown. `of_session` names another session to look into.

        Without a `page`, it opens on the first that has the phrase in `find`, or else on the first of all.
        """
        super().__init__("Inspector", size="full")
        self._session = session
        self._session_id = of_session or session.id
        self._seq = seq
        self._series: list[int] = []  # Previous and Next go through these seqs: the requests, or every event.
        self._call: ModelCall | None = None
        self._pages: dict[str, Page] = {}
        self._tabs = Tabs([], page, numbered=True)
        self._search = SearchBar(find)
        self._reader = Reader()

    def body(self) -> ComposeResult:
        yield from (self._tabs, self._search, self._reader)

    def on_mount(self) -> None:
        self.attempt(self._open(self._seq))

    async def _open(self, seq: int | None) -> None:
        await self._load(seq, as_call=True)
        outlined = self._pages["Text"].outlined if self._call else None
        is_reply = self._call and self._call.outcome and self._call.outcome.seq == seq
        name = self._tabs.current
        if name not in self._pages:
            name = await asyncio.to_thread(self._first_page_with, self._search.field.value)
        self._turn_to(name, outlined.reply if outlined and is_reply else None)

    def _first_page_with(self, phrase: str) -> str:
        pattern = pattern_for(phrase)
        having = (name for name, page in self._pages.items() if pattern and pattern.search(lowered(page.text())))
        return next(having, self._tabs.names[0])

    async def _move_to(self, seq: int) -> None:
        await self._load(seq, as_call=self._call is not None)
        self._turn_to(self._tabs.current if self._tabs.current in self._pages else self._tabs.names[0])

    async def _load(self, seq: int | None, *, as_call: bool) -> None:
        """Make the pages of an event. With `as_call`, a request or its outcome stands for the whole model call."""
        records = await self._session.ask(lambda handle: handle.lookups.records(self._session_id))
        record = records[bisect_left(records, seq, key=lambda record: record.seq)] if seq else None
        call = None
        if not record or (as_call and isinstance(record.event, e.ModelRequested | e.ModelOutcome)):
            call = await self._session.ask(lambda handle: handle.lookups.model_call(seq, self._session_id))
        if call:
            self._pages = await asyncio.to_thread(call_pages, call)
            self._series = call.requests
            missed = " · cache miss" if call.listed.missed_tokens else ""
            self._show_title(
                call.record, f"Model call {call.number} of {len(call.calls)}{missed} · {call.listed.model}"
            )
        elif record:
            self._pages = await self._pages_of_event(record)
            self._series = [other.seq for other in records]
            self._show_title(record, type_name(record.event).replace("_", " ").capitalize())
        else:
            raise UsageError("No model has been called yet. Send a message, and its request will be here.")
        self._call = call
        self._tabs.names = list(self._pages)

    def _show_title(self, record: e.Record, title: str) -> None:
        self._seq = record.seq
        if record.thread:
            title += f" · {thread_name(record.thread)}"
        if self._session_id != self._session.id:
            title += f" · session {self._session_id}"
        self.retitle(f"{title} · #{record.seq} · {local_time(record.time, '%H:%M:%S')}")

    async def _pages_of_event(self, record: e.Record) -> dict[str, Page]:
        return event_pages(await self._session.ask(lambda handle: handle.lookups.masked(record)))

    def _turn_to(self, name: str, spot: Spot | None = None) -> None:
        page = self._pages[name]
        self.show_message("")
        self._tabs.select(name)
        self._reader.show(page, spot=spot, row=self._call.number - 1 if self._call and name == "Calls" else None)
        if not self._search.field.has_focus:
            self.set_focus(self._reader.page_widget)

    # Searching

    def on_input_changed(self, message: Input.Changed) -> None:
        self._reader.search(pattern_for(message.value))

    def on_descendant_focus(self, message: events.DescendantFocus) -> None:
        if message.widget is self._search.field:
            self.attempt(self._reader.page_widget.prepare_search(), group="prepare")

    def on_found(self, message: Found) -> None:
        self._search.show_tally(message)

    def on_search_bar_stepped(self, message: SearchBar.Stepped) -> None:
        self._reader.page_widget.step(message.step)

    def on_search_bar_left(self) -> None:
        self.set_focus(self._reader.page_widget)

    # Clicks and keys

    def on_invoked(self, message: Invoked) -> None:
        message.stop()
        action, *numbers = message.action.split()
        if action == SHOW_TEXT:
            self._search.field.value = ""  # Or the page would go on from the link's text to a match.
            self._turn_to("Text", Spot(*map(int, numbers)))
        elif action == OPEN_CALL and int(numbers[0]) != self._seq:
            self.attempt(self._move_to(int(numbers[0])))
        elif action == OPEN_CALL:
            self._turn_to("Text")
        elif action == CHOOSE_BASE:
            self.press_button("w")
        else:
            self._turn_to(action)

    def on_key(self, event: events.Key) -> None:
        if not self._pages:
            return
        if event.key == "shift+tab":
            self._turn_to(self._tabs.neighbour(-1))
        elif name := self._tabs.name_for_key(event.key):
            self._turn_to(name)
        elif event.character == "/" or event.key == "ctrl+f":
            self.set_focus(self._search.field)
        elif event.character in ("[", "]"):
            self._reader.go_to_section(1 if event.character == "]" else -1)
        elif event.key in ("e", "o", "v", "w"):
            self.press_button(event.key)
        else:
            return
        event.stop()

    def press_button(self, key: str) -> None:
        if not self._pages or not self._seq:
            return
        page = self._pages[self._tabs.current]
        match key:
            case "c":
                self.attempt(self._copy(page))
            case "s":
                self.attempt(self._save(page))
            case "u":
                self.attempt(self._copy_as_curl())
            case "w":
                self.attempt(self._compare())
            case "t" | "e":
                self.attempt(self._try_again(edit_at_once=key == "e"))
            case "o":
                self.toggle_class("-outline-toggled")
            case "v" if not page.paint:
                value = self._reader.tree_view.value_at_cursor
                self.post_message(Copy(value if isinstance(value, str) else to_json(value, indent=2)))
            case "n" | "p":
                index = self._series.index(self._seq) + (1 if key == "n" else -1)
                if 0 <= index < len(self._series):
                    self.attempt(self._move_to(self._series[index]))

    async def _copy(self, page: Page) -> None:
        self.post_message(Copy(await asyncio.to_thread(page.text)))

    async def _save(self, page: Page) -> None:
        text = await asyncio.to_thread(page.text)
        suggested = f"{self._session_id}-{self._seq}-{self._tabs.current.lower()}.{page.ending}"
        if name := await self.app.push_screen_wait(AskText("Save this page as", suggested)):
            path = await self._session.ask(lambda handle: handle.files.save_text(name, text))
            self.show_message(f"Saved to {with_tilde(path)}.")

    def _shown_call(self) -> ModelCall:
        if not self._call:
            raise UsageError("That is for a model call, and this event is none.")
        return self._call

    async def _copy_as_curl(self) -> None:
        call = self._shown_call()
        self.post_message(Copy(await self._session.ask(lambda handle: handle.lookups.curl(call))))

    async def _try_again(self, *, edit_at_once: bool) -> None:
        call = self._shown_call()
        if self._session_id != self._session.id:
            raise UsageError(f"A replay is recorded in its own session. Open that first: /resume {self._session_id}")
        seq = call.listed.replays or call.listed.seq
        chosen = await self.app.push_screen_wait(ReplayScreen(self._session, seq, edit_at_once=edit_at_once))
        await self._move_to(chosen or call.listed.seq)  # There may be new calls to list.

    async def _compare(self) -> None:
        call = self._shown_call()
        options = [
            Option(
                value=str(other.number),
                label=f"Call {other.number}",
                detail=f"{local_time(other.time, '%H:%M:%S')}  {model_of(other)}",
                current=other is call.base,
            )
            for other in call.calls
            if other is not call.listed
        ]
        if not options or call.raw is None:
            raise UsageError("There is no other call to compare with, or this one was lost to damage.")
        if chosen := await self.app.push_screen_wait(Picker(f"Compare call {call.number} with", options)):
            seq, against = call.record.seq, int(chosen)
            compared = await self._session.ask(
                lambda handle: handle.lookups.model_call(seq, self._session_id, against=against)
            )
            self._pages["Diff"] = diff_page(compared or call)
            self._turn_to("Diff")
