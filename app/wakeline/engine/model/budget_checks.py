"""Holding each request to the budgets before it is sent, since afterwards the money is gone."""

import asyncio
import re
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, replace

from wakeline.config.schema.budgets import Budgets
from wakeline.core.state import Turn
from wakeline.core.text import to_json
from wakeline.core.tokens import CAUTIOUS_BYTES, estimate_tokens
from wakeline.core.values import Usage
from wakeline.engine.model.daily_cap import daily_cap_usd, reserved_for_today
from wakeline.engine.runtime import Runtime
from wakeline.policy.budgets import (
    DAILY_CAP,
    RESUMING_RENEWS,
    TURN_CAP,
    BudgetSpentError,
    CommandOverBudgetError,
    CostCap,
    CostCapError,
    reason_to_stop,
)
from wakeline.providers.endpoint import Endpoint
from wakeline.providers.protocol import Complete, Completion, Embed, ModelError
from wakeline.providers.quotes import Price, Quote
from wakeline.providers.reply_limits import SAFE_LIMIT_TOKENS, own_limits, with_reply_limit

_SHORTEST_REPLY_TOKENS = 16  # OpenAI refuses a lower limit.
_LONGEST_UNLISTED_REPLY_TOKENS = 32_768
_FRAME_TOKENS = 100  # A provider adds some of its own, around the messages and the tools.
_MARGIN_TOKENS = 50_000  # This allows for what a request holds besides the conversation that was counted.
_TOO_LARGE = "Raise that in config.json, or send less."  # This is for a request that no fresh budget would cover.
_NAMES_A_LIMIT = re.compile(r"max_?(completion_?|output_?)?tokens", re.IGNORECASE)


@dataclass(frozen=True, slots=True)
class Allowance:
    """What one request may spend."""

    input_tokens: int
    price: Price | None = None  # None if there is no cost cap.
    reply_tokens: int = 0  # The limit to send with it, or 0 if none is needed.
    limited_by: CostCap | None = None  # The limit is all that this cap leaves, and the model could write more.

    def usage(self, output_tokens: int) -> Usage:
        """Estimate what the request costs with a reply of that length."""
        price = self.price or Price()
        cost_usd = (price.input_usd or 0) + output_tokens * (price.output_token_usd or 0)
        return Usage(self.input_tokens, output_tokens, cost_usd=cost_usd, estimated=True)

    def has_cut(self, reply: Completion) -> bool:
        """Tell whether the cap cut the reply short. Its length is checked too, as a route may not say why it ended."""
        used_it_all = reply.usage.output_tokens >= self.reply_tokens and not reply.usage.estimated
        return self.limited_by is not None and (reply.finish_reason == "length" or used_it_all)

    def applied_to(self, request: Complete) -> Complete:
        return with_reply_limit(request, self.reply_tokens) if self.reply_tokens else request


def check_turn_budgets(runtime: Runtime, turn: Turn) -> None:
    """Raise BudgetSpentError if the turn has already used up one of its budgets."""
    if reason := reason_to_stop(runtime.setup.config.budgets, turn.spent):
        raise BudgetSpentError(reason)


@asynccontextmanager
async def allowance(runtime: Runtime, request: Complete | Embed, counted_tokens: int = 0) -> AsyncIterator[Allowance]:
    """Reserve the most that the request can cost while it is under way, or raise BudgetSpentError.

    `counted_tokens` is the request's size by the server's last count, or 0. The caller must record what the request did
    cost before it next awaits anything, as other requests then take the money to be free again.
    """
    spending = runtime.services.spending
    wanted, longest_reply = await _estimate_needs(runtime, request, counted_tokens)
    most = wanted.usage(longest_reply)
    if most.cost_usd and daily_cap_usd(runtime) and not runtime.journal.spending:
        reason = f"With --no-state nothing records what is spent, so {DAILY_CAP} cannot hold and no request was sent."
        raise _budget_error(runtime, CostCapError, reason)
    async with reserved_for_today(runtime, most_usd=most.cost_usd, input_usd=wanted.usage(0).cost_usd) as daily_cap:
        # The others will probably cost less than is reserved for them, so this one waits rather than be cut short.
        while spending.reserved and not _fits(runtime, spending.reserved + most):
            await spending.wait_for_a_release()
        granted = _grant(runtime, wanted, longest_reply, _tightest_cap(runtime, daily_cap))
        with spending.reserve(granted.usage(granted.reply_tokens or longest_reply)):
            try:
                yield granted
            except ModelError as error:
                limit_was_refused = error.kind in ("final", "too_long") and _NAMES_A_LIMIT.search(error.message)
                limit_was_a_guess = wanted.reply_tokens and granted.reply_tokens > SAFE_LIMIT_TOKENS
                if not (limit_was_refused and limit_was_a_guess):
                    raise
                # The request is tried again with half the limit.
                spending.longest_replies[request.endpoint.model] = granted.reply_tokens // 2
                raise replace(error, kind="transient") from None


def count_between_turns(runtime: Runtime, usage: Usage) -> None:
    """Count what a command such as /compact has spent. What a turn spends is counted from the ledger."""
    if not _is_in_turn(runtime) and (task := asyncio.current_task()):
        runtime.services.spending.spent_between_turns[task] = _spent(runtime) + usage


async def why_cap_cannot_hold(runtime: Runtime, endpoint: Endpoint) -> str:
    """Say that no request can be sent to this model, if there is a cost cap and it has no price. Otherwise say ""."""
    if not _cost_setting(runtime):
        return ""
    price = await runtime.services.worker.run(Quote(endpoint, _FRAME_TOKENS), Price, on_news=lambda _: None)
    is_known = price.input_usd is not None and price.output_token_usd is not None
    return "" if is_known else _how_to_give_a_price(runtime, endpoint)


def cut_short(runtime: Runtime, allowance: Allowance) -> Exception:
    """Make the error for a reply that a cost cap has cut short."""
    return _budget_error(runtime, CostCapError, f"The reply was cut short, as {allowance.limited_by}.")


def _cost_setting(runtime: Runtime) -> str:
    """Name a cost cap that is set, or return "" if none is."""
    if runtime.setup.config.budgets.cost_usd:
        return TURN_CAP
    return DAILY_CAP if daily_cap_usd(runtime) else ""


def _tightest_cap(runtime: Runtime, daily_cap: CostCap | None) -> CostCap | None:
    caps = [daily_cap] if daily_cap else []
    if turn_usd := runtime.setup.config.budgets.cost_usd:
        caps.append(CostCap.of_turn(turn_usd, _spent(runtime).cost_usd))
    return min(caps, key=lambda cap: cap.left_usd, default=None)


async def _estimate_needs(runtime: Runtime, request: Complete | Embed, counted_tokens: int) -> tuple[Allowance, int]:
    """Return what the request would take if there were plenty, and the tokens of the longest reply to pay for."""
    tokens = _input_tokens(runtime, request, counted_tokens)
    if not _cost_setting(runtime):
        return Allowance(tokens), 0

    price = await runtime.services.worker.run(Quote(request.endpoint, tokens), Price, on_news=lambda _: None)
    if price.input_usd is None or (isinstance(request, Complete) and price.output_token_usd is None):
        raise _budget_error(runtime, CostCapError, _how_to_give_a_price(runtime, request.endpoint))
    if isinstance(request, Embed) or not price.output_token_usd:
        return Allowance(tokens, price), 0
    if known_limit := max(own_limits(request).values(), default=price.most_output_tokens):
        return Allowance(tokens, price), known_limit

    # Nobody says how much this model can write, so it is always given a limit.
    room = max(request.window - tokens, request.window // 5)
    longest = runtime.services.spending.longest_replies.get(request.endpoint.model, _LONGEST_UNLISTED_REPLY_TOKENS)
    limit = max(min(room, longest), _SHORTEST_REPLY_TOKENS)
    return Allowance(tokens, price, reply_tokens=limit), limit


def _input_tokens(runtime: Runtime, request: Complete | Embed, counted_tokens: int) -> int:
    """Estimate the request's size, erring on the high side."""
    if isinstance(request, Embed):
        return _estimated_tokens(request.texts)
    if counted_tokens and not _cost_setting(runtime):
        # Where no limit is near, a generous guess spares the step the work of measuring.
        guess = counted_tokens * 2 + _MARGIN_TOKENS
        reserved = runtime.services.spending.reserved or Usage()
        if _fits(runtime, reserved + Usage(guess)):
            return guess
    measured = _estimated_tokens([request.messages, request.tools, request.sampling])
    return max(measured, counted_tokens) + _FRAME_TOKENS


def _grant(runtime: Runtime, wanted: Allowance, longest_reply: int, cap: CostCap | None) -> Allowance:
    """Return as much of the wanted allowance as the budgets leave, or raise if that is too little for any reply."""
    budgets = _current_budgets(runtime)
    spent = _spent(runtime)
    least_usd = wanted.usage(min(longest_reply, _SHORTEST_REPLY_TOKENS)).cost_usd
    if cap and least_usd > cap.left_usd:
        reason = (
            f"The next request was not sent: it could cost ${least_usd:.4f} or more with ${cap.spent_usd:.4f} spent, "
            f"and {cap}. {_TOO_LARGE if least_usd > cap.limit_usd else cap.renewal}"
        )
        raise _budget_error(runtime, CostCapError, reason)
    if 0 < budgets.hard_input_tokens < spent.input_tokens + wanted.input_tokens:
        reason = (
            f"The next request was not sent: it has about {wanted.input_tokens:,} input tokens with "
            f"{spent.input_tokens:,} spent, and budgets.turnHardInputTokens is {budgets.hard_input_tokens:,}."
        )
        is_too_large = wanted.input_tokens > budgets.hard_input_tokens
        raise _budget_error(runtime, BudgetSpentError, f"{reason} {_TOO_LARGE if is_too_large else RESUMING_RENEWS}")
    if cap and wanted.price and wanted.price.output_token_usd:
        affordable = int((cap.left_usd - wanted.usage(0).cost_usd) / wanted.price.output_token_usd)
        if affordable < longest_reply:
            return replace(wanted, reply_tokens=affordable, limited_by=cap)
    return wanted


def _fits(runtime: Runtime, more: Usage) -> bool:
    """Tell whether this much more could be spent. A budget of 0 is no limit."""
    budgets = _current_budgets(runtime)
    total = _spent(runtime) + more
    is_too_costly = 0 < budgets.cost_usd < total.cost_usd
    is_too_long = 0 < budgets.hard_input_tokens < total.input_tokens
    return not (is_too_costly or is_too_long)


def _current_budgets(runtime: Runtime) -> Budgets:
    budgets = runtime.setup.config.budgets
    return replace(budgets, hard_input_tokens=0) if runtime.services.spending.is_renewing else budgets


def _is_in_turn(runtime: Runtime) -> bool:
    return not runtime.is_replay and runtime.journal.state.status in ("running", "waiting")


def _spent(runtime: Runtime) -> Usage:
    if _is_in_turn(runtime) and (turn := runtime.journal.state.turn):
        return turn.spent.usage
    task = asyncio.current_task()
    assert task
    return runtime.services.spending.spent_between_turns.get(task, Usage())


def _budget_error(runtime: Runtime, kind: type[BudgetSpentError], reason: str) -> Exception:
    """Make the error that ends a turn at its limit, or that fails a command between turns."""
    return kind(reason) if _is_in_turn(runtime) else CommandOverBudgetError(reason)


def _estimated_tokens(content: object) -> int:
    return estimate_tokens(to_json(content).encode(errors="replace")) * 4 // CAUTIOUS_BYTES


def _how_to_give_a_price(runtime: Runtime, endpoint: Endpoint) -> str:
    example = {"providers": {endpoint.name: {"models": {endpoint.model: {"price": {"input": 2, "output": 10}}}}}}
    return (
        f"No price is known for {endpoint.name}/{endpoint.model}, so {_cost_setting(runtime)} cannot hold and no "
        "request was sent. Give its dollars for a million tokens in config.json, or 0 for a server of your own: "
        f"{to_json(example)}"
    )
