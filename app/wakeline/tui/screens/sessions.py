"""Finding a session, with a look inside it, and renaming or deleting it."""

from collections.abc import Mapping
from typing import ClassVar

from textual.app import ComposeResult
from textual.containers import Container
from textual.strip import Strip

from wakeline.config.environment import with_tilde
from wakeline.core.errors import UsageError
from wakeline.core.text import count
from wakeline.host.display.reports import local_time, usage_line
from wakeline.host.handle.stored import StoredSession
from wakeline.tui.drawing.chat_items import draw_item
from wakeline.tui.drawing.colours import Palette
from wakeline.tui.drawing.text import BLANK, lines
from wakeline.tui.link.host_link import HostLink
from wakeline.tui.panes.pane_area import NARROW
from wakeline.tui.screens.picker import Picker
from wakeline.tui.screens.questions import AskText, ConfirmDeletion
from wakeline.tui.widgets.options import Option
from wakeline.tui.widgets.text_view import TextView

_PREVIEWED_ITEMS = 12


class SessionsScreen(Picker):
    PREVIEWS = True
    BUTTONS: ClassVar[Mapping[str, str]] = {
        "enter": "Open",
        "ctrl+r": "Rename",
        "ctrl+d": "Delete",
        "ctrl+a": "All folders",
        "ctrl+n": "New",
    }

    def __init__(self, link: HostLink, current_id: str, workspace: str) -> None:
        """Closes with a session's id, or with "" for a new one."""
        super().__init__("Sessions", None, hint="Search by name, first message or id", size="full")
        self.HORIZONTAL_BREAKPOINTS = [(0, "-narrow"), (NARROW, "-wide")]
        self._link = link
        self._current_id = current_id
        self._workspace = workspace
        self._everywhere = False
        self._summaries: dict[str, StoredSession] = {}
        self._preview = TextView()
        self._preview.can_focus = False

    def body(self) -> ComposeResult:
        yield self.field
        yield Container(self.list, self._preview, id="split")

    def on_mount(self) -> None:
        self.attempt(self._load())

    async def _load(self) -> None:
        found = await self._link.ask_host(lambda host: host.stored.all())
        self._summaries = {each.id: each for each in found if self._everywhere or each.workspace == self._workspace}
        self.retitle("Sessions in " + ("every folder" if self._everywhere else with_tilde(self._workspace)))
        self._preview.show(lambda *_: [])
        self.offer([self._option(each) for each in self._summaries.values()], "No session here matches.")

    def _option(self, summary: StoredSession) -> Option:
        detail = [local_time(summary.updated), summary.id, summary.title * bool(summary.name)]
        title = summary.name or summary.title or "(no message)"
        return Option(summary.id, title, "  ".join(detail), summary.id == self._current_id)

    def on_row_list_moved(self) -> None:
        if option := self.list.highlighted:
            self.attempt(self._look_into(self._summaries[option.value]), "preview")

    async def _look_into(self, summary: StoredSession) -> None:
        items = (await self._link.ask_host(lambda host: host.stored.chat(summary.id))).items
        facts = [with_tilde(summary.workspace), summary.model_name, count(summary.turns, "turn")]
        head = " · ".join(filter(None, [*facts, summary.recorded_status])) + "\n" + usage_line(summary.usage)

        def paint(width: int, palette: Palette) -> list[Strip]:
            strips = lines(head + "\n…" * (len(items) > _PREVIEWED_ITEMS), width, palette.muted)
            for item in items[-_PREVIEWED_ITEMS:]:
                drawn = draw_item(item, width, palette, toggled=False)
                strips += [BLANK] * bool(drawn) + drawn
            return strips

        self._preview.show(paint)

    def pressed(self, key: str) -> None:
        self.say("")
        option = self.list.highlighted
        if key == "ctrl+n":
            self.close("")
        elif key == "ctrl+a":
            self._everywhere = not self._everywhere
            self.attempt(self._load())
        elif key == "ctrl+r" and option:
            self.attempt(self._rename(option))
        elif key == "ctrl+d" and option:
            self.attempt(self._delete(option))
        else:
            super().pressed(key)

    async def _rename(self, option: Option) -> None:
        if name := await self.app.push_screen_wait(AskText("A name for this session", option.label)):
            await self._link.ask_host(lambda host: host.stored.rename(option.value, name))
            await self._load()

    async def _delete(self, option: Option) -> None:
        if option.current:
            raise UsageError("This is the open session. Open another, or a new one, and then delete it.")
        if await self.app.push_screen_wait(ConfirmDeletion(option.label)):
            await self._link.delete_session(option.value)
            await self._load()
