"""The commands in the background, with what each has printed lately."""

from collections.abc import Mapping
from typing import ClassVar

from textual import events
from textual.app import ComposeResult

from wakeline.host.session.session import Session
from wakeline.tui.controls import Option, Options
from wakeline.tui.lines import TextView
from wakeline.tui.link import HostLink
from wakeline.tui.screens.dialog import Dialog
from wakeline.tui.text import lines

_EVERY_S = 0.5


class JobsScreen(Dialog[None]):
    BUTTONS: ClassVar[Mapping[str, str]] = {"s": "Stop it"}

    def __init__(self, link: HostLink) -> None:
        super().__init__("Commands in the background")
        self._link = link
        self._list, self._output = Options(click_chooses=False), TextView()
        self._output.can_focus = False
        self._printed: str | None = None

    def body(self) -> ComposeResult:
        yield from (self._list, self._output)

    def on_mount(self) -> None:
        self.on_row_list_moved()
        self.set_interval(_EVERY_S, self.on_row_list_moved)

    def on_row_list_moved(self) -> None:
        self.attempt(self._load())

    async def _load(self) -> None:
        def jobs(session: Session) -> list[tuple[Option, str]]:
            newest_first = reversed(session.runtime.services.jobs.all.values())
            return [(Option(str(x.number), f"{x.number}. {x.command}", x.status), x.recent) for x in newest_first]

        found = await self._link.call(jobs)
        if (options := [option for option, _ in found]) != self._list.options:
            self._list.show(options, self._list.cursor)
        if found and (printed := found[self._list.cursor][1].strip("\n") or "(no output)") != self._printed:
            self._printed = printed
            self._output.follow(lambda width, _: lines(printed, width, words=False))

    def on_key(self, event: events.Key) -> None:
        if self._list.steer(event.key):
            event.stop()

    def pressed(self, key: str) -> None:
        if option := self._list.highlighted:
            self.attempt(self._stop(int(option.value)), "stop")

    async def _stop(self, number: int) -> None:
        await self._link.call(
            lambda session: session.runtime.services.jobs.stop(session.runtime.services.jobs.all[number])
        )
