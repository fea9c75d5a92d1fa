"""What a turn or the session changed."""

from collections.abc import Mapping
from typing import ClassVar

from textual import events
from textual.app import ComposeResult
from textual.strip import Strip

from wakeline.host.display.file_changes import FileChange
from wakeline.tui.clipboard import Copy
from wakeline.tui.code import draw_diff
from wakeline.tui.colours import Palette
from wakeline.tui.controls import Tabs
from wakeline.tui.lines import Invoked, TextView
from wakeline.tui.linked_session import LinkedSession
from wakeline.tui.screens.dialog import Dialog
from wakeline.tui.text import BLANK, BOLD, lines

_MOST_DRAWN = 400_000  # characters of diffs


def draw_diffs(diffs: list[FileChange], width: int, palette: Palette) -> list[Strip]:
    strips: list[Strip] = []
    room = _MOST_DRAWN
    for each in diffs:
        strips += lines(each.heading, width, BOLD)
        if each.diff and (room := room - len(each.diff)) > 0:
            strips += [*draw_diff(each.diff, width, palette), BLANK]
    return strips + lines("There is too much to draw every diff.", width, palette.warning) * (room <= 0)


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
