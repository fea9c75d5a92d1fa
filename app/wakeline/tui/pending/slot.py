"""The place above the prompt for whatever waits on the user, and the care that a stray key answers nothing."""

import time
from typing import NamedTuple

from textual import events
from textual.containers import Vertical
from textual.geometry import Size
from textual.timer import Timer

from wakeline.core import events as e
from wakeline.core.answers import Asked, asks_before_edits
from wakeline.core.confirmation import Offer
from wakeline.core.state import State
from wakeline.tui.composer.composer import Composer
from wakeline.tui.pending.approval import ApprovalPanel
from wakeline.tui.pending.offer import OfferPanel
from wakeline.tui.pending.panel import Panel, Preview
from wakeline.tui.pending.plan import PlanPanel
from wakeline.tui.pending.question import QuestionPanel
from wakeline.tui.widgets.controls import plain_text

_HOW_TO_ANSWER = "Press Tab or click to answer."
_NOT_THE_ANSWER = "You began your draft before this question, so Enter queues it as a message."
_TOO_SMALL = "Too small to show what is asked. Enlarge the terminal."
_ROOMY = Size(72, 20)  # On a smaller screen the panel is made compact.
_LARGEST_PREVIEW_SHARE = 0.55
_SMALLEST_PREVIEW_ROWS = 2
_ROWS_FOR_A_WHOLE_PROMPT = 30  # On a shorter screen, an empty prompt gives up its frame to a panel.
_IGNORE_KEYS_S = 0.4  # A panel that appears while the user is typing ignores keys for this long.
_ALONE_S = 0.35  # A key answers only if no other follows it within this time.


class _HeldKey(NamedTuple):
    """A key that will answer when its timer runs out, unless another follows."""

    key: str
    timer: Timer


def _approval_panel(asked: e.ApprovalRequested, state: State) -> ApprovalPanel:
    subagent = state.subagent_with(asked.call_id)
    asker = subagent.name if subagent else ""
    if asked.effect == "plan":
        return PlanPanel(asked, asker, may_allow_edits=asks_before_edits(state.settings))
    return ApprovalPanel(asked, asker)


class PendingSlot(Vertical):
    def __init__(self, composer: Composer) -> None:
        super().__init__()
        self.panel: Panel | None = None
        self._composer = composer
        self._subject: Asked | Offer | None = None  # This is what the panel shows.
        self._keyed_at = float("-inf")
        self._held: _HeldKey | None = None
        self.too_small = plain_text(_TOO_SMALL, "too-small")  # It lies over the top of the screen.
        self.too_small.id = "too-small"
        self.too_small.display = False

    def on_mount(self) -> None:
        self.screen.screen_layout_refresh_signal.subscribe(self, lambda _: self._fit())

    def on_descendant_focus(self) -> None:
        self.call_after_refresh(self._fit)

    def on_descendant_blur(self) -> None:
        self.call_after_refresh(self._fit)

    def _fit(self) -> None:
        """Make the panel compact on a small screen, and say so if it still does not fit."""
        size = self.screen.size
        panel = self.panel
        self.set_class(size.height < _ROOMY.height, "-short")
        self.set_class(size.width < _ROOMY.width, "-narrow")
        is_crowded = size.height < _ROWS_FOR_A_WHOLE_PROMPT and bool(panel and panel.can_focus)
        self._composer.set_class(is_crowded and not self._composer.prompt.text, "-idle")
        for preview in self.query(Preview):
            self._give_room_to(preview)
            preview.update_scroll_hint()
        is_cut = False
        if panel and panel.region.area and panel.is_painted and panel.has_focus_within:
            is_cut = not panel.is_in_view()
        if is_cut:
            # A screen that is too short for everything scrolls, and may have stayed at the prompt.
            self.screen.scroll_to(y=self.virtual_region.y, animate=False, immediate=True)
        self.too_small.display = is_cut

    def _give_room_to(self, preview: Preview) -> None:
        """Let a long preview have the rows of the panes, up to its share of the screen."""
        height = self.screen.size.height
        besides_panes = (child for child in self.screen.displayed_children if child.id not in ("panes", "too-small"))
        spare_rows = height - sum(child.outer_size.height for child in besides_panes) - 1
        rows = max(
            min(preview.size.height + spare_rows, round(height * _LARGEST_PREVIEW_SHARE)), _SMALLEST_PREVIEW_ROWS
        )
        if preview.size.height and rows != preview.most_rows:
            preview.styles.max_height = preview.most_rows = rows

    def take_key(self, event: events.Key | events.Paste) -> bool:
        """Look at an event before it is delivered, and tell whether it was used up as an answer.

        A key answers only if it stands alone: typing "wait" is not pressing w.
        """
        key = event.key if isinstance(event, events.Key) else ""
        if key != "enter":
            self._keyed_at = time.monotonic()
        panel = self.panel
        if not panel or self.screen.focused is not panel or not self.screen.is_active:
            return False
        held_key = self._release()
        if held_key and key == "enter":
            panel.choose(held_key)
            return True
        if not held_key and panel.has_choice(key) and event.time >= panel.ignores_keys_until:
            # The reason may follow at once, unless the panel is so new that this could be the start of a message.
            if key == "r" and event.time >= panel.clickable_at:
                panel.choose(key)
            else:
                self._held = _HeldKey(key, panel.set_timer(_ALONE_S, lambda: self._answer(panel)))
            return True
        if isinstance(event, events.Paste) or event.is_printable:  # The user is writing a message.
            self.screen.set_focus(self._composer.prompt)
            self._composer.prompt.paste(held_key)
            self._composer.activity.set_hint(_HOW_TO_ANSWER)
        return False

    def _release(self) -> str:
        """Stop the held key from answering, and return it, or "" if there is none."""
        held = self._held
        if not held:
            return ""
        self._held = None
        held.timer.stop()
        return held.key

    def _answer(self, panel: Panel) -> None:
        held = self._held
        self._held = None
        if held and panel is self.panel:
            panel.choose(held.key)

    def show_pending(self, state: State) -> None:
        asked = state.pending
        if asked is self._subject or isinstance(self.panel, OfferPanel):
            return
        if isinstance(asked, e.ApprovalRequested):
            self.show(_approval_panel(asked, state), asked)
        elif asked:
            self.show(QuestionPanel(asked), asked)
        else:
            self.show(None, None)

    def show(self, panel: Panel | None, subject: Asked | Offer | None) -> None:
        prompt = self._composer.prompt
        activity = self._composer.activity
        if self.panel:
            if self.panel.has_focus_within:
                self.screen.set_focus(prompt)
            self.panel.remove()
        self.panel = panel
        self._subject = subject
        prompt.is_answering = isinstance(panel, QuestionPanel)
        self._release()
        activity.set_hint("")
        if not panel:
            return
        self.mount(panel)
        if time.monotonic() - self._keyed_at < _IGNORE_KEYS_S:
            panel.ignores_keys_until = time.monotonic() + _IGNORE_KEYS_S
        # In mid-sentence, in a pane or under a screen, the next letter is not an answer.
        if panel.can_focus and not prompt.text and self.screen.focused is prompt and self.screen.is_active:
            panel.focus()
        elif panel.can_focus:
            activity.set_hint(_HOW_TO_ANSWER)
        elif prompt.text:
            activity.set_hint(_NOT_THE_ANSWER)

    def seen_by(self, begun_at: float) -> Asked | None:
        """Return the question or approval that waits, if it was on the screen when a message was begun."""
        if self.panel and self.panel.shown_at <= begun_at and isinstance(self._subject, Asked):
            return self._subject
        return None

    def after_message(self, begun_at: float) -> None:
        """Give the panel the focus. If it came in mid-sentence, the user may not have looked up, and may type on."""
        if self.panel and self.panel.shown_at > begun_at:
            self.panel.ignores_keys_until = time.monotonic() + _IGNORE_KEYS_S
        self._composer.activity.set_hint("")
        self.focus_panel()

    def draft_cleared(self) -> None:
        if isinstance(self.panel, QuestionPanel):
            self._composer.activity.set_hint("")

    def focus_panel(self) -> None:
        if self.panel and self.panel.can_focus:
            self.panel.focus()
            self._composer.activity.set_hint("")
