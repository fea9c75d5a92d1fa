"""Editing a pending call's arguments."""

import json
from collections.abc import Mapping
from typing import ClassVar

from textual.app import ComposeResult
from textual.widgets import TextArea

from wakeline.core.text import to_json
from wakeline.core.values import Json
from wakeline.tui.screens.dialog import Dialog


class ArgumentsEditor(Dialog[Json]):
    BUTTONS: ClassVar[Mapping[str, str]] = {"ctrl+s": "Use these"}

    def __init__(self, tool: str, arguments: Json) -> None:
        super().__init__(f"Arguments of {tool}")
        self.add_class("-form")
        self._editor = TextArea(to_json(arguments, indent=2), highlight_cursor_line=False, compact=True)
        self._editor.cursor_blink = self._editor.match_cursor_bracket = False

    def body(self) -> ComposeResult:
        yield self._editor

    def pressed(self, key: str) -> None:
        try:
            arguments = json.loads(self._editor.text)
        except (ValueError, RecursionError) as error:
            self.say(f"That is not JSON: {error}", problem=True)
            return
        if isinstance(arguments, dict):
            self.close(arguments)
        else:
            self.say("The arguments must be one JSON object.", problem=True)
