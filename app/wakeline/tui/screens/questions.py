"""Small questions that other screens ask."""

from collections.abc import Mapping
from typing import ClassVar

from textual.app import ComposeResult

from wakeline.tui.screens.dialog import Dialog
from wakeline.tui.widgets.controls import plain_text, text_field


class AskText(Dialog[str]):
    BUTTONS: ClassVar[Mapping[str, str]] = {"enter": "OK"}

    def __init__(self, title: str, value: str) -> None:
        super().__init__(title, size="small")
        self._field = text_field("", value)

    def body(self) -> ComposeResult:
        yield self._field

    def press_button(self, key: str) -> None:
        self.close(self._field.value)


class ConfirmDeletion(Dialog[bool]):
    BUTTONS: ClassVar[Mapping[str, str]] = {"y": "Delete"}

    def __init__(self, name: str) -> None:
        super().__init__(f"Delete “{name}”?", size="small")

    def body(self) -> ComposeResult:
        yield plain_text("Its conversation, checkpoints and prompts go for good. Your files are not touched.")

    def press_button(self, key: str) -> None:
        self.close(True)
