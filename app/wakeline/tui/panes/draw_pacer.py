"""When to draw a view that keeps changing, so that most of the time is left to the keyboard."""

import time
from collections.abc import Callable

from textual.timer import Timer
from textual.widget import Widget

_FRAME_S = 1 / 20
_LONGEST_PAUSE_S = 0.5
_WHILE_TYPING_S = 0.3
_LONGEST_WAIT_FOR_KEYS_S = 1  # A key that is held down must not stop the drawing.


class DrawPacer:
    """The view says when each drawing begins and ends, whether or not this asked for it."""

    def __init__(self, view: Widget, draw: Callable[[], None]) -> None:
        self._view = view
        self._draw = draw
        self._timer: Timer | None = None
        self._keyed_at = self._drawn_at = float("-inf")
        self._pause_s = _FRAME_S

    def draw_soon(self) -> None:
        if self._timer:
            return
        delay_s = self._pause_s
        if time.monotonic() - self._keyed_at < _WHILE_TYPING_S:
            delay_s = max(delay_s, _WHILE_TYPING_S)
        self._timer = self._view.set_timer(delay_s, self._draw)

    def give_way_to_key(self) -> None:
        """Put off drawing until `catch_up`, since just after a key has shown, the next is furthest off."""
        self._keyed_at = time.monotonic()
        if self._timer and self._keyed_at - self._drawn_at < _LONGEST_WAIT_FOR_KEYS_S:
            self._timer.stop()
            self._timer = self._view.set_timer(_WHILE_TYPING_S, self._draw)

    def catch_up(self) -> None:
        if self._timer and time.monotonic() - self._drawn_at > 2 * self._pause_s:
            self._draw()

    def drawing_began(self) -> None:
        if self._timer:
            self._timer.stop()
        self._timer = None
        self._drawn_at = time.monotonic()

    def drawing_ended(self) -> None:
        """Draw less often what is slow to draw."""
        drawing_s = time.monotonic() - self._drawn_at
        self._pause_s = min(max(_FRAME_S, 3 * drawing_s), _LONGEST_PAUSE_S)
