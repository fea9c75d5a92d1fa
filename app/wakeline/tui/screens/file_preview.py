"""A file, and what the agent changed in it."""

from collections.abc import Mapping
from typing import ClassVar

from textual import events
from textual.app import ComposeResult
from textual.strip import Strip

from wakeline.host.display.file_changes import FileChange
from wakeline.tui.drawing.code import draw_code
from wakeline.tui.drawing.colours import Palette
from wakeline.tui.drawing.file_changes import draw_diffs
from wakeline.tui.drawing.text import lines
from wakeline.tui.input.clipboard import Copy
from wakeline.tui.screens.dialog import Dialog
from wakeline.tui.widgets.base import Invoked
from wakeline.tui.widgets.controls import Tabs
from wakeline.tui.widgets.text_view import TextView


class FilePreview(Dialog[bool]):
    """Closes with True to attach the file."""

    BUTTONS: ClassVar[Mapping[str, str]] = {"a": "Attach", "c": "Copy"}

    def __init__(self, path: str, text: str, remark: str, diffs: list[FileChange]) -> None:
        super().__init__(path, size="full")
        self._path, self._text, self._remark, self._diffs = path, text, remark, diffs
        self._tabs = Tabs(["Changes", "File"], "Changes" if diffs else "File", numbered=True)
        self._tabs.display = bool(diffs)
        self._view = TextView(self._paint)

    def body(self) -> ComposeResult:
        yield from (self._tabs, self._view)

    def _paint(self, width: int, palette: Palette) -> list[Strip]:
        if self._tabs.current == "File":
            code = draw_code(self._text.removesuffix("\n"), self._path, width, palette, numbered=True)
            return lines(self._remark, width, palette.warning) * bool(self._remark) + code * bool(self._text)
        return draw_diffs(self._diffs, width, palette)

    def on_invoked(self, message: Invoked) -> None:
        message.stop()
        self._tabs.select(message.action)
        self._view.show(self._paint)

    def on_key(self, event: events.Key) -> None:
        if self._diffs and event.key in ("1", "2", "tab"):
            event.stop()
            self.on_invoked(Invoked({"1": "Changes", "2": "File"}.get(event.key, self._tabs.beside(1))))

    def pressed(self, key: str) -> None:
        if key == "a":
            self.close(True)
        else:
            self.post_message(Copy(self._text if self._tabs.current == "File" else "\n".join(map(str, self._diffs))))
