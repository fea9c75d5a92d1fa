"""Keeping the second half of a double click from whatever the first half uncovered."""

from textual import events
from textual.errors import NoWidget
from textual.screen import Screen

_DOUBLE_CLICK_S = 0.4


class ClickGuard:
    def __init__(self) -> None:
        self._last: events.MouseDown | None = None
        self._target: object = None
        self._dropping = False

    def drops(self, event: events.MouseDown | events.MouseUp, screen: Screen[object]) -> bool:
        if isinstance(event, events.MouseDown):
            try:
                target = screen.get_widget_at(event.x, event.y)[0]
            except NoWidget:
                target = None
            last = self._last
            again = last and last.screen_offset == event.screen_offset and event.time - last.time < _DOUBLE_CLICK_S
            self._dropping = bool(again and target is not self._target)
            self._last, self._target = event, target
        return self._dropping
