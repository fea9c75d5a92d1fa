"""The frame that every screen has: a title, a body, and buttons that name their keys."""

from collections.abc import Mapping
from functools import partial
from typing import ClassVar, Literal, TypeVar

from textual import events
from textual.app import ComposeResult
from textual.containers import Horizontal, Vertical
from textual.geometry import Offset
from textual.screen import ModalScreen

from wakeline.core.text import for_terminal
from wakeline.tui.widgets.base import NARROW_COLUMNS
from wakeline.tui.widgets.controls import Choice, key_name, plain_text
from wakeline.tui.widgets.menus import MenuItem
from wakeline.tui.workers import Work, start_worker

T = TypeVar("T")
# The style sheets give each of these its measurements.
DialogSize = Literal["small", "short", "medium", "tall", "full", "link", "sidebar"]


class Dialog(ModalScreen[T | None]):
    """A screen over the panes. Esc, or a click beside it, closes it with None."""

    BUTTONS: ClassVar[Mapping[str, str]] = {}  # Each button's label is under its key.

    def __init__(self, title: str, *, size: DialogSize = "medium") -> None:
        super().__init__(classes=f"-{size}")
        self.HORIZONTAL_BREAKPOINTS = [(0, "-narrow"), (NARROW_COLUMNS, "-wide")]
        self._title = plain_text(title, "title")
        self._message = plain_text("", "message")
        self._message.display = False

    def body(self) -> ComposeResult:
        raise NotImplementedError

    def press_button(self, key: str) -> None:
        """Act on one of the `BUTTONS`, which has been clicked or whose key has been pressed."""

    def compose(self) -> ComposeResult:
        with Vertical(id="frame"):
            yield self._title
            yield from self.body()
            yield self._message
            with Horizontal(classes="choices"):
                for key, label in {**self.BUTTONS, "escape": "Close"}.items():
                    yield Choice(key, label)

    def retitle(self, title: str) -> None:
        self._title.update(for_terminal(title))

    def show_message(self, text: str, *, problem: bool = False) -> None:
        self._message.update(for_terminal(text))
        self._message.set_class(problem, "problem")
        self._message.display = bool(text)

    def attempt(self, work: Work, group: str = "default") -> None:
        """Start work, in place of earlier work of its group. If it is refused, the dialog says why."""
        start_worker(self, work, exclusive_group=group, on_error=lambda why: self.show_message(why, problem=True))

    def close(self, result: T | None = None) -> None:
        if self.is_active:  # A second click may already be on its way.
            self.dismiss(result)

    def _press(self, key: str) -> None:
        if key == "escape":
            self.close()
        else:
            self.press_button(key)

    def on_key(self, event: events.Key) -> None:
        if event.key == "escape" or event.key in self.BUTTONS:
            event.stop()
            event.prevent_default()
            self._press(event.key)

    def on_choice_chosen(self, message: Choice.Chosen) -> None:
        self._press(message.key)

    def menu_at(self, place: Offset) -> list[MenuItem]:
        """Offer the buttons."""
        if not self._is_in_frame(place):
            return []
        buttons = {**self.BUTTONS, "escape": "Close"}
        return [MenuItem(label, partial(self._press, key), key_name(key)) for key, label in buttons.items()]

    def _is_in_frame(self, place: Offset) -> bool:
        return self.query_one("#frame").region.contains_point(place)

    def on_mouse_down(self, event: events.MouseDown) -> None:
        has_typed_text = self.has_class("-form")  # A stray click must not lose that.
        if not self._is_in_frame(event.screen_offset) and not has_typed_text:
            self.close()
