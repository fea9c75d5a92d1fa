"""The place above the prompt for whatever waits on the user, and the care that a stray key answers nothing."""

import time

from textual import events
from textual.containers import Vertical
from textual.geometry import Size
from textual.timer import Timer

from wakeline.core import events as e
from wakeline.core.answers import Asked
from wakeline.core.commands import Seen
from wakeline.core.state import State
from wakeline.tui.composer.composer import Composer
from wakeline.tui.pending.approval import ApprovalPanel
from wakeline.tui.pending.offer import OfferPanel
from wakeline.tui.pending.panel import Panel, Preview
from wakeline.tui.pending.question import QuestionPanel
from wakeline.tui.widgets.controls import plain

_HOW_TO_ANSWER = "Press Tab or click to answer."
_NOT_THE_ANSWER = "You began your draft before this question, so Enter queues it as a message."
_TOO_SMALL = "Too small to show what is asked. Enlarge the terminal."
_ROOMY = Size(72, 20)
_DEAF_S = 0.4
_ALONE_S = 0.35


class PendingSlot(Vertical):
    def __init__(self, composer: Composer) -> None:
        super().__init__()
        self.panel: Panel | None = None
        self._composer = composer
        self._asked: object = None  # what the panel shows
        self._keyed_at = float("-inf")
        self._held: tuple[str, Timer] | None = None  # a key that answers unless another follows
        self.too_small = plain(_TOO_SMALL, "too-small")  # It lies over the top of the screen.
        self.too_small.display = False

    def on_mount(self) -> None:
        self.screen.screen_layout_refresh_signal.subscribe(self, lambda _: self._fit())

    def on_descendant_focus(self) -> None:
        self.call_after_refresh(self._fit)

    def on_descendant_blur(self) -> None:
        self.call_after_refresh(self._fit)

    def _fit(self) -> None:
        """Make the panel compact on a small screen, and say so if it still does not fit."""
        size, panel = self.screen.size, self.panel
        self.set_class(size.height < _ROOMY.height, "-short")
        self.set_class(size.width < _ROOMY.width, "-narrow")
        for preview in self.query(Preview):
            preview.update_sign()
        is_drawn = panel and panel.region.area and not panel.has_class("-unpainted")
        is_cut = bool(panel and is_drawn and panel.has_focus_within and not panel.is_in_view())
        if is_cut:
            # A screen that is too short for everything scrolls, and may have stayed at the prompt.
            self.screen.scroll_to(y=self.virtual_region.y, animate=False, immediate=True)
        self.too_small.display = is_cut

    def takes(self, event: events.Key | events.Paste) -> bool:
        """Asked before an event is passed on. A letter answers only if it stands alone: "wait" is not w."""
        now, prompt, panel = time.monotonic(), self._composer.prompt, self.panel
        key = event.key if isinstance(event, events.Key) else ""
        is_text = not isinstance(event, events.Key) or event.is_printable
        self._keyed_at = self._keyed_at if key == "enter" else now
        if not panel or self.screen.focused is not panel or not self.screen.is_active:
            return False
        held = self._release()
        if held and key == "enter":
            panel.choose(held)
        elif not held and panel.has_choice(key) and event.time >= panel.deaf_until:
            # The reason may follow at once, unless the panel is so new that this could be the start of a message.
            if key == "r" and event.time >= panel.clickable_at:
                panel.choose(key)
            else:
                self._held = key, panel.set_timer(_ALONE_S, lambda: self._answer(panel))
        elif is_text:
            self.screen.set_focus(prompt)
            prompt.paste(held)
            self._composer.activity.rest(_HOW_TO_ANSWER)
            return False
        else:
            return False
        return True

    def _release(self) -> str:
        held, self._held = self._held, None
        if held:
            held[1].stop()
        return held[0] if held else ""

    def _answer(self, panel: Panel) -> None:
        held, self._held = self._held, None
        if held and panel is self.panel:
            panel.choose(held[0])

    def show_pending(self, state: State) -> None:
        asked = state.pending
        if asked is not self._asked and not isinstance(self.panel, OfferPanel):
            if isinstance(asked, e.ApprovalRequested):
                asker = state.subagent_with(asked.call_id)
                self.show(ApprovalPanel(asked, asker.name if asker else ""), asked)
            else:
                self.show(QuestionPanel(asked) if asked else None, asked)

    def show(self, panel: Panel | None, asked: object) -> None:
        prompt, activity = self._composer.prompt, self._composer.activity
        if self.panel:
            if self.panel.has_focus_within:
                self.screen.set_focus(prompt)
            self.panel.remove()
        self.panel, self._asked = panel, asked
        prompt.is_answering = isinstance(panel, QuestionPanel)
        self._release()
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
        elif prompt.text:
            activity.rest(_NOT_THE_ANSWER)

    def seen_by(self, begun_at: float) -> Seen:
        """Return the question or approval that waits, if it was on the screen when a message was begun."""
        was_shown = self.panel is not None and self.panel.shown_at <= begun_at
        return Seen(self._asked if was_shown and isinstance(self._asked, Asked) else None)

    def after_message(self, begun_at: float) -> None:
        """The panel gets the keys. If it came in mid-sentence, the user may not have looked up, and may type on."""
        if self.panel and self.panel.shown_at > begun_at:
            self.panel.deaf_until = time.monotonic() + _DEAF_S
        self._composer.activity.rest("")
        self.focus_panel()

    def draft_cleared(self) -> None:
        if isinstance(self.panel, QuestionPanel):
            self._composer.activity.rest("")

    def focus_panel(self) -> bool:
        if self.panel and self.panel.can_focus:
            self.panel.focus()
            self._composer.activity.rest("")
        return bool(self.panel and self.panel.can_focus)
