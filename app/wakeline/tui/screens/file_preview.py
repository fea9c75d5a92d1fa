"""A file, what the agent changed in it, and who wrote each of its lines."""

import asyncio
from collections.abc import Mapping
from functools import partial
from typing import ClassVar

from textual import events
from textual.app import ComposeResult

from wakeline.core.errors import UsageError
from wakeline.core.file_changes import Author, FileDiff
from wakeline.core.locations import Location
from wakeline.core.text import one_line
from wakeline.host.display.files import Preview
from wakeline.host.display.reports import local_time
from wakeline.tui.composer.external_editor import edit_file
from wakeline.tui.drawing.blame import draw_blame
from wakeline.tui.drawing.code import draw_numbered_code
from wakeline.tui.drawing.file_changes import draw_diffs
from wakeline.tui.input.clipboard import Copy
from wakeline.tui.link.linked_session import LinkedSession
from wakeline.tui.screens.dialog import Dialog
from wakeline.tui.screens.inspector.screen import Inspector
from wakeline.tui.widgets.base import Invoked
from wakeline.tui.widgets.controls import Tabs
from wakeline.tui.widgets.cursor_view import CursorView
from wakeline.tui.widgets.text_view import TextView


class FilePreview(Dialog[bool]):
    """The screen closes with True to attach the file."""

    BUTTONS: ClassVar[Mapping[str, str]] = {"a": "Attach", "b": "Blame", "i": "Inspect", "e": "Edit", "c": "Copy"}

    def __init__(self, session: LinkedSession, location: Location, *, with_blame: bool = False) -> None:
        super().__init__(location.path, size="full")
        self._session = session
        self._location = location
        self._shows_blame = with_blame
        self._file = Preview("")
        self._diffs: list[FileDiff] = []
        self._authors: list[Author | None] = []
        self._described_line = -1
        self._tabs = Tabs(["Changes", "File"], "File", numbered=True)
        self._changes_view = TextView()
        self._file_view = CursorView()
        self._tabs.display = self._changes_view.display = False

    def body(self) -> ComposeResult:
        yield from (self._tabs, self._changes_view, self._file_view)

    def on_mount(self) -> None:
        self.attempt(self._open())

    async def _open(self) -> None:
        await self._read()
        self._select_tab("Changes" if self._diffs and not self._location.line else "File")
        await self._show_file(cursor=max(self._location.line - 1, 0))

    async def _read(self) -> None:
        path = self._location.path
        files = await self._session.files()
        self._file = await asyncio.to_thread(files.text, path)
        self._diffs = [file.as_diff for file in await self._session.ask(lambda handle: handle.changes.to_file(path))]
        self._authors = []
        self._tabs.display = bool(self._diffs)
        self._changes_view.show(partial(draw_diffs, self._diffs))
        self.show_message(self._file.remark)

    @property
    def _code(self) -> str:
        return self._file.text.removesuffix("\n").removesuffix("\r")

    async def _show_file(self, *, cursor: int | None = None) -> None:
        path = self._location.path
        self._file_view.show(
            partial(draw_numbered_code, self._code, path) if self._code else lambda *_: [], cursor=cursor
        )
        if self._shows_blame:
            self._file_view.show(partial(draw_blame, self._code, path, await self._blame()))
            self._describe_line()

    async def _blame(self) -> list[Author | None]:
        if not self._authors:
            authors = await self._session.ask(lambda handle: handle.changes.blame(self._location.path))
            authors = authors or [None]  # An empty file is drawn as one empty line.
            if len(authors) != self._code.count("\n") + 1:
                raise UsageError("These are not the file's lines one for one. `wakeline blame` reads the file itself.")
            self._authors = authors
        return self._authors

    def on_cursor_view_moved(self) -> None:
        if self._file_view.cursor != self._described_line:  # Otherwise the message may be of something else by now.
            self._describe_line()

    def _describe_line(self) -> None:
        if not (self._shows_blame and self._authors):
            return
        self._described_line = self._file_view.cursor
        if author := self._authors[min(self._described_line, len(self._authors) - 1)]:
            step = f"{author.model} · {local_time(author.time)} · session {author.session_id} #{author.seq}"
            self.show_message(f"“{one_line(author.request, 140)}”\n{step}")
        else:
            self.show_message("No session is known to have written this line.\n")

    def on_cursor_view_chosen(self) -> None:
        if self._shows_blame:
            self.press_button("i")

    def _select_tab(self, name: str) -> None:
        self._tabs.select(name)
        self._changes_view.display = name == "Changes"
        self._file_view.display = name == "File"
        (self._file_view if name == "File" else self._changes_view).focus()

    def on_invoked(self, message: Invoked) -> None:
        message.stop()
        self._select_tab(message.action)

    def on_key(self, event: events.Key) -> None:
        tab = self._tabs.name_for_key(event.key)
        if tab and self._diffs:
            event.stop()
            self._select_tab(tab)

    def press_button(self, key: str) -> None:
        match key:
            case "a":
                self.close(True)
            case "b":
                self._shows_blame = not self._shows_blame or self._tabs.current != "File"
                self._select_tab("File")
                self.show_message("")
                self.attempt(self._show_file(), "blame")
            case "i":
                self._select_tab("File")
                self.attempt(self._inspect(), "inspect")
            case "e":
                self.attempt(self._edit(), "edit")
            case _:
                is_file = self._tabs.current == "File"
                self.post_message(Copy(self._file.text if is_file else "\n".join(map(str, self._diffs))))

    async def _inspect(self) -> None:
        authors = await self._blame()
        author = authors[min(self._file_view.cursor, len(authors) - 1)]
        if not author:
            raise UsageError("No session is known to have written this line.")
        await self.app.push_screen_wait(Inspector(self._session, author.seq, of_session=author.session_id))

    async def _edit(self) -> None:
        files = await self._session.files()
        path = await asyncio.to_thread(files.workspace.locate, self._location.path)
        try:
            edit_file(self.app, path, self._file_view.cursor + 1)
        finally:  # An editor that ends with an error may still have saved.
            await self._read()
            self._select_tab(self._tabs.current if self._diffs else "File")
            await self._show_file()
