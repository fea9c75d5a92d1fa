"""Holding each request to the budgets before it is sent, since afterwards the money is gone."""

import asyncio
import re
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, replace

from wakeline.config.schema.budgets import Budgets
from wakeline.core.text import to_json
from wakeline.core.tokens import CAUTIOUS_BYTES, estimate_tokens
from wakeline.core.values import Usage
from wakeline.engine.runtime import Runtime
from wakeline.policy.budgets import BudgetSpentError, CommandOverBudgetError, CostCapError
from wakeline.providers.endpoint import Endpoint
from wakeline.providers.protocol import Complete, Completion, Embed, ModelError
from wakeline.providers.quotes import Price, Quote
from wakeline.providers.reply_limits import own_limits, with_reply_limit

_SHORTEST_REPLY_TOKENS = 16  # OpenAI refuses a lower limit.
_LONGEST_UNLISTED_REPLY_TOKENS = 32_768
_SAFE_LIMIT_TOKENS = 4096  # Every server takes a limit this low, so a refusal has some other cause.
_FRAME_TOKENS = 100  # A provider adds some of its own, around the messages and the tools.
_MARGIN_TOKENS = 50_000  # for what a request holds besides the conversation that was counted
_NAMES_A_LIMIT = re.compile(r"max_?(completion_?|output_?)?tokens", re.IGNORECASE)


@dataclass(frozen=True, slots=True)
class Allowance:
    """What one request may spend."""

    input_tokens: int
    price: Price | None = None  # None if there is no cost cap.
    reply_tokens: int = 0  # The limit to send with it, or 0 if none is needed.
    is_all_that_is_left: bool = False  # The limit is the cap's, and the model could otherwise write more.

    def usage(self, output_tokens: int) -> Usage:
        """Estimate what the request costs with a reply of that length."""
        price = self.price or Price()
        cost_usd = (price.input_usd or 0) + output_tokens * (price.output_token_usd or 0)
        return Usage(self.input_tokens, output_tokens, cost_usd=cost_usd, estimated=True)

    def has_cut(self, reply: Completion) -> bool:
        """Tell whether the cap cut the reply short. Its length is checked too, as a route may not say why it ended."""
        used_it_all = reply.usage.output_tokens >= self.reply_tokens and not reply.usage.estimated
        return self.is_all_that_is_left and (reply.finish_reason == "length" or used_it_all)

    def applied_to(self, request: Complete) -> Complete:
        return with_reply_limit(request, self.reply_tokens) if self.reply_tokens else request


@asynccontextmanager
async def allowance(runtime: Runtime, request: Complete | Embed, counted_tokens: int = 0) -> AsyncIterator[Allowance]:
    """Set aside the most that the request can cost while it is under way, or raise BudgetSpentError.

    `counted_tokens` is the request's size by the server's last count, or 0. The caller must record what the request did
    cost before it next awaits anything, as other requests then take the money to be free again.
    """
    spending = runtime.services.spending
    wanted, longest_reply = await _wanted(runtime, request, counted_tokens)
    # The others will probably cost less than is set aside for them, so this one waits rather than be cut short.
    while (held := spending.held) and not _fits(runtime, held + wanted.usage(longest_reply)):
        await spending.wait_for_a_release()
    granted = _granted(runtime, wanted, longest_reply)
    with spending.holding(granted.usage(granted.reply_tokens or longest_reply)):
        try:
            yield granted
        except ModelError as error:
            limit_was_refused = error.kind in ("final", "too_long") and _NAMES_A_LIMIT.search(error.message)
            if not (limit_was_refused and wanted.reply_tokens and granted.reply_tokens > _SAFE_LIMIT_TOKENS):
                raise
            spending.longest_replies[request.endpoint.model] = granted.reply_tokens // 2
            raise replace(error, kind="passing") from None


def count_between_turns(runtime: Runtime, usage: Usage) -> None:
    """Count what a command such as /compact has spent. What a turn spends is counted from the ledger."""
    if not _is_in_turn(runtime) and (task := asyncio.current_task()):
        runtime.services.spending.spent_between_turns[task] = _spent(runtime) + usage


def cut_short(runtime: Runtime) -> Exception:
    limit = runtime.setup.config.budgets.cost_usd
    return _stop(runtime, CostCapError, f"The reply was cut short, as budgets.turnCostUsd is {limit:g}.")


async def _wanted(runtime: Runtime, request: Complete | Embed, counted: int) -> tuple[Allowance, int]:
    """Give what the request would take if there were plenty, and the longest reply that must be paid for."""
    has_cost_cap = bool(runtime.setup.config.budgets.cost_usd)
    if isinstance(request, Embed):
        tokens = _estimated_tokens(request.texts)
    else:
        tokens = counted * 2 + _MARGIN_TOKENS
        # Where no limit is near, the step is spared the work of measuring.
        if (
            has_cost_cap
            or not counted
            or not _fits(runtime, (runtime.services.spending.held or Usage()) + Usage(tokens))
        ):
            tokens = max(_estimated_tokens([request.messages, request.tools, request.sampling]), counted)
            tokens += _FRAME_TOKENS
    if not has_cost_cap:
        return Allowance(tokens), 0

    price = await runtime.services.worker.run(Quote(request.endpoint, tokens), Price, lambda _: None)
    if price.input_usd is None or (isinstance(request, Complete) and price.output_token_usd is None):
        raise _stop(runtime, CostCapError, _how_to_give_a_price(request.endpoint))
    if isinstance(request, Embed) or not price.output_token_usd:
        return Allowance(tokens, price), 0
    if known_limit := max(own_limits(request).values(), default=price.most_output_tokens):
        return Allowance(tokens, price), known_limit
    # Nobody says how much this model can write, so it is always told.
    room = max(request.window - tokens, request.window // 5)
    limit = min(
        room, runtime.services.spending.longest_replies.get(request.endpoint.model, _LONGEST_UNLISTED_REPLY_TOKENS)
    )
    limit = max(limit, _SHORTEST_REPLY_TOKENS)
    return Allowance(tokens, price, reply_tokens=limit), limit


def _granted(runtime: Runtime, wanted: Allowance, longest_reply: int) -> Allowance:
    budgets, spent = _budgets(runtime), _spent(runtime)
    least_usd = wanted.usage(min(longest_reply, _SHORTEST_REPLY_TOKENS)).cost_usd
    left_usd = max(budgets.cost_usd - spent.cost_usd, 0)
    if least_usd > left_usd:
        reason = (
            f"The next request was not sent: it could cost ${least_usd:.4f} or more with ${spent.cost_usd:.4f} spent, "
            f"and budgets.turnCostUsd is {budgets.cost_usd:g}."
        )
        raise _stop(runtime, CostCapError, reason + _way_on(is_too_large=least_usd > budgets.cost_usd))
    if 0 < budgets.hard_input_tokens < spent.input_tokens + wanted.input_tokens:
        reason = (
            f"The next request was not sent: it has about {wanted.input_tokens:,} input tokens with "
            f"{spent.input_tokens:,} spent, and budgets.turnHardInputTokens is {budgets.hard_input_tokens:,}."
        )
        is_too_large = wanted.input_tokens > budgets.hard_input_tokens
        raise _stop(runtime, BudgetSpentError, reason + _way_on(is_too_large=is_too_large))
    if wanted.price and wanted.price.output_token_usd:
        affordable = int((left_usd - wanted.usage(0).cost_usd) / wanted.price.output_token_usd)
        if affordable < longest_reply:
            return replace(wanted, reply_tokens=affordable, is_all_that_is_left=True)
    return wanted


def _fits(runtime: Runtime, more: Usage) -> bool:
    budgets, total = _budgets(runtime), _spent(runtime) + more
    return not (0 < budgets.cost_usd < total.cost_usd or 0 < budgets.hard_input_tokens < total.input_tokens)


def _budgets(runtime: Runtime) -> Budgets:
    budgets = runtime.setup.config.budgets
    return replace(budgets, hard_input_tokens=0) if runtime.services.spending.is_renewing else budgets


def _is_in_turn(runtime: Runtime) -> bool:
    return runtime.journal.state.status in ("running", "waiting")


def _spent(runtime: Runtime) -> Usage:
    if _is_in_turn(runtime) and (turn := runtime.journal.state.turn):
        return turn.spent.usage
    task = asyncio.current_task()
    assert task
    return runtime.services.spending.spent_between_turns.get(task, Usage())


def _stop(runtime: Runtime, kind: type[BudgetSpentError], reason: str) -> Exception:
    """Make the error that ends a turn at its limit, or that fails a command between turns."""
    return kind(reason) if _is_in_turn(runtime) else CommandOverBudgetError(reason)


def _estimated_tokens(content: object) -> int:
    return estimate_tokens(to_json(content).encode(errors="replace")) * 4 // CAUTIOUS_BYTES


def _way_on(*, is_too_large: bool) -> str:
    return " Raise that in config.json, or send less." if is_too_large else " Resuming gives a fresh allowance."


def _how_to_give_a_price(endpoint: Endpoint) -> str:
    example = {"providers": {endpoint.name: {"models": {endpoint.model: {"price": {"input": 2, "output": 10}}}}}}
    return (
        f"No price is known for {endpoint.name}/{endpoint.model}, so budgets.turnCostUsd cannot hold and no request "
        "was sent. Give its dollars for a million tokens in config.json, or 0 for a server of your own: "
        f"{to_json(example)}"
    )
