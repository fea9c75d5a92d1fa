"""Choosing one thing from a list that narrows as you type."""

from collections.abc import Mapping, Sequence
from typing import ClassVar

from textual import events
from textual.app import ComposeResult
from textual.widgets import Input

from wakeline.core.fuzzy import best_matches
from wakeline.tui.screens.dialog import Dialog
from wakeline.tui.widgets.controls import field
from wakeline.tui.widgets.options import Option, Options
from wakeline.tui.widgets.row_list import RowList


class Picker(Dialog[str]):
    BUTTONS: ClassVar[Mapping[str, str]] = {"enter": "Choose"}
    PREVIEWS = False  # if so, a first click only highlights

    def __init__(
        self, title: str, options: Sequence[Option] | None, *, hint: str = "Search", size: str = "medium"
    ) -> None:
        """With `options` None they come later, by `offer`."""
        super().__init__(title, size=size)
        self.field = field(hint)
        self.list = Options("Looking…" if options is None else "Nothing matches.", click_chooses=not self.PREVIEWS)
        self._options = list(options or ())
        self._query: str | None = None

    def body(self) -> ComposeResult:
        yield from (self.field, self.list)

    def on_mount(self) -> None:
        self._narrow()

    def offer(self, options: Sequence[Option], empty: str = "Nothing matches.") -> None:
        self._options, self.list.empty = list(options), empty
        self._narrow()

    def as_typed(self, text: str) -> Option | None:
        """What the text stands for by itself, in a picker that takes more than it lists."""
        return None

    def _narrow(self) -> None:
        self._query = query = self.field.value.strip()
        found = best_matches(query, self._options, lambda option: option.label)
        named = set(found)
        found += [option for option in self._options if option not in named and query.lower() in option.detail.lower()]
        if query and all(option.value != query for option in found) and (typed := self.as_typed(query)):
            close = sum(query.lower() in option.label.lower() for option in found)
            found.insert(close, typed)  # ahead of those that only have its letters
        self.list.show(found, 0 if query else next((at for at, option in enumerate(found) if option.current), 0))

    def on_input_changed(self, message: Input.Changed) -> None:
        if message.value.strip() != self._query:
            self._narrow()

    def on_key(self, event: events.Key) -> None:
        if event.key not in ("home", "end") and self.list.steer(event.key):
            event.stop()

    def on_row_list_chosen(self, _: RowList.Chosen) -> None:
        self.pressed("enter")

    def pressed(self, key: str) -> None:
        if self.field.value.strip() != self._query:  # Enter has overtaken the last letters
            self._narrow()
        if option := self.list.highlighted:
            self.close(option.value)
