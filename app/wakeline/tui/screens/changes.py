"""What a turn or the session changed."""

from collections.abc import Mapping
from functools import partial
from typing import ClassVar

from textual import events
from textual.app import ComposeResult

from wakeline.core.file_changes import FileDiff
from wakeline.tui.drawing.file_changes import draw_diffs
from wakeline.tui.input.clipboard import Copy
from wakeline.tui.link.linked_session import LinkedSession
from wakeline.tui.screens.dialog import Dialog
from wakeline.tui.widgets.base import Invoked
from wakeline.tui.widgets.controls import Tabs
from wakeline.tui.widgets.text_view import TextView


class ChangesScreen(Dialog[None]):
    BUTTONS: ClassVar[Mapping[str, str]] = {"c": "Copy"}

    def __init__(self, session: LinkedSession, span: str) -> None:
        """`span` is the argument of /diff."""
        super().__init__("What the agent changed", size="full")
        self._session = session
        self._spans = {"Turn": "" if span == "session" else span, "Session": "session"}
        self._tabs = Tabs(list(self._spans), "Session" if span == "session" else "Turn", numbered=True)
        self._view = TextView()
        self._diffs: list[FileDiff] = []

    def body(self) -> ComposeResult:
        yield from (self._tabs, self._view)

    def on_mount(self) -> None:
        self.attempt(self._load())

    async def _load(self) -> None:
        span = self._spans[self._tabs.current]
        changes = await self._session.ask(lambda handle: handle.files.changes(span))
        self._diffs = changes.files
        if changes.remark or changes.files:
            self.show_message(changes.remark)
        else:
            self.show_message("No file was changed.")
        self._view.show(partial(draw_diffs, changes.files))

    def _select_tab(self, name: str) -> None:
        self._tabs.select(name)
        self.attempt(self._load())

    def on_invoked(self, message: Invoked) -> None:
        message.stop()
        self._select_tab(message.action)

    def on_key(self, event: events.Key) -> None:
        if tab := self._tabs.name_for_key(event.key):
            event.stop()
            self._select_tab(tab)

    def press_button(self, key: str) -> None:
        self.post_message(Copy("\n\n".join(map(str, self._diffs))))
