"""Editing a pending call's arguments."""

from collections.abc import Mapping
from typing import ClassVar

from textual.app import ComposeResult

from wakeline.config.formats.json_files import parse_json
from wakeline.core.errors import UsageError
from wakeline.core.plans import check_plan, read_plan
from wakeline.core.text import for_terminal, to_json
from wakeline.core.values import Json
from wakeline.tui.screens.dialog import Dialog
from wakeline.tui.widgets.controls import text_editor


class PlanEditor(Dialog[str]):
    BUTTONS: ClassVar[Mapping[str, str]] = {"ctrl+s": "Accept as edited"}

    def __init__(self, markdown: str) -> None:
        super().__init__("The plan in Markdown, with a step on each line of its checklist")
        self.add_class("-form")
        self._editor = text_editor(for_terminal(markdown))

    def body(self) -> ComposeResult:
        yield self._editor

    def press_button(self, key: str) -> None:
        try:
            check_plan(read_plan(self._editor.text))
        except UsageError as error:
            self.show_message(str(error), problem=True)
        else:
            self.close(self._editor.text)


class ArgumentsEditor(Dialog[Json]):
    BUTTONS: ClassVar[Mapping[str, str]] = {"ctrl+s": "Use these"}

    def __init__(self, tool: str, arguments: Json) -> None:
        super().__init__(f"Arguments of {tool}")
        self.add_class("-form")
        self._editor = text_editor(to_json(arguments, indent=2))

    def body(self) -> ComposeResult:
        yield self._editor

    def press_button(self, key: str) -> None:
        try:
            arguments = parse_json(self._editor.text.encode(errors="replace"), "The text")
        except UsageError as error:
            self.show_message(f"That is not JSON. {error}", problem=True)
            return
        if isinstance(arguments, dict):
            self.close(arguments)
        else:
            self.show_message("The arguments must be one JSON object.", problem=True)
