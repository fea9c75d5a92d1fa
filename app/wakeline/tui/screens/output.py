"""All of an output that was too long for the chat."""

from collections.abc import Mapping
from typing import ClassVar

from textual.app import ComposeResult

from wakeline.tui.drawing.text import draw_text
from wakeline.tui.input.clipboard import Copy
from wakeline.tui.screens.dialog import Dialog
from wakeline.tui.widgets.text_view import TextView


class OutputScreen(Dialog[None]):
    BUTTONS: ClassVar[Mapping[str, str]] = {"c": "Copy"}

    def __init__(self, title: str, text: str) -> None:
        super().__init__(title, size="full")
        self._text = text

    def body(self) -> ComposeResult:
        yield TextView(lambda width, _: draw_text(self._text, width, is_code=True))

    def press_button(self, key: str) -> None:
        self.post_message(Copy(self._text))
