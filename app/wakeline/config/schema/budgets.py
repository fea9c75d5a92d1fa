"""The limits under "budgets" in config.json, as the engine and policy use them."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Budgets:
    """Limits on the work for one message, and on a day's cost. Each is off at 0."""

    soft_input_tokens: int = 1_500_000
    hard_input_tokens: int = 3_000_000
    max_auto_continues: int = 2
    compact_at_input_tokens: int = 110_000
    native_task_tokens: int = 0
    cost_usd: float = 0.0
    daily_cost_usd: float = 0.0


# For each field under "budgets" in config.json, this gives the attribute of `Budgets`.
BUDGET_FIELDS = {
    "turnSoftInputTokens": "soft_input_tokens",
    "turnHardInputTokens": "hard_input_tokens",
    "maxAutoContinues": "max_auto_continues",
    "compactAtInputTokens": "compact_at_input_tokens",
    "nativeTaskBudgetTokens": "native_task_tokens",
    "turnCostUsd": "cost_usd",
    "dailyCostUsd": "daily_cost_usd",
}
