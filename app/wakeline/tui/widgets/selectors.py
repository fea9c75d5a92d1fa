"""Controls for a setting that has only a few values: a row of them to pick from, and a switch."""

from collections.abc import Sequence
from dataclasses import dataclass

from textual import events
from textual.message import Message
from textual.strip import Strip

from wakeline.tui.drawing.text import BOLD, button
from wakeline.tui.widgets.base import Bar, Invoked


class Selector(Bar, can_focus=True):
    """Every value is in view. A click picks one, and so do Left, Right and Space."""

    @dataclass
    class Changed(Message):
        selector: "Selector"

    def __init__(self, values: Sequence[str], value: str) -> None:
        super().__init__()
        self.value = value
        self._values = list(values)

    def draw(self, width: int) -> list[Strip]:
        palette = self.palette
        chosen = palette.selected + BOLD
        other = palette.raised + palette.muted
        return [Strip(button(f" {value} ", chosen if value == self.value else other, value) for value in self._values)]

    def _choose(self, value: str) -> None:
        self.value = value
        self.redraw()
        self.post_message(self.Changed(self))

    def _neighbour(self, step: int) -> str:
        return self._values[(self._values.index(self.value) + step) % len(self._values)]

    def on_invoked(self, message: Invoked) -> None:
        message.stop()
        self._choose(message.action)

    def on_key(self, event: events.Key) -> None:
        if event.key in ("left", "right", "space"):
            event.stop()
            self._choose(self._neighbour(-1 if event.key == "left" else 1))


class Switch(Selector):
    def __init__(self, value: str) -> None:
        super().__init__(("off", "on"), value)

    def draw(self, width: int) -> list[Strip]:
        palette = self.palette
        is_on = self.value == "on"
        style = palette.good + BOLD if is_on else palette.muted
        other = self._neighbour(1)
        slider = button(" ━━● " if is_on else " ○── ", palette.raised + style, other)
        return [Strip([slider, button(f" {self.value}", style, other)])]
