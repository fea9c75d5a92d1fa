"""Carrying on the runs that a gateway was steering when it stopped."""

from wakeline.core import events as e
from wakeline.core.commands import Pause, Resume
from wakeline.core.errors import WakelineError
from wakeline.gateway.http import RefusalError
from wakeline.gateway.sessions.hub import Hub
from wakeline.gateway.sessions.mirror import Mirror


async def carry_on_runs(hub: Hub) -> None:
    for stored in await hub.stored_sessions():
        if stored.steered_remotely and stored.recorded_status in ("running", "waiting"):
            try:
                await _carry_on(hub, stored.id)
            except (WakelineError, RefusalError) as error:
                hub.host.announcer.warn(f"Session {stored.id} was not carried on. {error}", about=stored.id)


async def _carry_on(hub: Hub, session_id: str) -> None:
    mirror = await hub.mirror(session_id)
    if mirror.held_elsewhere or mirror.state.pending:
        return
    command = Pause() if _was_told_to_pause(mirror) else Resume()
    async with hub.steering(session_id) as (handle, _):
        await handle.send(command)


def _was_told_to_pause(mirror: Mirror) -> bool:
    """Tell whether the last thing that the turn was told was a pause, which has then yet to take effect."""
    for record in reversed(mirror.records):
        event = record.event
        if not record.thread and isinstance(event, e.CommandReceived | e.TurnResumed | e.MessageSent):
            return isinstance(event, e.CommandReceived) and event.kind == "pause"
    return False
