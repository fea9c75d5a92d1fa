"""How much a turn, or a day, may spend."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from weakref import WeakKeyDictionary

from wakeline.config.schema.budgets import Budgets
from wakeline.core.errors import WakelineError
from wakeline.core.state import Spent
from wakeline.core.values import Usage

LONGEST_TURN_S = 3 * 3600
TURN_CAP = "budgets.turnCostUsd"
DAILY_CAP = "budgets.dailyCostUsd"
RESUMING_RENEWS = "Resuming gives a fresh allowance."

SOFT_NUDGE = (
    "This turn has used much of its token budget. Pace yourself: finish the essential work, then give your answer "
    "and say what is left."
)


class BudgetSpentError(Exception):
    """A budget stops the turn, which ends with `limit`."""


class CostCapError(BudgetSpentError):
    """The cost cap stops the turn, so a fresh count of input tokens would not help."""


class CommandOverBudgetError(WakelineError):
    """A budget stops a command such as /compact, which has no turn to end."""

    exit_code = 4


@dataclass(frozen=True, slots=True, kw_only=True)
class CostCap:
    """A limit in dollars, and what has been spent against it."""

    setting: str
    limit_usd: float
    spent_usd: float
    renewal: str  # A sentence on how there comes to be a fresh allowance.

    @classmethod
    def of_turn(cls, limit_usd: float, spent_usd: float) -> "CostCap":
        return cls(setting=TURN_CAP, limit_usd=limit_usd, spent_usd=spent_usd, renewal=RESUMING_RENEWS)

    @classmethod
    def of_day(cls, limit_usd: float, spent_usd: float) -> "CostCap":
        renewal = "It begins again at midnight. To go on now, raise it in /settings or config.json."
        return cls(setting=DAILY_CAP, limit_usd=limit_usd, spent_usd=spent_usd, renewal=renewal)

    @property
    def left_usd(self) -> float:
        return max(self.limit_usd - self.spent_usd, 0)

    def __str__(self) -> str:
        return f"{self.setting} is {self.limit_usd:g}"


class SpendingTracker:
    """What this process knows of a session's spending, beyond the ledger's account of the turn."""

    def __init__(self) -> None:
        self._reservations: list[Usage] = []
        self._released = asyncio.Event()
        # A command such as /compact belongs to no turn, so its task has an allowance of its own.
        self.spent_between_turns: WeakKeyDictionary[asyncio.Task[object], Usage] = WeakKeyDictionary()
        # These are limits in tokens, for each model whose server has refused a higher one.
        self.longest_replies: dict[str, int] = {}
        self.is_renewing = False  # The summary that begins a fresh count of input tokens is not held to the old one.
        self.is_under_daily_cap = True  # The check of a model belongs to no session, and is not.

    @property
    def reserved(self) -> Usage | None:
        """Return the most that the requests under way can spend, or None if there are none."""
        return sum(self._reservations, Usage()) if self._reservations else None

    @contextmanager
    def reserve(self, most: Usage) -> Iterator[None]:
        """Reserve the most that a request can spend, for as long as it is under way."""
        self._reservations.append(most)
        try:
            yield
        finally:
            self._reservations.remove(most)
            self._released.set()
            self._released = asyncio.Event()

    async def wait_for_a_release(self) -> None:
        await self._released.wait()


def reason_to_stop(budgets: Budgets, spent: Spent) -> str | None:
    """Return why the turn must stop, or None if it may go on. A budget of 0 is no limit."""
    usage = spent.usage
    if 0 < budgets.hard_input_tokens <= usage.input_tokens:
        return (
            f"The turn stopped at {usage.input_tokens:,} input tokens, "
            f"as budgets.turnHardInputTokens is {budgets.hard_input_tokens:,}."
        )
    if 0 < budgets.cost_usd <= usage.cost_usd:
        return f"The turn stopped at ${usage.cost_usd:.4f}, as {TURN_CAP} is {budgets.cost_usd:g}."
    if spent.seconds >= LONGEST_TURN_S:
        return "The turn stopped after 3 hours of work, the most that one message gets."
    return None


def needs_nudge(budgets: Budgets, spent: Spent) -> bool:
    return not spent.nudged and 0 < budgets.soft_input_tokens < spent.usage.input_tokens


def may_continue(budgets: Budgets, spent: Spent) -> bool:
    """Tell whether a fresh count of input tokens is allowed, and is all that the turn lacks."""
    fresh = replace(spent, usage=replace(spent.usage, input_tokens=0))
    return spent.continues < budgets.max_auto_continues and not reason_to_stop(budgets, fresh)
