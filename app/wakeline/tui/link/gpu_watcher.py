"""Reading the GPU meter for the status bar, while it is switched on."""

import asyncio
from collections.abc import Callable
from typing import TYPE_CHECKING

if TYPE_CHECKING:  # It brings an HTTP client with it, which the first frame does not need.
    from wakeline.host.models.gpu import GpuMeter

_READ_EVERY_S = 2
_RETRY_EVERY_S = 10


class GpuWatcher:
    """The watcher runs on the host's thread."""

    def __init__(self, show_percent: Callable[[float | None], object]) -> None:
        self._show_percent = show_percent
        self._task: asyncio.Task[None] | None = None

    def follow(self, meter: "GpuMeter") -> None:
        """Start or stop reading, to match the meter's switch."""
        if meter.on and not self._task:
            self._task = asyncio.create_task(self._keep_reading(meter))
        elif self._task and not meter.on:
            self._task.cancel()
            self._task = None
            self._show_percent(None)

    async def close(self) -> None:
        if self._task:
            self._task.cancel()
            await asyncio.wait([self._task])

    async def _keep_reading(self, meter: "GpuMeter") -> None:
        while meter.on:
            percent = (await meter.read()).percent
            self._show_percent(percent)
            await asyncio.sleep(_RETRY_EVERY_S if percent is None else _READ_EVERY_S)
