"""The plan pane: the steps, and what a review found."""

from wakeline.core.events import ReviewFinished
from wakeline.core.state import State
from wakeline.core.values import Step
from wakeline.tui.drawing.plan import draw_plan
from wakeline.tui.panes.pane import Pane
from wakeline.tui.widgets.text_view import TextView


class PlanPane(Pane):
    key = "plan"

    def __init__(self) -> None:
        self._view = TextView(lambda width, palette: draw_plan((), None, width, palette))
        super().__init__(self._view)
        self._shown: tuple[tuple[Step, ...], ReviewFinished | None] = (), None

    def show(self, state: State) -> None:
        steps, review = state.steps, state.review
        if (steps, review) != self._shown:
            self._shown = steps, review
            self._view.show(lambda width, palette: draw_plan(steps, review, width, palette), from_top=False)
            self.set_remark(f"{sum(step.status == 'done' for step in steps)} of {len(steps)} done" * bool(steps))
