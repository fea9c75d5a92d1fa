"""Reviewing what a turn or the session changed: taking some of it back, commenting on it, committing it."""

import shlex
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import replace
from functools import partial
from itertools import accumulate
from typing import ClassVar, Literal, Protocol

from rich.segment import Segment
from textual import events
from textual.app import ComposeResult
from textual.containers import Container, Horizontal
from textual.strip import Strip

from wakeline.core.commands import Submit
from wakeline.core.diffs import numbered
from wakeline.core.errors import UsageError
from wakeline.core.file_changes import ChangedFile
from wakeline.core.locations import Location
from wakeline.core.text import count
from wakeline.host.changes.comments import Comment, comment_on, moved_along, rows_of
from wakeline.host.changes.listing import Changes
from wakeline.tui.drawing.review import draw_file_row, draw_review
from wakeline.tui.drawing.text import button
from wakeline.tui.input.clipboard import Copy
from wakeline.tui.link.linked_session import LinkedSession
from wakeline.tui.screens.dialog import Dialog
from wakeline.tui.screens.questions import AskText
from wakeline.tui.widgets.base import Invoked
from wakeline.tui.widgets.controls import Choice, Tabs
from wakeline.tui.widgets.cursor_view import CursorView
from wakeline.tui.widgets.row_list import RowList

NextStep = Literal["send", "commit"]

_MOVES = {"left_square_bracket": "↑ file", "right_square_bracket": "↓ file", "p": "↑ hunk", "n": "↓ hunk"}
_OTHER_KEYS = ("x", "X", "o", "b", "v")


class Previewer(Protocol):
    def __call__(self, location: Location, *, with_blame: bool) -> Awaitable[None]: ...


class FileList(RowList, can_focus=False):
    def __init__(self) -> None:
        super().__init__("No file was changed.")
        self.files: list[ChangedFile] = []
        self.seen: set[str] = set()

    def draw_row(self, index: int, width: int) -> Strip:
        file = self.files[index]
        mark = button("✓ ", self.palette.good, "v") if file.key in self.seen else button("· ", self.palette.muted, "v")
        return Strip([mark, *draw_file_row(file, width - 3, self.palette), Segment(" ")])


class ChangesScreen(Dialog[NextStep]):
    """Whatever it closes with, `comments` has those that the user wrote."""

    BUTTONS: ClassVar[Mapping[str, str]] = {"m": "Comment", "s": "Send", "g": "Commit", "u": "Undo", "c": "Copy"}

    def __init__(self, session: LinkedSession, span: str, *, preview: Previewer) -> None:
        """`span` is the argument of /diff."""
        super().__init__("What the agent changed", size="full")
        self.add_class("-form")
        self.comments: list[Comment] = []
        self._session = session
        self._preview = preview
        self._spans = {"Turn": "" if span == "session" else span, "Session": "session"}
        self._tabs = Tabs(list(self._spans), "Session" if span == "session" else "Turn", numbered=True)
        self._list = FileList()
        self._view = CursorView()
        self._changes = Changes([], "", is_past=False)
        self._file: ChangedFile | None = None  # This is the one in view.
        self._is_marked = False  # It is not marked as seen twice, so that the user can take the mark off.
        self._is_busy = False
        self._reverts = 0  # So many of them can be undone.

    def body(self) -> ComposeResult:
        yield Horizontal(self._tabs, *(Choice(key, label) for key, label in _MOVES.items()), id="top")
        yield Container(self._list, self._view, id="split")

    def on_mount(self) -> None:
        self.attempt(self._load())

    async def _load(self) -> None:
        span = self._spans[self._tabs.current]
        changes = await self._session.ask(lambda handle: handle.changes.in_span(span))
        self._list.seen = await self._session.ask(lambda handle: handle.changes.seen())
        self._changes = changes
        self.comments = [moved_along(comment, changes.files) for comment in self.comments]
        paths = [file.path for file in changes.files]
        index = paths.index(self._file.path) if self._file and self._file.path in paths else self._list.cursor
        self._list.files = changes.files
        self._list.set_count(len(paths))
        self._list.move_to(index)
        self._show_file()
        self.show_message(changes.remark)

    def on_row_list_moved(self) -> None:
        self._show_file()

    def _show_file(self, cursor: int = 0) -> None:
        file = self._list.files[self._list.cursor] if self._list.files else None
        if file is not self._file:
            is_same_path = file and self._file and file.path == self._file.path
            self._file = file
            self._is_marked = False
            self._draw(cursor=None if is_same_path else cursor)

    def _draw(self, *, cursor: int | None = None) -> None:
        if not self._file:
            self._view.show(lambda *_: [])
            return
        comments = [comment for comment in self.comments if comment.name == self._file.name]
        painter = partial(draw_review, self._file, comments, can_take_back=not self._changes.is_past)
        self._view.show(painter, cursor=cursor)

    # What the user does

    def on_key(self, event: events.Key) -> None:
        if tab := self._tabs.name_for_key(event.key):
            self._select_tab(tab)
        elif event.key in (*_MOVES, *_OTHER_KEYS):
            self.press_button(event.key)
        else:
            return
        event.stop()

    def on_invoked(self, message: Invoked) -> None:
        message.stop()
        if message.action in self._spans:
            self._select_tab(message.action)
        else:
            self.press_button(message.action)

    def on_row_list_chosen(self, message: RowList.Chosen) -> None:
        if message.action:
            self.press_button(message.action)

    def on_cursor_view_chosen(self) -> None:
        self.press_button("m")

    def on_cursor_view_moved(self) -> None:
        if self._file and self._view.shows_end and not self._is_marked:
            self._mark(self._file, is_seen=True)

    def _select_tab(self, name: str) -> None:
        self._tabs.select(name)
        self.attempt(self._load())

    def press_button(self, key: str) -> None:
        if key == "s" and not self.comments:
            self.show_message("There is no comment to send. Click a line twice, or press m on it.")
        elif key in ("s", "g"):
            self.close("send" if key == "s" else "commit")
        elif key == "u":
            self._act(self._undo)
        elif key == "c":
            self.post_message(Copy("\n\n".join(str(file.as_diff) for file in self._changes.files)))
        elif self._file:
            self._press_for_file(key, self._file)

    def _press_for_file(self, key: str, file: ChangedFile) -> None:
        match key:
            case "left_square_bracket" | "right_square_bracket":
                self._list.move_to(self._list.cursor + (1 if key == "right_square_bracket" else -1))
                self._show_file()
            case "n" | "p":
                self._go_to_hunk(file, 1 if key == "n" else -1)
            case "v":
                self._mark(file, is_seen=file.key not in self._list.seen)
            case "m" if self._view.is_drawn:  # Until then the cursor is on the lines that were there before.
                self.attempt(self._comment(file), "comment")
            case "o" | "b":
                self.attempt(self._open(file, with_blame=key == "b"), "preview")
            case "x" | "X" if self._view.is_drawn:  # What is taken back is what was on the screen.
                self._act(partial(self._take_back, file, self._hunk_at_cursor(file) if key == "x" else 0))

    # Moving about

    def _hunk_at_cursor(self, file: ChangedFile) -> int:
        """Return the number of the hunk that the cursor is in, or for the heading that of the first."""
        reached = [hunk for hunk, start in zip(file.hunks, _starts(file), strict=True) if start <= self._view.cursor]
        hunks = reached[-1:] or file.hunks[:1]
        return hunks[0].number if hunks else 0

    def _go_to_hunk(self, file: ChangedFile, step: int) -> None:
        """Go to the next hunk or the one before, which may be in another file."""
        cursor = self._view.cursor
        starts = [start for start in _starts(file)[::step] if (start - cursor) * step > 0]
        index = self._list.cursor + step
        if starts:
            self._view.move_to(starts[0], to_top=starts[0] > 1)
        elif 0 <= index < len(self._list.files):
            self._list.move_to(index)
            self._show_file(cursor=next(iter(_starts(self._list.files[index])[::step]), 0))

    def _mark(self, file: ChangedFile, *, is_seen: bool) -> None:
        self._is_marked = True
        self._list.seen = self._list.seen | {file.key} if is_seen else self._list.seen - {file.key}
        self._list.refresh()
        self.attempt(self._session.ask(lambda handle: handle.changes.mark(file.key, is_seen=is_seen)), file.key)

    async def _open(self, file: ChangedFile, *, with_blame: bool) -> None:
        line = [1, *numbered(file.lines)][min(self._view.cursor, len(file.lines))]
        await self._preview(Location(file.path, line), with_blame=with_blame)
        await self._load()  # The user may have gone on to edit it.

    # Commenting

    async def _comment(self, file: ChangedFile) -> None:
        """Add a comment on the picked lines, or change the one that is there. Emptying it deletes it."""
        picked = self._view.picked
        rows = range(max(picked.start - 1, 0), picked.stop - 1)  # The view's first line is the heading.
        on_file = (comment for comment in self.comments if comment.name == file.name)
        earlier = next((comment for comment in on_file if rows_of(comment, file)[-1:] == rows[-1:]), None)
        comment = earlier or comment_on(file, rows)
        text = await self.app.push_screen_wait(AskText(f"Comment on {comment.place}", comment.text))
        if text is None:
            return
        self.comments = [other for other in self.comments if other is not earlier]
        if text.strip():
            self.comments.append(replace(comment, text=text.strip()))
        self._draw()
        self.show_message(f"{count(len(self.comments), 'comment')} to send." if self.comments else "")

    # Taking back

    def _act(self, action: Callable[[], Awaitable[str]]) -> None:
        """Change the files and show the result. Keys that come meanwhile were meant for what was there before."""

        async def run() -> None:
            try:
                report = await action()
            finally:
                await self._load()
                self._is_busy = False
            self.show_message(report)

        if not self._is_busy:
            self._is_busy = True
            self.attempt(run(), "change")

    async def _take_back(self, file: ChangedFile, hunk: int) -> str:
        if self._changes.is_past:
            raise UsageError("Later turns have followed this one. Take its changes back under Session.")
        options = [f"--preview {file.key}"]
        if hunk:
            options.append(f"--hunk {hunk}")
        if self._tabs.current == "Turn":
            options.append("--turn")
        outcome = await self._session.send(Submit(f"/revert {' '.join(options)} {shlex.quote(file.path)}"))
        if not outcome.screen:  # Nothing was done.
            raise UsageError(outcome.text)
        self._reverts += 1
        return _shortened(outcome.text)

    async def _undo(self) -> str:
        if not self._reverts:
            raise UsageError("Nothing has been taken back here.")
        outcome = await self._session.send(Submit("/redo --yes --merge *"))
        self._reverts -= 1
        return _shortened(outcome.text)


def _starts(file: ChangedFile) -> list[int]:
    """Return the line of the view at which each hunk begins."""
    return list(accumulate((len(hunk.lines) for hunk in file.hunks), initial=1))[:-1]


def _shortened(report: str) -> str:
    """Keep what a report says was done, and what had to stay. The chat has the rest."""
    headline, *lines = report.split("\n")
    return "\n".join([headline, *(line for line in lines if line.startswith(("Left", "Had to")))])
