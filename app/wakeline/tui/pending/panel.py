"""What appears above the prompt when something waits for the user."""

import time
from dataclasses import dataclass

from textual import events
from textual.app import ComposeResult
from textual.containers import Vertical
from textual.message import Message

from wakeline.core.answers import Answer
from wakeline.core.text import count
from wakeline.tui.drawing.text import Painter
from wakeline.tui.widgets.controls import Choice, plain
from wakeline.tui.widgets.text_view import TextView

WHAT_IS_ASKED = ".title, .reason, Preview, .more"
_FEWEST_COLUMNS = 20
_FEWEST_ROWS = 2  # of a long preview
_UNSEEN_S = 0.6  # a click this soon was meant for what was there before


@dataclass
class Answered(Message):
    answer: Answer


class Preview(TextView, can_focus=False):
    """The diff or the command, whole, however long. Its `sign` says how much is scrolled out of view."""

    def __init__(self, painter: Painter) -> None:
        super().__init__(painter)
        self.sign = plain("", "more")
        self._signed = ""

    def painted(self) -> None:
        self.query_ancestor(Panel).remove_class("-unpainted")
        self.update_sign()

    def watch_scroll_y(self, old_value: float, new_value: float) -> None:
        super().watch_scroll_y(old_value, new_value)
        self.update_sign()

    def update_sign(self) -> None:
        above = self.scroll_offset.y
        below = self.virtual_size.height - self.size.height - above
        words = ""
        if below > 0:
            words = f"↓ {count(below, 'more line')} below. PageDown scrolls."
        elif above > 0:
            words = f"↑ {count(above, 'more line')} above."
        if words != self._signed:
            self._signed = words
            self.sign.update(words, layout=False)


class Panel(Vertical, can_focus=True):
    def __init__(self) -> None:
        super().__init__()
        self.shown_at = time.monotonic()
        self.deaf_until = self.shown_at  # keys meant for the prompt, or for the panel before, must not answer this one
        self.clickable_at = self.shown_at + _UNSEEN_S

    def has_choice(self, key: str) -> bool:
        return any(choice.key == key for choice in self.query(Choice))

    def previewing(self, painter: Painter) -> ComposeResult:
        self.add_class("-unpainted")  # The question is not put before its subject is on the screen.
        preview = Preview(painter)
        yield from (preview, preview.sign)

    def is_in_view(self, parts: str = WHAT_IS_ASKED) -> bool:
        """Tell whether the screen has room for these parts of the panel."""
        screen = self.screen.size.region
        if any(preview.size.height < min(preview.virtual_size.height, _FEWEST_ROWS) for preview in self.query(Preview)):
            return False
        return screen.width >= _FEWEST_COLUMNS and all(
            part.region.area and screen.contains_region(part.region) for part in self.query(parts)
        )

    def may_agree(self, parts: str = WHAT_IS_ASKED) -> bool:
        """No key or click agrees to what cannot be seen."""
        return not self.has_class("-unpainted") and self.is_in_view(parts)

    def on_key(self, event: events.Key) -> None:
        if self.has_focus and event.key in ("up", "down", "pageup", "pagedown") and (previews := self.query(Preview)):
            page = max(previews.first().size.height - 1, 1)
            rows = {"up": -1, "down": 1, "pageup": -page, "pagedown": page}[event.key]
            previews.first().scroll_relative(y=rows, animate=False)
            event.stop()

    def on_choice_chosen(self, event: Choice.Chosen) -> None:
        if time.monotonic() >= self.clickable_at:
            self.choose(event.key)

    def choose(self, key: str) -> None:
        raise NotImplementedError
