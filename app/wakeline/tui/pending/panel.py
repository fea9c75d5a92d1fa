"""What all panels share, above all that no key or click agrees to something that cannot be seen."""

import time
from dataclasses import dataclass

from textual import events
from textual.app import ComposeResult
from textual.containers import Vertical
from textual.message import Message

from wakeline.core.answers import Answer
from wakeline.core.text import count
from wakeline.tui.drawing.text import Painter
from wakeline.tui.widgets.base import rows_for_key
from wakeline.tui.widgets.controls import Choice, plain_text
from wakeline.tui.widgets.text_view import TextView

WHAT_IS_ASKED = ".title, .reason, Preview, .more"
_FEWEST_COLUMNS = 20
_FEWEST_ROWS = 2  # At least this much of a long preview has to be in view.
_UNSEEN_S = 0.6  # A click this soon was meant for what was there before.


@dataclass
class Answered(Message):
    answer: Answer


class Preview(TextView, can_focus=False):
    """The whole diff or command, however long. Its `scroll_hint` says how much is out of view."""

    def __init__(self, painter: Painter) -> None:
        super().__init__(painter)
        self.scroll_hint = plain_text("", "more")
        self.most_rows = 0  # The limit on its height, once that has been worked out.
        self._hint_text = ""

    def after_paint(self) -> None:
        self.query_ancestor(Panel).remove_class("-unpainted")
        self.update_scroll_hint()

    def watch_scroll_y(self, old_value: float, new_value: float) -> None:
        super().watch_scroll_y(old_value, new_value)
        self.update_scroll_hint()

    def update_scroll_hint(self) -> None:
        above = self.scroll_offset.y
        below = self.virtual_size.height - self.size.height - above
        text = ""
        if below > 0:
            text = f"↓ {count(below, 'more line')} below. PageDown scrolls."
        elif above > 0:
            text = f"↑ {count(above, 'more line')} above."
        if text != self._hint_text:
            self._hint_text = text
            self.scroll_hint.update(text, layout=False)


class Panel(Vertical, can_focus=True):
    def __init__(self) -> None:
        super().__init__()
        self.shown_at = time.monotonic()
        # Keys that were meant for the prompt, or for the panel before, must not answer this one.
        self.ignores_keys_until = self.shown_at
        self.clickable_at = self.shown_at + _UNSEEN_S

    def has_choice(self, key: str) -> bool:
        return any(choice.key == key for choice in self.query(Choice))

    def compose_preview(self, painter: Painter) -> ComposeResult:
        self.add_class("-unpainted")  # The question is not put before its subject is on the screen.
        preview = Preview(painter)
        yield from (preview, preview.scroll_hint)

    @property
    def is_painted(self) -> bool:
        return not self.has_class("-unpainted")

    def is_in_view(self, parts: str = WHAT_IS_ASKED) -> bool:
        """Tell whether the screen has room for these parts of the panel."""
        screen = self.screen.size.region
        if screen.width < _FEWEST_COLUMNS:
            return False
        for preview in self.query(Preview):
            if preview.size.height < min(preview.virtual_size.height, _FEWEST_ROWS):
                return False
        return all(part.region.area and screen.contains_region(part.region) for part in self.query(parts))

    def may_agree(self, parts: str = WHAT_IS_ASKED) -> bool:
        """Tell whether the user can see these parts, and so may agree to what they say."""
        return self.is_painted and self.is_in_view(parts)

    def on_key(self, event: events.Key) -> None:
        if not self.has_focus:
            return
        for preview in self.query(Preview):
            if rows := rows_for_key(event.key, preview):
                preview.scroll_relative(y=rows, animate=False)
                event.stop()

    def on_choice_chosen(self, event: Choice.Chosen) -> None:
        if time.monotonic() >= self.clickable_at:
            self.choose(event.key)

    def choose(self, key: str) -> None:
        raise NotImplementedError
