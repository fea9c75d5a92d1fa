"""Keeping the second half of a double click from whatever the first half uncovered."""

from textual import events
from textual.errors import NoWidget
from textual.screen import Screen
from textual.widget import Widget

DOUBLE_CLICK_S = 0.4
_LEFT_BUTTON = 1


class ClickGuard:
    def __init__(self) -> None:
        self._last_press: events.MouseDown | None = None
        self._last_target: Widget | None = None
        self._is_dropping = False

    def should_drop(self, event: events.MouseDown | events.MouseUp, screen: Screen[object]) -> bool:
        """Tell whether the event is not the left button's, or is of a second click that lands on another widget."""
        if event.button > _LEFT_BUTTON:  # Textual would make a click of any button.
            return True
        if isinstance(event, events.MouseDown):
            try:
                target, _ = screen.get_widget_at(event.x, event.y)
            except NoWidget:
                target = None
            self._is_dropping = self._is_second_click(event) and target is not self._last_target
            self._last_press = event
            self._last_target = target
        return self._is_dropping

    def _is_second_click(self, press: events.MouseDown) -> bool:
        last = self._last_press
        if not last or last.screen_offset != press.screen_offset:
            return False
        return press.time - last.time < DOUBLE_CLICK_S
