"""The plan pane: the steps, and what a review found."""

from functools import partial

from wakeline.core.events import ReviewFinished
from wakeline.core.state import State
from wakeline.core.values import Step
from wakeline.tui.drawing.plan import count_done, draw_plan
from wakeline.tui.panes.pane import Pane
from wakeline.tui.widgets.text_view import TextView


class PlanPane(Pane):
    key = "plan"

    def __init__(self) -> None:
        self._steps: tuple[Step, ...] = ()
        self._review: ReviewFinished | None = None
        self._view = TextView(partial(draw_plan, self._steps, self._review))
        super().__init__(self._view)

    def show(self, state: State) -> None:
        steps = state.steps
        review = state.review
        if (steps, review) == (self._steps, self._review):
            return
        self._steps = steps
        self._review = review
        self._view.show(partial(draw_plan, steps, review), from_top=False)
        self.set_remark(f"{count_done(steps)} of {len(steps)} done" if steps else "")
