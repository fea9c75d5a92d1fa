"""A short live test of a model, with a row for each check as it ends."""

import asyncio

from rich.segment import Segment
from textual.app import ComposeResult
from textual.strip import Strip

from wakeline.core.model_checks import Check
from wakeline.core.text import for_terminal
from wakeline.host.models.check.results import SHORT_FORM, Result, Verdict
from wakeline.tui.drawing.text import PLAIN
from wakeline.tui.drawing.wrapping import wrap
from wakeline.tui.link.linked_session import LinkedSession
from wakeline.tui.screens.dialog import Dialog
from wakeline.tui.widgets.base import Bar

_NAME_CELLS = 11
_DETAIL_COLUMN = _NAME_CELLS + 2  # The mark and a space come first.


class CheckRows(Bar):
    def __init__(self) -> None:
        super().__init__()
        self.results: dict[Check, Result] = {}
        self.is_finished = False

    def draw(self, width: int) -> list[Strip]:
        palette = self.palette
        marks = {
            Verdict.PASSED: Segment("✓ ", palette.good),
            Verdict.FAILED: Segment("✗ ", palette.bad),
            Verdict.SKIPPED: Segment("· ", palette.muted),
        }
        rows = []
        for check in SHORT_FORM:
            name = Segment(f"{check:<{_NAME_CELLS}}", PLAIN)
            result = self.results.get(check)
            if not result:
                if not self.is_finished:
                    rows.append(Strip([Segment("… ", palette.muted), name, Segment("Asking the model", palette.muted)]))
                break
            style = palette.bad if result.verdict is Verdict.FAILED else palette.muted
            first, *others = wrap(for_terminal(result.detail), width - _DETAIL_COLUMN)
            rows.append(Strip([marks[result.verdict], name, Segment(first, style)]))
            rows += [Strip([Segment(" " * _DETAIL_COLUMN + line, style)]) for line in others]
        return rows


class ModelCheckScreen(Dialog[None]):
    """Closing the screen stops the test."""

    def __init__(self, session: LinkedSession, model: str) -> None:
        super().__init__(f"Test of {model}", size="small")
        self._session = session
        self._model = model
        self._rows = CheckRows()

    def body(self) -> ComposeResult:
        yield self._rows

    def on_mount(self) -> None:
        self.attempt(self._run_checks())

    async def _run_checks(self) -> None:
        loop = asyncio.get_running_loop()

        def on_result(check: Check, result: Result) -> None:
            loop.call_soon_threadsafe(self._add, check, result)  # This is called on the host's thread.

        try:
            remark = await self._session.ask(lambda handle: handle.lookups.check_model(self._model, on_result))
        finally:
            self._rows.is_finished = True
            self._rows.redraw()
        self.show_message(remark)

    def _add(self, check: Check, result: Result) -> None:
        self._rows.results[check] = result
        self._rows.redraw()
