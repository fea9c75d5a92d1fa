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
from wakeline.tui.drawing.text import BLANK, draw_text
from wakeline.tui.link.host_link import HostLink
from wakeline.tui.panes.pane_area import NARROW_COLUMNS
from wakeline.tui.screens.picker import Picker
from wakeline.tui.screens.questions import AskText, ConfirmDeletion
from wakeline.tui.widgets.options import Option
from wakeline.tui.widgets.text_view import TextView

_PREVIEWED_ITEMS = 12


class SessionsScreen(Picker):
    """The screen closes with a session's id, or with "" for a new one."""

    PREVIEWS = True
    BUTTONS: ClassVar[Mapping[str, str]] = {
        "enter": "Open",
        "ctrl+r": "Rename",
        "ctrl+d": "Delete",
        "ctrl+a": "All folders",
        "ctrl+n": "New",
    }

    def __init__(self, link: HostLink, current_id: str, workspace: str) -> None:

        super().__init__("Sessions", None, hint="Search by name, first message or id", size="full")
        self.HORIZONTAL_BREAKPOINTS = [(0, "-narrow"), (NARROW_COLUMNS, "-wide")]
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
        summaries = await self._link.ask_host(lambda host: host.stored.all())
        if self._everywhere:
            self.retitle("Sessions in every folder")
        else:
            self.retitle(f"Sessions in {with_tilde(self._workspace)}")
            summaries = [summary for summary in summaries if summary.workspace == self._workspace]
        self._summaries = {summary.id: summary for summary in summaries}
        self._preview.show(lambda *_: [])
        self.offer([self._option(summary) for summary in self._summaries.values()], "No session here matches.")

    def _option(self, summary: StoredSession) -> Option:
        label = summary.name or summary.title or "(no message)"
        title = summary.title if summary.name else ""  # Without a name, the title is the label already.
        detail = f"{local_time(summary.updated)}  {summary.id}  {title}"
        return Option(summary.id, label, detail, current=summary.id == self._current_id)

    def on_row_list_moved(self) -> None:
        if option := self.list.highlighted:
            self.attempt(self._show_preview(self._summaries[option.value]), "preview")

    async def _show_preview(self, summary: StoredSession) -> None:
        chat = await self._link.ask_host(lambda host: host.stored.chat(summary.id))
        turns = count(summary.turns, "turn")
        facts = [with_tilde(summary.workspace), summary.model_name, turns, summary.recorded_status]
        heading = " · ".join(fact for fact in facts if fact) + "\n" + usage_line(summary.usage)
        if len(chat.items) > _PREVIEWED_ITEMS:
            heading += "\n…"

        def paint(width: int, palette: Palette) -> list[Strip]:
            strips = draw_text(heading, width, palette.muted)
            for item in chat.items[-_PREVIEWED_ITEMS:]:
                if drawn := draw_item(item, width, palette, expanded=False):
                    strips += [BLANK, *drawn]
            return strips

        self._preview.show(paint)

    def press_button(self, key: str) -> None:
        self.show_message("")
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
            super().press_button(key)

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
