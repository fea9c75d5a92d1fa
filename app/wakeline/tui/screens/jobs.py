"""The commands in the background, with what each has printed lately."""

from collections.abc import Mapping
from typing import ClassVar

from textual import events
from textual.app import ComposeResult

from wakeline.core.commands import StopJob
from wakeline.tui.drawing.text import draw_text
from wakeline.tui.link.linked_session import LinkedSession
from wakeline.tui.screens.dialog import Dialog
from wakeline.tui.widgets.options import Option, Options
from wakeline.tui.widgets.text_view import TextView

_RELOAD_EVERY_S = 0.5


class JobsScreen(Dialog[None]):
    BUTTONS: ClassVar[Mapping[str, str]] = {"s": "Stop it"}

    def __init__(self, session: LinkedSession) -> None:
        super().__init__("Commands in the background")
        self._session = session
        self._list = Options(click_chooses=False)
        self._output = TextView()
        self._output.can_focus = False
        self._printed: str | None = None

    def body(self) -> ComposeResult:
        yield from (self._list, self._output)

    def on_mount(self) -> None:
        self.attempt(self._load())
        self.set_interval(_RELOAD_EVERY_S, lambda: self.attempt(self._load()))

    def on_row_list_moved(self) -> None:
        self.attempt(self._load())

    async def _load(self) -> None:
        jobs = await self._session.ask(lambda handle: handle.lookups.jobs())
        jobs.reverse()  # The newest is shown first.
        options = [Option(str(job.number), f"{job.number}. {job.command}", job.status) for job in jobs]
        if options != self._list.options:
            self._list.show(options, self._list.cursor)
        if not jobs:
            return
        printed = jobs[self._list.cursor].recent_output.strip("\n") or "(no output)"
        if printed != self._printed:
            self._printed = printed
            self._output.follow(lambda width, _: draw_text(printed, width, is_code=True))

    def on_key(self, event: events.Key) -> None:
        if self._list.move_by_key(event.key):
            event.stop()

    def press_button(self, key: str) -> None:
        if option := self._list.highlighted:
            self.attempt(self._session.send(StopJob(int(option.value))), "stop")
