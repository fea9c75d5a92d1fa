"""The screen that shows what all sessions have spent."""

from collections.abc import Mapping
from functools import partial
from typing import ClassVar

from rich.cells import cell_len
from rich.segment import Segment
from textual import events
from textual.app import ComposeResult
from textual.strip import Strip

from wakeline.host.display.usage import GROUPINGS, TITLES, USUAL_DAYS, Grouping, UsageReport, UsageRow, shown_name
from wakeline.tui.drawing.colours import Palette
from wakeline.tui.drawing.text import BLANK, BOLD, PLAIN, draw_text, explained, fit
from wakeline.tui.link.linked_session import LinkedSession
from wakeline.tui.screens.dialog import Dialog
from wakeline.tui.widgets.base import Invoked
from wakeline.tui.widgets.controls import Tabs
from wakeline.tui.widgets.text_view import TextView

_GROUPING_OF_TAB: dict[str, Grouping] = {f"By {grouping}": grouping for grouping in GROUPINGS}
_DAYS_OF_KEY = {"t": 1, "w": 7, "m": USUAL_DAYS, "a": None}
_TIPS = (
    "Requests to a model, with those of sub-agents, reviews, summaries and replays",
    "Tokens sent, the cached ones included. A ~ marks a sum with estimates in it",
    "The share of them that came from the provider's cache",
    "Tokens in the replies, their reasoning included",
    "What was billed, by the prices known at the time",
)
_LEAST_BAR_COLUMNS = 6
_MOST_BAR_COLUMNS = 24


class UsageScreen(Dialog[None]):
    BUTTONS: ClassVar[Mapping[str, str]] = {"t": "Today", "w": "7 days", "m": f"{USUAL_DAYS} days", "a": "All"}

    def __init__(self, session: LinkedSession, days: int | None) -> None:
        super().__init__("Usage", size="tall")
        self._session = session
        self._days = days
        self._report: UsageReport | None = None
        self._tabs = Tabs(list(_GROUPING_OF_TAB), "By day", numbered=True)
        self._view = TextView(lambda width, palette: draw_text("Adding up…", width, palette.muted))

    def body(self) -> ComposeResult:
        yield from (self._tabs, self._view)

    def on_mount(self) -> None:
        self.attempt(self._load(self._days))

    async def _load(self, days: int | None) -> None:
        self._report = await self._session.ask(lambda handle: handle.lookups.usage(days))
        self.retitle(f"Usage of all sessions · {self._report.period}")
        self.show_message(self._report.about_today)
        self._turn_to(self._tabs.current)

    def _turn_to(self, tab: str) -> None:
        self._tabs.select(tab)
        if self._report:
            self._view.show(partial(_paint_table, self._report, _GROUPING_OF_TAB[tab]))

    def press_button(self, key: str) -> None:
        self.attempt(self._load(_DAYS_OF_KEY[key]))

    def on_invoked(self, message: Invoked) -> None:
        message.stop()
        self._turn_to(message.action)

    def on_key(self, event: events.Key) -> None:
        if tab := self._tabs.name_for_key(event.key):
            event.stop()
            self._turn_to(tab)


def _paint_table(report: UsageReport, grouping: Grouping, width: int, palette: Palette) -> list[Strip]:
    rows = report.rows[grouping]
    if not rows:
        return draw_text("No model call is recorded in these days.", width, palette.muted)
    columns = zip(TITLES, *(row.figures for row in (*rows, report.total)), strict=True)
    widths = [max(map(len, column)) + 2 for column in columns]
    room = max(width - sum(widths), 8)
    name_width = min(max(cell_len(shown_name(row)) for row in (*rows, report.total)) + 1, room)
    bar_width = min(room - name_width, _MOST_BAR_COLUMNS)
    largest = max(_weight(row, report) for row in rows)

    def draw_row(row: UsageRow) -> Strip:
        style = BOLD if row is report.total else PLAIN
        name = Strip([Segment(_end_of(shown_name(row), name_width - 1), style)]).adjust_cell_length(name_width, PLAIN)
        has_bar = row is not report.total and largest and bar_width >= _LEAST_BAR_COLUMNS
        bar = "━" * round((bar_width - 1) * _weight(row, report) / largest) if has_bar else ""
        figures = (Segment(figure.rjust(columns), style) for figure, columns in zip(row.figures, widths, strict=True))
        return Strip(
            [*name, Segment(f" {bar}".ljust(room - name_width)[: room - name_width], palette.accent), *figures]
        )

    titles = (
        explained(title.rjust(columns), palette.muted, tip)
        for title, columns, tip in zip(TITLES, widths, _TIPS, strict=True)
    )
    heading = Strip([Segment(grouping.capitalize().ljust(room), palette.muted), *titles])
    return [heading, *map(draw_row, rows), BLANK, draw_row(report.total)]


def _end_of(name: str, width: int) -> str:
    """Shorten a path or a model's name at its start, which tells the least."""
    return fit(name[::-1], width)[::-1]


def _weight(row: UsageRow, report: UsageReport) -> float:
    """Return what a row's bar stands for: its cost or, where nothing has cost anything, its tokens."""
    return row.usage.cost_usd if report.total.usage.cost_usd else row.usage.input_tokens
