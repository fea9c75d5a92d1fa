"""A request's part of budgets.dailyCostUsd, which all sessions and processes share."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial

from wakeline.core.live import Progress
from wakeline.engine.runtime import Runtime
from wakeline.ledger.reservations import reserve
from wakeline.policy.budgets import CostCap

_LOOK_AGAIN_S = 0.1


def daily_cap_usd(runtime: Runtime) -> float:
    """Return the cap that holds for this runtime's requests, or 0 if none does."""
    return runtime.setup.config.budgets.daily_cost_usd if runtime.services.spending.is_under_daily_cap else 0


@asynccontextmanager
async def reserved_for_today(runtime: Runtime, *, most_usd: float, input_usd: float) -> AsyncIterator[CostCap | None]:
    """Reserve the most that a request can cost, and yield the cap with what the day has cost so far.

    Yield None if the request is free, or there is no cap.
    """
    cap_usd = daily_cap_usd(runtime)
    spending = runtime.journal.spending
    if not (cap_usd and most_usd and spending):
        yield None
        return
    has_waited = False
    try_to_reserve = partial(reserve, spending, wanted_usd=most_usd, input_usd=input_usd, cap_usd=cap_usd)
    while not (reservation := await asyncio.to_thread(try_to_reserve)):
        if not has_waited:
            runtime.show(Progress("Waiting for another request, as little is left of the day's cap"))
            has_waited = True
        await asyncio.sleep(_LOOK_AGAIN_S)
    if has_waited:
        runtime.show(Progress(""))
    try:
        yield CostCap.of_day(cap_usd, reservation.spent_usd)
    finally:
        asyncio.get_running_loop().call_soon(reservation.release)  # By then the caller has recorded what it cost.
