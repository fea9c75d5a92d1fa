"""Clients' commands: each is applied once, and is in the session's ledger before it is acknowledged."""

from collections.abc import Awaitable, Callable
from typing import Any

from wakeline.core import events as e
from wakeline.core.answers import Answer, Approve, Deny, EditArguments, Reply
from wakeline.core.commands import ContinueFlow, Pause, Resume, Unpause
from wakeline.core.errors import UsageError, WakelineError
from wakeline.core.json_values import as_text
from wakeline.core.text import one_line
from wakeline.core.values import Json
from wakeline.gateway.http import RefusalError, field
from wakeline.gateway.hub import Hub
from wakeline.gateway.mirror import Mirror
from wakeline.host.handle.handle import SessionHandle
from wakeline.host.storage import flow_runs

Apply = Callable[[SessionHandle, Mirror], Awaitable[Json | None]]  # gives more for the answer


class TooLateError(Exception):
    """The command is in order, but there is no longer anything for it to do."""


async def once(hub: Hub, session_id: str, body: Json, apply: Apply) -> Json:
    """A crash before the record is written means no acknowledgement, and a repeat finds its work already done."""
    command_id, kind = field(body, "command_id", str), field(body, "type", str)
    if len(command_id) > 200:
        raise UsageError("command_id may have 200 characters.")
    if seq := (await hub.mirror(session_id)).commands.get(command_id):
        return {"accepted": False, "duplicate": True, "seq": seq}
    async with hub.steering(session_id) as (handle, mirror):
        if seq := mirror.commands.get(command_id):
            return {"accepted": False, "duplicate": True, "seq": seq}
        try:
            outcome = {"applied": True} | (await apply(handle, mirror) or {})
        except TooLateError as error:
            outcome = {"applied": False, "detail": str(error)}
        seq = handle.remote.record_command(command_id, kind, body.get("payload") or {}, applied=outcome["applied"])
    return {"accepted": True, "duplicate": False, "seq": seq} | outcome


def _answer_from(asked: e.ApprovalRequested | e.QuestionAsked, given: Json) -> Answer:
    if isinstance(asked, e.QuestionAsked):
        if given.get("response") is None:
            raise UsageError("A question is answered with {response: TEXT}.")
        return Reply(asked.call_id, as_text(given["response"]))
    if "arguments" in given:
        return EditArguments(asked.call_id, field(given, "arguments", dict))
    if "approved" not in given and "response" not in given:
        raise UsageError("An approval is answered with {approved: true or false}, or {response: yes or no}.")
    said = as_text(given.get("response")).strip()
    if not (field(given, "approved", bool) if "approved" in given else said.lower() in ("y", "yes")):
        return Deny(asked.call_id, field(given, "reason", str, "") or said * (said.lower() not in ("n", "no")))
    extent: Any = field(given, "extent", str, "once")
    if extent not in ("once", "all", "session", "workspace"):
        raise UsageError("extent must be once, all, session or workspace.")
    return Approve(asked.call_id, extent)


async def answer(handle: SessionHandle, mirror: Mirror, key: str, given: Json) -> None:
    """With no key it is for whatever is asked now."""

    def pending() -> e.ApprovalRequested | e.QuestionAsked | None:
        asking = (each.asked for each in handle.state.all_calls if each.phase == "asking")
        return next((each for each in asking if each and key in ("", mirror.asked.get(each.call_id))), None)

    if key.startswith("pause:"):
        await handle.send(Unpause())
        return
    flow = handle.state.flow
    awaited = key or next((each.key for each in flow.awaited if each.key), "") if flow else ""
    if not (asked := pending()) and flow and flow.waiting_for((awaited,)):
        request = flow_runs.event_for(flow, "", awaited, "session", "", given)
        handle.remote.deliver_event(request.event, request.keys)
        await handle.send(ContinueFlow())
        return
    try:
        if asked:
            await handle.send(_answer_from(asked, given))
            return
    except UsageError:
        if pending():  # or else the terminal was first
            raise
    raise TooLateError("That is not being asked. It may have been answered already.")


async def emit(hub: Hub, handle: SessionHandle, payload: Json) -> Json:
    scope, name = field(payload, "scope", str, "session"), field(payload, "name", str)
    request = flow_runs.event_for(handle.state.flow, name, "", scope, "", payload.get("payload"))
    woken = []
    if handle.remote.deliver_event(request.event, request.keys):
        woken.append(handle)
    elsewhere = 0
    wider_keys = tuple(key for key in request.keys if key.startswith(("evt:global:", "evt:workflow:")))
    for other in await hub.stored():
        if other.id == handle.id or set(wider_keys).isdisjoint(other.awaits):
            continue
        if (await hub.mirror(other.id)).held_elsewhere:
            await hub.host.stored.post_event(other.id, request.event, wider_keys)
            elsewhere += 1
            continue
        async with hub.holding(other.id) as theirs:
            if theirs.remote.deliver_event(request.event, wider_keys):
                woken.append(theirs)
    for woken_handle in woken:
        await woken_handle.send(ContinueFlow())
    if not woken and not elsewhere:
        raise TooLateError(f"Nothing waits for {one_line(name)!r}.")
    return {"delivered": len(woken) + elsewhere}


async def carry_on_runs(hub: Hub) -> None:
    """Those that a gateway was steering when it stopped."""
    for summary in await hub.stored():
        if summary.steered_remotely and summary.recorded_status in ("running", "waiting"):
            try:
                await _carry_on(hub, summary.id)
            except (WakelineError, RefusalError) as error:
                hub.host.announcer.warn(f"Session {summary.id} was not carried on. {error}", about=summary.id)


async def _carry_on(hub: Hub, session_id: str) -> None:
    mirror = await hub.mirror(session_id)
    if mirror.held_elsewhere or mirror.state.pending:
        return
    marks = (e.CommandReceived, e.TurnResumed, e.MessageSent)
    last = next(each.event for each in reversed(mirror.records) if isinstance(each.event, marks) and not each.thread)
    async with hub.steering(session_id) as (handle, _):
        if isinstance(last, e.CommandReceived) and last.kind == "pause":  # It had not yet taken effect.
            await handle.send(Pause())
        else:
            await handle.send(Resume())
