"""The frame that every screen has: a title, a body, and buttons that name their keys."""

from collections.abc import Mapping
from typing import ClassVar, TypeVar

from textual import events
from textual.app import ComposeResult
from textual.containers import Horizontal, Vertical
from textual.screen import ModalScreen

from wakeline.core.text import for_terminal
from wakeline.tui.widgets.controls import Choice, plain
from wakeline.tui.workers import Work, start

T = TypeVar("T")


class Dialog(ModalScreen[T | None]):
    """Esc, or a click beside it, closes it with None."""

    BUTTONS: ClassVar[Mapping[str, str]] = {}

    def __init__(self, title: str, *, size: str = "medium") -> None:
        """`size` is one of those in app.tcss."""
        super().__init__(classes=f"-{size}")
        self._title, self._message = plain(title, "title"), plain("", "message")
        self._message.display = False

    def body(self) -> ComposeResult:
        raise NotImplementedError

    def pressed(self, key: str) -> None:
        """One of BUTTONS."""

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

    def say(self, text: str, *, problem: bool = False) -> None:
        self._message.update(for_terminal(text))
        self._message.set_class(problem, "problem")
        self._message.display = bool(text)

    def attempt(self, work: Work, group: str = "default") -> None:
        """It replaces earlier work of its group. If it is refused, the dialog says why."""
        start(self, work, instead_of=group, refused=lambda why: self.say(why, problem=True))

    def close(self, result: T | None = None) -> None:
        if self.is_active:  # a second click may already be on its way
            self.dismiss(result)

    def _press(self, key: str) -> None:
        if key == "escape":
            self.close()
        else:
            self.pressed(key)

    def on_key(self, event: events.Key) -> None:
        if event.key == "escape" or event.key in self.BUTTONS:
            event.stop()
            event.prevent_default()
            self._press(event.key)

    def on_choice_chosen(self, message: Choice.Chosen) -> None:
        self._press(message.key)

    def on_mouse_down(self, event: events.MouseDown) -> None:
        if event.widget is self and not self.has_class("-form"):  # a stray click must not lose what was typed
            self.close()
