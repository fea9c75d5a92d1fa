"""Editing the opening of the system prompt."""

from collections.abc import Mapping
from typing import ClassVar

from textual.app import ComposeResult

from wakeline.core.errors import UsageError
from wakeline.core.text import for_terminal
from wakeline.host.screens import EditSystemPrompt
from wakeline.tui.composer.external_editor import edit
from wakeline.tui.screens.dialog import Dialog
from wakeline.tui.widgets.controls import text_editor

_WHAT_FOLLOWS = "The folder, your instructions and the skills are added after this. It applies to this session."


class SystemPromptEditor(Dialog[str]):
    """The screen closes with the argument for /system, or with None if nothing has changed."""

    BUTTONS: ClassVar[Mapping[str, str]] = {"ctrl+s": "Use it", "ctrl+g": "$EDITOR", "ctrl+r": "wakeline's own"}

    def __init__(self, prompt: EditSystemPrompt) -> None:
        super().__init__("System prompt")
        self.add_class("-form")
        self._prompt = prompt
        self._editor = text_editor(for_terminal(prompt.opening))

    def body(self) -> ComposeResult:
        yield self._editor

    def on_mount(self) -> None:
        self.show_message(_WHAT_FOLLOWS)

    def press_button(self, key: str) -> None:
        if key == "ctrl+s":
            self._use(self._editor.text.strip())
        elif key == "ctrl+r":
            self._replace_text(self._prompt.default)
        else:
            try:
                self._replace_text(edit(self.app, self._editor.text, file_name="system-prompt.md"))
            except UsageError as error:
                self.show_message(str(error), problem=True)

    def _replace_text(self, text: str) -> None:
        """Replace all of the text, as an edit that can be undone."""
        self._editor.replace(for_terminal(text), (0, 0), self._editor.document.end)

    def _use(self, text: str) -> None:
        if text == self._prompt.opening.strip():
            self.close()
        elif text in ("", self._prompt.default.strip()):
            self.close("clear")
        else:
            self.close(text)
