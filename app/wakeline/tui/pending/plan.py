"""The panel that asks whether a plan is accepted."""

from functools import partial

from textual.app import ComposeResult
from textual.containers import Horizontal
from textual.widgets import Static

from wakeline.core import events as e
from wakeline.core.answers import AcceptPlan
from wakeline.core.errors import UsageError
from wakeline.core.plans import check_plan, read_plan
from wakeline.core.text import for_terminal, revealed
from wakeline.tui.drawing.plan import draw_offered_plan
from wakeline.tui.drawing.text import Painter
from wakeline.tui.pending.approval import ApprovalPanel
from wakeline.tui.pending.panel import Answered, Preview
from wakeline.tui.widgets.controls import Choice, plain_text

_OTHER_CHOICES = {"e": "Edit", "v": "$EDITOR", "r": "Send back with a reason", "n": "Send back", "q": "Quit"}


class PlanPanel(ApprovalPanel):
    """A plan that comes back from the user's editor is shown in place of the model's, and still has to be accepted."""

    def __init__(self, asked: e.ApprovalRequested, asker: str, *, may_allow_edits: bool) -> None:
        super().__init__(asked, asker)
        self._may_allow_edits = may_allow_edits
        self._edited: str | None = None

    @property
    def _markdown(self) -> str:
        return for_terminal(self._asked.preview) if self._edited is None else self._edited

    def _painter(self, markdown: str) -> Painter:
        return partial(draw_offered_plan, read_plan(revealed(markdown)))

    def compose(self) -> ComposeResult:
        yield plain_text(f"Accept this plan?  ({self._asker})" if self._asker else "Accept this plan?", "title")
        yield plain_text(revealed(self._asked.reason), "reason")
        yield from self.compose_preview(self._painter(self._asked.preview))
        with Horizontal(classes="choices always"):
            yield Choice("y", "Accept")
            if self._may_allow_edits:
                yield Choice("s", "Accept and allow edits")
            yield Choice("l", "Accept and leave plan mode")
        with Horizontal(classes="choices"):
            for key, label in _OTHER_CHOICES.items():
                yield Choice(key, label)

    def choose(self, key: str) -> None:
        if key in ("y", "s", "l"):
            self._accept(allow_edits=key == "s", leave_plan_mode=key == "l")
        elif key == "v":
            self._edit_outside()
        else:
            super().choose(key)

    def _accept(self, *, allow_edits: bool, leave_plan_mode: bool) -> None:
        if self.may_agree() and not self._problem():
            answer = AcceptPlan(
                self._asked.call_id, allow_edits=allow_edits, leave_plan_mode=leave_plan_mode, edited=self._edited
            )
            self.post_message(Answered(answer))

    def _problem(self) -> str:
        """Say why the plan cannot be accepted as the user has edited it. Return "" if it can."""
        try:
            if self._edited is not None:
                check_plan(read_plan(self._edited))
        except UsageError as error:
            return f"{error} Edit it again."
        return ""

    def _remark(self, text: str) -> None:
        self.query_one(".reason", Static).update(for_terminal(text))

    def _edit_outside(self) -> None:
        from wakeline.tui.composer.external_editor import edit

        try:
            text = edit(self.app, self._markdown)
        except UsageError as error:
            self._remark(str(error))
            return
        if text != self._markdown:
            self._edited = text
            self._remark(self._problem() or "This is the plan as you edited it.")
            self.query_one(Preview).show(self._painter(text))

    def _open_editor(self) -> None:
        from wakeline.tui.screens.arguments import PlanEditor

        self.app.push_screen(PlanEditor(self._markdown), self._accept_as_edited)

    def _accept_as_edited(self, text: str | None) -> None:
        if text is not None:
            self.post_message(Answered(AcceptPlan(self._asked.call_id, edited=text)))
