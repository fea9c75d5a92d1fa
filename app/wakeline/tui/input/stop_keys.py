"""What Esc and Ctrl+C do, which depends on what is going on and on whether they were pressed just before."""

import time

from textual import events
from textual.app import App
from textual.widgets import Input, TextArea

from wakeline.core.state import State
from wakeline.tui.composer.composer import Composer
from wakeline.tui.link.host_link import HostLink
from wakeline.tui.pending.offer import OfferPanel
from wakeline.tui.pending.slot import PendingSlot

_SECOND_PRESS_S = 2.0
_DOUBLE_ESCAPE_S = 0.7
_NEVER = float("-inf")


class StopKeys:
    def __init__(self, app: App[None], *, link: HostLink, composer: Composer, slot: PendingSlot) -> None:
        self._app = app
        self._link = link
        self._composer = composer
        self._slot = slot
        self._backed_out_at = self._escaped_at = _NEVER

    def interrupt(self, state: State) -> None:
        """Do the first that applies: decline an offer, stop a `!command` beside the turn, or stop the work.

        Pressed twice while nothing is going on, open the rewind screen.
        """
        if isinstance(self._slot.panel, OfferPanel):
            self._slot.panel.choose("n")
            return
        now = time.monotonic()
        is_idle = not self._composer.activity.can_be_stopped and state.status != "waiting"
        if is_idle and state.turns and now - self._escaped_at < _DOUBLE_ESCAPE_S:
            self._escaped_at = _NEVER
            self._link.submit("/rewind 1")
            return
        self._escaped_at = now if is_idle else _NEVER  # An Esc that stops something is not the first of two.
        self.stop(state)

    def stop(self, state: State) -> None:
        """Stop a `!command` beside the turn or, if there is none, the work."""
        if state.side_calls:
            self._link.stop_side_commands()
        else:
            self._link.interrupt()
            self._composer.take_back()

    def back_out(self, state: State) -> None:
        """Do the first that applies: copy, close a dialog, clear a field, quit on a second press, or interrupt."""
        app = self._app
        has_dialog = len(app.screen_stack) > 1
        is_second_press = time.monotonic() - self._backed_out_at < _SECOND_PRESS_S
        if text := self._selected_text():
            app.copy_to_clipboard(text)
            app.screen.clear_selection()
        elif has_dialog:
            app.screen.post_message(events.Key("escape", None))
        elif isinstance(app.focused, Input) and app.focused.value:
            app.focused.clear()
        elif self._composer.prompt.text:
            self._composer.prompt.clear()
        elif is_second_press:
            app.exit()
        else:
            self._backed_out_at = time.monotonic()
            if self._composer.activity.working or state.side_calls:
                self.interrupt(state)
            self._composer.activity.flash("Press Ctrl+C again to quit.", _SECOND_PRESS_S)

    def _selected_text(self) -> str:
        if text := self._app.screen.get_selected_text():
            return text
        focused = self._app.focused
        return focused.selected_text if isinstance(focused, Input | TextArea) else ""
