"""What a turn or the session changed."""

from collections.abc import Mapping
from typing import ClassVar

from textual import events
from textual.app import ComposeResult

from wakeline.host.display.file_changes import FileChange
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
        """`span` is as for /diff."""
        super().__init__("What the agent changed", size="full")
        self._session = session
        self._spans = {"Turn": "" if span == "session" else span, "Session": "session"}
        self._tabs = Tabs(list(self._spans), "Session" if span == "session" else "Turn", numbered=True)
        self._view = TextView()
        self._diffs: list[FileChange] = []

    def body(self) -> ComposeResult:
        yield from (self._tabs, self._view)

    def on_mount(self) -> None:
        self.attempt(self._load())

    async def _load(self) -> None:
        span = self._spans[self._tabs.current]
        changes = await self._session.ask(lambda handle: handle.files.changes(span))
        self._diffs = diffs = changes.files
        self.say(changes.remark or ("" if diffs else "No file was changed."))
        self._view.show(lambda width, palette: draw_diffs(diffs, width, palette))

    def on_invoked(self, message: Invoked) -> None:
        message.stop()
        self._tabs.select(message.action)
        self.attempt(self._load())

    def on_key(self, event: events.Key) -> None:
        if event.key in ("1", "2", "tab"):
            event.stop()
            self.on_invoked(Invoked({"1": "Turn", "2": "Session"}.get(event.key, self._tabs.beside(1))))

    def pressed(self, key: str) -> None:
        self.post_message(Copy("\n\n".join(map(str, self._diffs))))
