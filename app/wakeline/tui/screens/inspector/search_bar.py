"""The inspector's search: a field, a count of the matches, and buttons to go through them."""

from dataclasses import dataclass

from textual import events
from textual.containers import Horizontal
from textual.message import Message
from textual.widgets import Input

from wakeline.tui.widgets.controls import Choice, plain_text, text_field


@dataclass
class Found(Message):
    """A page has been searched, or has gone to another match."""

    current: int
    total: int


class SearchBar(Horizontal):
    @dataclass
    class Stepped(Message):
        step: int

    @dataclass
    class Left(Message):
        """The user has finished typing, and the keys are for the page again."""

    def __init__(self, phrase: str) -> None:
        self.field = text_field("/ searches this page", phrase)
        self._tally = plain_text("", "tally")
        outline_button = Choice("o", "Outline")
        outline_button.id = "outline-button"
        super().__init__(self.field, self._tally, Choice("↑", "Earlier"), Choice("↓", "Later"), outline_button)

    def show_tally(self, found: Found) -> None:
        tally = "no match" if self.field.value.strip() else ""
        if found.total:
            tally = f"{found.current + 1:,} of {found.total:,}"
        self._tally.update(tally, layout=False)

    def on_input_submitted(self, _: Input.Submitted) -> None:
        self.post_message(self.Stepped(1))

    def on_choice_chosen(self, message: Choice.Chosen) -> None:
        if message.key != "o":
            message.stop()
            self.post_message(self.Stepped(-1 if message.key == "↑" else 1))

    def on_key(self, event: events.Key) -> None:
        if event.key in ("up", "down"):
            event.stop()
            self.post_message(self.Stepped(-1 if event.key == "up" else 1))
        elif event.key == "escape":
            event.stop()
            self.post_message(self.Left())
