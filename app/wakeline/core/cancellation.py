"""Awaiting work that an interrupt must not cut short."""

import asyncio
from collections.abc import Awaitable
from contextlib import suppress
from typing import TypeVar

T = TypeVar("T")


async def to_the_end(work: Awaitable[T]) -> T:
    """Return the result of `work`, even if this task is cancelled meanwhile.

    The cancellation is not raised here. The gate's task group passes it on once the call has its result.
    """
    task = asyncio.ensure_future(work)
    while not task.done():
        with suppress(asyncio.CancelledError):
            await asyncio.wait([task])
    return task.result()
