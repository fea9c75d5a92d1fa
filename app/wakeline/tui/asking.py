"""The place above the prompt for whatever waits on the user, and the care that a stray key answers nothing."""

import time

from textual import events
from textual.containers import Vertical

from wakeline.core import events as e
from wakeline.core.state import State
from wakeline.tui.composer import Composer
from wakeline.tui.panels import ApprovalPanel, OfferPanel, Panel, QuestionPanel

_HOW_TO_ANSWER = "Press Tab or click to answer."
_DEAF_S = 0.4


class Slot(Vertical):
    def __init__(self, composer: Composer) -> None:
        super().__init__()
        self.panel: Panel | None = None
        self._composer = composer
        self._asked: object = None  # what the panel shows
        self._keyed_at = float("-inf")

    def overhear(self, event: events.Event) -> None:
        """Before an event is passed on, or the rest of a word typed quickly would be taken for answers."""
        if isinstance(event, events.Key) and event.key != "enter":
            self._keyed_at = time.monotonic()
        if self.panel and self.panel.has_focus and self.screen.is_active and self.panel.is_typing(event):
            self.screen.set_focus(self._composer.prompt)
            self._composer.activity.rest(_HOW_TO_ANSWER)

    def show_pending(self, state: State) -> None:
        asked = state.pending
        if asked is not self._asked and not isinstance(self.panel, OfferPanel):
            if isinstance(asked, e.ApprovalRequested):
                self.show(ApprovalPanel(asked), asked)
            else:
                self.show(QuestionPanel(asked) if asked else None, asked)

    def show(self, panel: Panel | None, asked: object) -> None:
        prompt, activity = self._composer.prompt, self._composer.activity
        if self.panel:
            if self.panel.has_focus_within:
                self.screen.set_focus(prompt)
            self.panel.remove()
        self.panel, self._asked = panel, asked
        activity.rest("")
        if not panel:
            return
        self.mount(panel)
        if time.monotonic() - self._keyed_at < _DEAF_S:
            panel.deaf_until = time.monotonic() + _DEAF_S
        # In mid-sentence, in a pane or under a screen, the next letter is not an answer.
        if panel.can_focus and not prompt.text and self.screen.focused is prompt and self.screen.is_active:
            panel.focus()
        elif panel.can_focus:
            activity.rest(_HOW_TO_ANSWER)

    def focus_panel(self) -> bool:
        if self.panel and self.panel.can_focus:
            self.panel.focus()
        return bool(self.panel and self.panel.can_focus)
