"""A session's replays. They run one at a time, beside whatever else it does."""

import asyncio
from collections.abc import Callable
from typing import TYPE_CHECKING

from wakeline.core.errors import UsageError, WakelineError
from wakeline.core.live import Live
from wakeline.engine.runtime import Runtime
from wakeline.host.errors import SessionClosedError
from wakeline.host.session.disk_writer import DiskWriter
from wakeline.host.session.preparation import Preparation
from wakeline.providers.protocol import ModelError

if TYPE_CHECKING:  # Few sessions replay anything.
    from wakeline.host.replays.replay import Replay

OnUpdate = Callable[[Live], object]


class Replays:
    """A request is named by its seq. A model's name is read as /model reads it, and "" is the request's own."""

    def __init__(self, runtime: Runtime, preparation: Preparation, disk: DiskWriter) -> None:
        self._runtime = runtime
        self._preparation = preparation
        self._disk = disk
        self._task: asyncio.Task[None] | None = None

    async def draft(self, seq: int, model: str = "") -> str:
        """Return the request as JSON to edit, in the form in which it would go to that model."""
        replay = await self._prepare(seq, model, lambda _: None)
        return await replay.draft()

    async def send(
        self,
        seq: int,
        model: str = "",
        *,
        edited: str | None = None,
        on_update: OnUpdate = lambda _: None,
        insists_on_model: bool = False,
    ) -> None:
        """Send the request, or an `edited` draft of it, and record the reply or the provider's refusal.

        Raises WakelineError if it cannot be sent. `on_update` is told of the reply as it grows. A model that is
        named in the edited body takes the place of `model`, unless the caller `insists_on_model`.
        """
        if self._task and not self._task.done():
            raise UsageError("Another replay is under way. Wait for it, or stop it.")
        self._task = task = asyncio.create_task(
            self._send(seq, model, edited=edited, on_update=on_update, insists_on_model=insists_on_model)
        )
        try:
            await task
        except asyncio.CancelledError:
            caller = asyncio.current_task()
            if caller and not caller.cancelling():
                raise SessionClosedError from None
            raise

    async def idle(self) -> None:
        if self._task:
            await asyncio.wait([self._task])

    async def stop(self) -> None:
        if self._task:
            self._task.cancel()
        await self.idle()

    async def _send(
        self, seq: int, model: str, *, edited: str | None, on_update: OnUpdate, insists_on_model: bool
    ) -> None:
        from wakeline.host.replays.bodies import read_edited

        replay = await self._prepare(seq, model, on_update)
        try:
            if edited is None:
                await replay.send()
                return
            data = await asyncio.to_thread(read_edited, edited, self._runtime.journal.secrets)
            renamed = "" if insists_on_model else replay.model_named_in(data)
            if renamed:  # So it is priced and recorded as the model that answers.
                replay = await self._prepare(seq, renamed, on_update)
            await replay.send_edited(data)
        finally:
            self._disk.update_index_soon()

    async def _prepare(self, seq: int, model: str, on_update: OnUpdate) -> "Replay":
        from wakeline.host.replays.replay import Replay

        await self._preparation.get_ready_to_replay()
        try:
            return await Replay.of(self._runtime, seq, model.strip(), on_update)
        except ModelError as error:
            raise WakelineError(error.message) from None
