"""How much one turn may spend."""

from dataclasses import replace

from wakeline.config.config import Budgets
from wakeline.core.state import Spent

LONGEST_TURN_S = 3 * 3600

SOFT_NUDGE = (
    "This turn has used much of its token budget. Pace yourself: finish the essential work, then give your answer "
    "and say what is left."
)


class BudgetSpentError(Exception):
    pass


def exceeded(budgets: Budgets, spent: Spent) -> str | None:
    """Why the turn must stop, if it must."""
    if 0 < budgets.hard_input_tokens <= spent.usage.input_tokens:
        used, limit = f"{spent.usage.input_tokens:,} input tokens", f"{budgets.hard_input_tokens:,}"
        return f"The turn stopped at {used}, as budgets.turnHardInputTokens is {limit}."
    if 0 < budgets.cost_usd <= spent.usage.cost_usd:
        return f"The turn stopped at ${spent.usage.cost_usd:.4f}, as budgets.turnCostUsd is {budgets.cost_usd:g}."
    if spent.seconds >= LONGEST_TURN_S:
        return "The turn stopped after 3 hours of work, the most that one message gets."
    return None


def needs_nudge(budgets: Budgets, spent: Spent) -> bool:
    return not spent.nudged and 0 < budgets.soft_input_tokens < spent.usage.input_tokens


def may_continue(budgets: Budgets, spent: Spent) -> bool:
    """Whether a fresh count of input tokens is allowed, and is all that the turn lacks."""
    fresh = replace(spent, usage=replace(spent.usage, input_tokens=0))
    return spent.continues < budgets.max_auto_continues and not exceeded(budgets, fresh)
