"""Finding a session, with a look inside it, and renaming or deleting it."""

import asyncio
from collections.abc import Mapping
from typing import ClassVar

from textual.app import ComposeResult
from textual.containers import Container
from textual.strip import Strip

from wakeline.config.environment import with_tilde
from wakeline.core.errors import UsageError
from wakeline.core.phrases import folded
from wakeline.core.text import count
from wakeline.host.display.reports import local_time, usage_line
from wakeline.host.handle.stored import Hit, StoredSession
from wakeline.tui.drawing.chat_items import draw_item
from wakeline.tui.drawing.colours import Palette
from wakeline.tui.drawing.text import BLANK, draw_text, restyle
from wakeline.tui.link.host_link import HostLink
from wakeline.tui.screens.picker import Picker
from wakeline.tui.screens.questions import AskText, ConfirmDeletion
from wakeline.tui.screens.session_list import SessionList
from wakeline.tui.widgets.options import Option
from wakeline.tui.widgets.text_view import TextView

_PREVIEWED_ITEMS = 12
_PAUSE_IN_TYPING_S = 0.1  # The ledgers are searched once no key has come for this long.


class SessionsScreen(Picker):
    """The screen closes with a session's id, or with "" for a new one."""

    BUTTONS: ClassVar[Mapping[str, str]] = {
        "enter": "Open",
        "ctrl+r": "Rename",
        "ctrl+d": "Delete",
        "ctrl+a": "All folders",
        "ctrl+n": "New",
    }

    def __init__(self, link: HostLink, current_id: str, workspace: str) -> None:
        super().__init__("Sessions", None, hint="Search all that was said, or by name or id", size="full")
        self.list: SessionList = SessionList()
        self._link = link
        self._current_id = current_id
        self._workspace = workspace
        self._everywhere = False
        self._summaries: dict[str, StoredSession] = {}
        self._hits: dict[str, Hit] = {}  # These are by session.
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
        self.offer([self._option(summary) for summary in self._summaries.values()], self._when_empty())

    def _when_empty(self) -> str:
        if self._everywhere:
            return "No session matches." if self._summaries else "There are no sessions yet."
        finding = "No session here matches." if self._summaries else "This folder has no sessions yet."
        return f"{finding} Ctrl+A looks in every folder."

    def _narrow(self) -> None:
        """Narrow the list by names and ids at once, and by all that was said as soon as that is known."""
        super()._narrow()
        self._hits = {}
        self.list.snippets = {}
        if not self.list.options:
            self._clear_preview()
        self.attempt(self._search(self.field.value.strip()), "search")

    async def _search(self, phrase: str) -> None:
        if not self._options:
            return
        self.list.empty = "Looking…"
        if not phrase:
            return
        await asyncio.sleep(_PAUSE_IN_TYPING_S)
        sessions = list(self._summaries.values())
        hits = await self._link.ask_host(lambda host: host.stored.search(phrase, sessions))
        self._hits = {hit.session_id: hit for hit in hits}
        self.list.snippets = {hit.session_id: hit.snippet for hit in hits}
        self.list.empty = self._when_empty()

        # Those whose own row holds the phrase come first. Its letters in the right order count only as a last resort.
        by_row = self.list.options
        exact = [option for option in by_row if folded(phrase) in folded(f"{option.label} {option.detail}")]
        said = [option for option in self._options if option.value in self._hits]
        options = list(dict.fromkeys([*exact, *said])) or by_row
        chosen = self.list.highlighted if self.list.cursor else None  # The user has moved to it meanwhile.
        self.list.show(options, options.index(chosen) if chosen in options else 0)

    def _option(self, summary: StoredSession) -> Option:
        label = summary.name or summary.title or "(no message)"
        title = summary.title if summary.name else ""  # Without a name, the title is the label already.
        detail = f"{local_time(summary.updated)}  {summary.id}  {title}"
        return Option(summary.id, label, detail, current=summary.id == self._current_id)

    def on_row_list_moved(self) -> None:
        if option := self.list.highlighted:
            self.attempt(self._show_preview(self._summaries[option.value]), "preview")

    def _clear_preview(self) -> None:
        self.workers.cancel_group(self, "preview")
        self._preview.show(lambda *_: [])

    async def _show_preview(self, summary: StoredSession) -> None:
        """Show the conversation's end, or its part from where the search found something."""
        hit = self._hits.get(summary.id)
        excerpt = await self._link.ask_host(lambda host: host.stored.excerpt(summary, hit, most_items=_PREVIEWED_ITEMS))
        turns = count(summary.turns, "turn")
        facts = [with_tilde(summary.workspace), summary.model_name, turns, summary.recorded_status]
        heading = " · ".join(fact for fact in facts if fact) + "\n" + usage_line(summary.usage)
        if hit:
            heading += f"\n{local_time(summary.updated)}  {summary.id}"
        if excerpt.omits_earlier:
            heading += "\n…"

        marked_rows: list[int] = []

        def paint(width: int, palette: Palette) -> list[Strip]:
            strips = draw_text(heading, width, palette.muted)
            first_row = len(strips)
            for item in excerpt.items:
                if drawn := draw_item(item, width, palette, expanded=False):
                    strips += [BLANK, *drawn]
            if hit:
                marked_rows[:] = _mark(strips, hit.snippet.match, palette, first_row=first_row)
            return strips

        def row_at_the_top() -> int:
            """Return the row to scroll to, so that the first match is in view."""
            height = self._preview.size.height
            return marked_rows[0] - height // 2 if marked_rows and marked_rows[0] >= height else 0

        self._preview.show(paint, from_top=False, to_row=row_at_the_top)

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


def _mark(strips: list[Strip], match: str, palette: Palette, *, first_row: int) -> list[int]:
    """Mark the match in each of the lines that holds all of it, and return their rows."""
    rows = [row for row in range(first_row, len(strips)) if match in strips[row].text]
    for row in rows:
        start = strips[row].text.index(match)
        strips[row] = restyle(strips[row], palette.match, start=start, end=start + len(match))
    return rows
