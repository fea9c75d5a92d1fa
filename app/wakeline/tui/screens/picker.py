"""Choosing one thing from a list that narrows as you type."""

from collections.abc import Mapping, Sequence
from typing import ClassVar

from textual import events
from textual.app import ComposeResult
from textual.widgets import Input

from wakeline.core.fuzzy import best_matches
from wakeline.tui.screens.dialog import Dialog, DialogSize
from wakeline.tui.widgets.controls import text_field
from wakeline.tui.widgets.options import Option, Options, index_of_current
from wakeline.tui.widgets.row_list import RowList


class Picker(Dialog[str]):
    BUTTONS: ClassVar[Mapping[str, str]] = {"enter": "Choose"}
    PREVIEWS = False  # In a picker that previews its options, a first click only highlights.

    def __init__(
        self, title: str, options: Sequence[Option] | None, *, hint: str = "Search", size: DialogSize = "medium"
    ) -> None:
        """If `options` is None, they are given later, to `offer`."""
        super().__init__(title, size=size)
        self.field = text_field(hint)
        self.list = Options("Looking…" if options is None else "Nothing matches.", click_chooses=not self.PREVIEWS)
        self._options = list(options or ())
        self._query: str | None = None

    def body(self) -> ComposeResult:
        yield from (self.field, self.list)

    def on_mount(self) -> None:
        self._narrow()

    def offer(self, options: Sequence[Option], empty: str = "Nothing matches.") -> None:
        self._options = list(options)
        self.list.empty = empty
        self._narrow()

    def option_for_text(self, text: str) -> Option | None:
        """Return what the typed text stands for by itself, in a picker that takes more than it lists."""
        return None

    def _narrow(self) -> None:
        self._query = query = self.field.value.strip()
        if not query:
            self.list.show(list(self._options), index_of_current(self._options))
            return
        # One option may be in two groups. Its last place is its own.
        choices = list({option.value: option for option in self._options if not option.is_heading}.values())
        matches = best_matches(query, choices, lambda option: option.label)
        matched_by_label = set(matches)
        for option in choices:
            if option not in matched_by_label and query.lower() in option.detail.lower():
                matches.append(option)
        is_listed = any(option.value == query for option in matches)
        if not is_listed and (typed := self.option_for_text(query)):
            # It goes after the options that contain the text, and before those that only have its characters.
            containing = sum(query.lower() in option.label.lower() for option in matches)
            matches.insert(containing, typed)
        self.list.show(matches)

    def on_input_changed(self, message: Input.Changed) -> None:
        if message.value.strip() != self._query:
            self._narrow()

    def on_key(self, event: events.Key) -> None:
        if event.key not in ("home", "end") and self.list.move_by_key(event.key):
            event.stop()

    def on_row_list_chosen(self, _: RowList.Chosen) -> None:
        self.press_button("enter")

    def press_button(self, key: str) -> None:
        if self.field.value.strip() != self._query:  # Enter has overtaken the last characters.
            self._narrow()
        if option := self.list.highlighted:
            self.close(option.value)
