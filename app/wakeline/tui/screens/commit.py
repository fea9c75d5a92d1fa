"""What /commit would commit, and its message."""

from collections.abc import Mapping
from typing import ClassVar

from textual.app import ComposeResult
from textual.strip import Strip
from textual.widgets import TextArea

from wakeline.core.text import count, for_terminal
from wakeline.host.screens import PreviewCommit
from wakeline.tui.drawing.colours import Palette
from wakeline.tui.drawing.review import draw_file_row
from wakeline.tui.drawing.text import draw_text
from wakeline.tui.link.linked_session import LinkedSession
from wakeline.tui.screens.dialog import Dialog
from wakeline.tui.widgets.text_view import TextView


class CommitScreen(Dialog[str]):
    """It closes with the message. The model drafts one, unless the user begins to type first."""

    BUTTONS: ClassVar[Mapping[str, str]] = {"ctrl+s": "Commit"}
    AUTO_FOCUS = "TextArea"

    def __init__(self, session: LinkedSession, preview: PreviewCommit) -> None:
        super().__init__(f"Commit {count(len(preview.files), 'file')} to {preview.branch}")
        self.add_class("-form")
        self._session = session
        self._preview = preview
        self._editor = TextArea(highlight_cursor_line=False, compact=True, placeholder="The commit's message")
        self._editor.cursor_blink = self._editor.match_cursor_bracket = False

    def body(self) -> ComposeResult:
        yield from (TextView(self._paint), self._editor)

    def _paint(self, width: int, palette: Palette) -> list[Strip]:
        strips = []
        for left_out in self._preview.left_out:
            strips += draw_text(f"Left out: {left_out}", width, palette.warning)
        return [*strips, *(draw_file_row(file, width, palette) for file in self._preview.files)]

    def on_mount(self) -> None:
        self.show_message("The model is drafting a message. You can also write your own.")
        self.attempt(self._draft())

    async def _draft(self) -> None:
        message = await self._session.ask(lambda handle: handle.changes.draft_commit_message())
        self.show_message("")
        if not self._editor.text:
            self._editor.insert(for_terminal(message))

    def press_button(self, key: str) -> None:
        if self._editor.text.strip():
            self.close(self._editor.text.strip())
        else:
            self.show_message("A commit needs a message.", problem=True)
