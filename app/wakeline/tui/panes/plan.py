"""The plan pane: the steps, what a review found, and the design."""

from functools import partial

from wakeline.core.events import ReviewFinished
from wakeline.core.findings import NumberedFinding
from wakeline.core.plans import Plan
from wakeline.core.state import State
from wakeline.tui.drawing.plan import count_done, draw_plan
from wakeline.tui.panes.pane import Pane
from wakeline.tui.widgets.text_view import TextView


class PlanPane(Pane):
    key = "plan"

    def __init__(self) -> None:
        self._shown: tuple[Plan, ReviewFinished | None, tuple[NumberedFinding, ...]] = (Plan(), None, ())
        self._view = TextView(partial(draw_plan, *self._shown))
        super().__init__(self._view)

    @property
    def is_empty(self) -> bool:
        return self._shown == (Plan(), None, ())

    def show(self, state: State) -> None:
        plan = state.shown_plan
        shown = (plan, state.review, state.findings.latest)
        if shown == self._shown:
            return
        self._shown = shown
        self._view.show(partial(draw_plan, *shown), from_top=False)
        self.set_remark(f"{count_done(plan.steps)} of {len(plan.steps)} done" if plan.steps else "")
