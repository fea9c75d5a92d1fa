"""The ledger pane's list, in which a row is a step or an event."""

from datetime import datetime
from functools import partial

from rich.segment import Segment
from rich.style import Style
from textual.geometry import Region
from textual.strip import Strip

from wakeline.core import events as e
from wakeline.core.costs import cost_text
from wakeline.core.text import count, one_line, short_count
from wakeline.host.display.event_summaries import kind_of, summarise_event, thread_name, went_wrong
from wakeline.host.display.steps import Step
from wakeline.tui.drawing.text import BOLD, PLAIN, explained, fit, spread
from wakeline.tui.input.clipboard import Copy
from wakeline.tui.widgets.menus import MenuItem
from wakeline.tui.widgets.row_list import RowList

Row = Step | e.Record

INSPECT = "inspect"  # A row that is chosen with this action goes to the inspector, even if it could be opened.
_KIND_COLUMNS = 9
_COLUMNS_FOR_TIMES = 60  # A narrower pane has the time only in its tips.
_LONGEST_TIP = 300


class LedgerList(RowList):
    def __init__(self) -> None:
        super().__init__("No event matches.")
        self.rows: list[Row] = []
        self.opened: set[Step] = set()
        self.last_seq = 0
        self.following = True
        self.sought = False  # The cursor marks an event that the user asked for.

    @property
    def shows_cursor(self) -> bool:
        return self.has_focus or self.sought

    def draw_row(self, index: int, width: int) -> Strip:
        row = self.rows[index]
        return self._draw_step(row, width) if isinstance(row, Step) else self._draw_event(row, width)

    def _draw_step(self, step: Step, width: int) -> Strip:
        palette = self.palette
        first = step.records[0]
        styles = {"message": palette.secondary + BOLD, "ending": palette.muted, "other": palette.muted}
        style = palette.bad if step.went_wrong else styles.get(step.kind, PLAIN)
        arrow = "▾ " if step in self.opened else "▸ "
        lead = (arrow if len(step.records) > 1 else "  ") + _time_if_room(first, width)
        cost = _draw_cost(step, palette.muted + BOLD if step.kind == "ending" else palette.muted)
        title = _in_thread(step.title, step.thread)
        tip = f"{one_line(title, _LONGEST_TIP)}\n#{first.seq} at {_time_of(first)}, {count(len(step.records), 'event')}"
        text = explained(fit(title, max(width - len(lead) - cost.cell_length, 2)), style, tip)
        return spread([Segment(lead, palette.muted), text], [cost], width)

    def _draw_event(self, record: e.Record, width: int) -> Strip:
        palette = self.palette
        group, kind = kind_of(record.event)
        colours = {"chat": palette.secondary, "model": palette.accent, "tools": palette.good, "gate": palette.warning}
        style = palette.bad if went_wrong(record.event) else colours.get(group, palette.muted)
        lead = f"  {_time_if_room(record, width)}{record.seq:>{len(str(self.last_seq))}} "
        summary = _in_thread(summarise_event(record.event), record.thread)
        tip = f"{one_line(summary, _LONGEST_TIP)}\nAt {_time_of(record)}. Click to inspect it."
        text = explained(fit(summary, max(width - len(lead) - _KIND_COLUMNS, 2)), PLAIN, tip)
        return Strip([Segment(lead, palette.muted), Segment(kind.ljust(_KIND_COLUMNS), style), text])

    def menu_for(self, index: int) -> list[MenuItem]:
        row = self.rows[index]
        text = row.title if isinstance(row, Step) else summarise_event(row.event)
        menu = [
            MenuItem("Inspect", partial(self.post_message, self.Chosen(index, INSPECT))),
            MenuItem("Copy the text", partial(self.post_message, Copy(text))),
        ]
        if isinstance(row, Step) and len(row.records) > 1:
            label = "Fold" if row in self.opened else "Show its events"
            menu.insert(0, MenuItem(label, partial(self.post_message, self.Chosen(index))))
        return menu

    def show(self, rows: list[Row]) -> None:
        self.rows = rows
        self.set_count(len(rows))
        if self.following:
            if self.cursor != self.count - 1:  # The cursor is about to leave the event that was asked for.
                self.sought = False
            self.cursor = max(self.count - 1, 0)
            self.scroll_target_y = self.scroll_y = max(self.count - self.size.height, 0)

    def reveal_rows(self, first: int, how_many: int) -> None:
        rows = Region(0, first, 1, min(how_many, self.size.height))
        self.call_after_refresh(self.scroll_to_region, rows, animate=False, immediate=True, x_axis=False)

    def on_resize(self) -> None:
        self.show(self.rows)

    def move_to(self, index: int) -> None:
        super().move_to(index)
        self.following = self.cursor >= self.count - 1

    def watch_scroll_y(self, old_value: float, new_value: float) -> None:
        super().watch_scroll_y(old_value, new_value)
        on_an_event = self.shows_cursor and new_value <= self.cursor < self.count - 1
        self.following = new_value >= self.max_scroll_y and not on_an_event

    def on_mouse_scroll_down(self) -> None:
        if self.scroll_y >= self.max_scroll_y:
            self.following = True


def _draw_cost(step: Step, style: Style) -> Segment:
    """Draw what a step cost or, if that is nothing or not known, its tokens."""
    usage = step.usage
    if not (usage.input_tokens or usage.cost_usd):
        return Segment("", PLAIN)
    whose = "The whole turn" if step.kind == "ending" else "This step"
    tokens = f"{usage.input_tokens:,} tokens in ({usage.cached_tokens:,} cached), {usage.output_tokens:,} out"
    tip = f"{whose}: {tokens}, {cost_text(usage, exact=True) or 'free'}"
    if not usage.cost_usd:
        return explained(f" {short_count(usage.input_tokens + usage.output_tokens)} tok", style, tip)
    return explained(f" {cost_text(usage).replace('at least ', '≥')}", style, tip)


def _in_thread(text: str, thread: str) -> str:
    return f"[{thread_name(thread)}] {text}" if thread else text


def _time_of(record: e.Record) -> str:
    return datetime.fromisoformat(record.time).astimezone().strftime("%H:%M:%S")


def _time_if_room(record: e.Record, width: int) -> str:
    return f"{_time_of(record)} " if width >= _COLUMNS_FOR_TIMES else ""
