"""Tokens and cost across sessions, added up by day, project and model."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from typing import Literal, NamedTuple

from wakeline.config.environment import with_tilde
from wakeline.core.costs import cost_text
from wakeline.core.text import count, revealed
from wakeline.core.values import Json, Usage
from wakeline.host.display.reports import usage_result
from wakeline.ledger.spending import Charge
from wakeline.ledger.store import Store

Grouping = Literal["day", "project", "model"]
GROUPINGS: tuple[Grouping, ...] = ("day", "project", "model")
USUAL_DAYS = 30
_DELETED = "(deleted sessions)"
_MOST_DAYS = 36_500


class UsageRow(NamedTuple):
    name: str
    calls: int
    usage: Usage

    @property
    def figures(self) -> list[str]:
        """Return the texts that go under `TITLES`."""
        usage = self.usage
        about = "~" if usage.estimated else ""
        return [
            f"{self.calls:,}",
            f"{about}{usage.input_tokens:,}",
            f"{usage.cached_tokens / max(usage.input_tokens, 1):.0%}",
            f"{about}{usage.output_tokens:,}",
            cost_text(usage).removeprefix("cost ") or "$0",
        ]


TITLES = ("Calls", "Tokens in", "Cached", "Tokens out", "Cost")


@dataclass(frozen=True, slots=True, kw_only=True)
class UsageReport:
    days: int | None  # It covers this many, today among them. With None it covers all.
    rows: dict[Grouping, list[UsageRow]]  # Days come newest first, and the others costliest first.
    total: UsageRow
    today: UsageRow  # This is of every workspace, as the cap is.
    daily_cap_usd: float

    @property
    def period(self) -> str:
        if self.days is None:
            return "All days"
        return "Today" if self.days == 1 else f"The last {count(self.days, 'day')}"

    @property
    def about_today(self) -> str:
        spent = cost_text(self.today.usage) or "$0"
        if self.daily_cap_usd:
            return f"Today: {spent}, of the ${self.daily_cap_usd:g} that budgets.dailyCostUsd allows."
        return f"Today: {spent}. budgets.dailyCostUsd can cap it."


def usage_report(store: Store, *, days: int | None, daily_cap_usd: float, workspace: str = "") -> UsageReport:
    """Add up what the store's sessions have spent, or those of one workspace. This reads the disk."""
    today = date.today()
    first_day = today - timedelta(days=min(days, _MOST_DAYS) - 1) if days else None
    everywhere = store.spending.since(first_day) if store.spending else []
    charges = [charge for charge in everywhere if workspace in ("", charge.workspace)]
    return UsageReport(
        days=days,
        rows={
            "day": sorted(_grouped(charges, lambda charge: charge.day), reverse=True),
            "project": _costliest_first(_grouped(charges, lambda charge: charge.workspace or _DELETED)),
            "model": _costliest_first(_grouped(charges, lambda charge: charge.model)),
        },
        total=_row("In all", charges),
        today=_row("Today", [charge for charge in everywhere if charge.day == today.isoformat()]),
        daily_cap_usd=daily_cap_usd,
    )


def _grouped(charges: Sequence[Charge], name_of: Callable[[Charge], str]) -> list[UsageRow]:
    groups: dict[str, list[Charge]] = {}
    for charge in charges:
        groups.setdefault(name_of(charge), []).append(charge)
    return [_row(name, group) for name, group in groups.items()]


def _row(name: str, charges: Sequence[Charge]) -> UsageRow:
    return UsageRow(name, len(charges), sum((charge.usage for charge in charges), Usage()))


def _costliest_first(rows: list[UsageRow]) -> list[UsageRow]:
    return sorted(rows, key=lambda row: (-row.usage.cost_usd, -row.usage.input_tokens, row.name))


def shown_name(row: UsageRow) -> str:
    return revealed(with_tilde(row.name), inline=True)


def usage_text(report: UsageReport, groupings: Sequence[Grouping] = GROUPINGS) -> str:
    if not report.total.calls:
        return f"{report.period}: no model call is recorded."
    table: list[list[str]] = []
    for grouping in groupings:
        table += [
            [grouping.capitalize(), *TITLES],
            *([shown_name(row), *row.figures] for row in report.rows[grouping]),
            [],
        ]
    table.append([report.period, *report.total.figures])
    widths = [max(map(len, column)) for column in zip(*filter(None, table), strict=True)]
    return "\n".join([*(_aligned(cells, widths) for cells in table), report.about_today])


def _aligned(cells: list[str], widths: list[int]) -> str:
    if not cells:
        return ""
    figures = (cell.rjust(width) for cell, width in zip(cells[1:], widths[1:], strict=True))
    return "  ".join([cells[0].ljust(widths[0]), *figures])


def usage_as_data(report: UsageReport, groupings: Sequence[Grouping] = GROUPINGS) -> Json:
    def figures(row: UsageRow) -> Json:
        return {"calls": row.calls, **usage_result(row.usage), "cached_tokens": row.usage.cached_tokens}

    lists = {
        f"by_{grouping}": [{grouping: row.name, **figures(row)} for row in report.rows[grouping]]
        for grouping in groupings
    }
    return {
        "days": report.days,
        "total": figures(report.total),
        "today": figures(report.today),
        "daily_cap_usd": report.daily_cap_usd or None,
        **lists,
    }
