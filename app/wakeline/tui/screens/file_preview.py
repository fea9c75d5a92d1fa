"""A file, and what the agent changed in it."""

from collections.abc import Mapping
from typing import ClassVar

from textual import events
from textual.app import ComposeResult
from textual.strip import Strip

from wakeline.core.file_changes import FileDiff
from wakeline.tui.drawing.code import draw_code
from wakeline.tui.drawing.colours import Palette
from wakeline.tui.drawing.file_changes import draw_diffs
from wakeline.tui.drawing.text import draw_text
from wakeline.tui.input.clipboard import Copy
from wakeline.tui.screens.dialog import Dialog
from wakeline.tui.widgets.base import Invoked
from wakeline.tui.widgets.controls import Tabs
from wakeline.tui.widgets.text_view import TextView


class FilePreview(Dialog[bool]):
    """The screen closes with True to attach the file."""

    BUTTONS: ClassVar[Mapping[str, str]] = {"a": "Attach", "c": "Copy"}

    def __init__(self, path: str, text: str, remark: str, diffs: list[FileDiff]) -> None:
        super().__init__(path, size="full")
        self._path = path
        self._text = text
        self._remark = remark
        self._diffs = diffs
        self._tabs = Tabs(["Changes", "File"], "Changes" if diffs else "File", numbered=True)
        self._tabs.display = bool(diffs)
        self._view = TextView(self._paint)

    def body(self) -> ComposeResult:
        yield from (self._tabs, self._view)

    def _paint(self, width: int, palette: Palette) -> list[Strip]:
        if self._tabs.current == "Changes":
            return draw_diffs(self._diffs, width, palette)
        strips = []
        if self._remark:
            strips += draw_text(self._remark, width, palette.warning)
        if self._text:
            code = self._text.removesuffix("\n")
            strips += draw_code(code, language=self._path, width=width, palette=palette, numbered=True)
        return strips

    def _select_tab(self, name: str) -> None:
        self._tabs.select(name)
        self._view.show(self._paint)

    def on_invoked(self, message: Invoked) -> None:
        message.stop()
        self._select_tab(message.action)

    def on_key(self, event: events.Key) -> None:
        tab = self._tabs.name_for_key(event.key)
        if tab and self._diffs:
            event.stop()
            self._select_tab(tab)

    def press_button(self, key: str) -> None:
        if key == "a":
            self.close(True)
        elif self._tabs.current == "File":
            self.post_message(Copy(self._text))
        else:
            self.post_message(Copy("\n".join(map(str, self._diffs))))
