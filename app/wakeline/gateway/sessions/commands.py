"""Clients' commands: each is applied once, and is in the session's ledger before it is acknowledged."""

from collections.abc import Awaitable, Callable
from typing import Any

from wakeline.core import events as e
from wakeline.core.answers import AcceptPlan, Answer, Approve, Asked, Deny, EditArguments, Reply
from wakeline.core.commands import ContinueFlow, Unpause
from wakeline.core.errors import UsageError
from wakeline.core.json_values import as_text
from wakeline.core.text import one_line
from wakeline.core.values import Json
from wakeline.gateway.http import field
from wakeline.gateway.sessions.hub import Hub
from wakeline.gateway.sessions.mirror import Mirror
from wakeline.host.handle.handle import SessionHandle
from wakeline.host.storage import flow_runs

# It carries a command out, and may return more fields for the acknowledgement.
Apply = Callable[[SessionHandle, Mirror], Awaitable[Json | None]]

_LONGEST_COMMAND_ID = 200


class TooLateError(Exception):
    """The command is in order, but there is no longer anything for it to do."""


async def apply_once(hub: Hub, session_id: str, body: Json, apply: Apply) -> Json:
    """Apply a command unless the ledger has its id already, and return the acknowledgement.

    A crash before the record is written means no acknowledgement, and a repeat finds its work already done.
    """
    command_id = field(body, "command_id", str)
    kind = field(body, "type", str)
    if len(command_id) > _LONGEST_COMMAND_ID:
        raise UsageError(f"command_id may have {_LONGEST_COMMAND_ID} characters.")
    mirror = await hub.mirror(session_id)
    if seq := mirror.command_seqs.get(command_id):  # A repeat is answered without opening the session.
        return {"accepted": False, "duplicate": True, "seq": seq}
    async with hub.steering(session_id) as (handle, mirror):
        if seq := mirror.command_seqs.get(command_id):  # The original was applied while this waited.
            return {"accepted": False, "duplicate": True, "seq": seq}
        try:
            outcome = {"applied": True} | (await apply(handle, mirror) or {})
        except TooLateError as error:
            outcome = {"applied": False, "detail": str(error)}
        seq = await handle.remote.record_command(
            command_id, kind, body.get("payload") or {}, applied=outcome["applied"]
        )
    return {"accepted": True, "duplicate": False, "seq": seq} | outcome


async def answer(handle: SessionHandle, mirror: Mirror, wait_key: str, payload: Json) -> None:
    """Answer the wait that has the key, or with no key whatever is asked now."""
    if wait_key.startswith("pause:"):
        await handle.send(Unpause())
        return
    if asked := _asked_under(handle, mirror, wait_key):
        try:
            await handle.send(_parse_answer(asked, payload))
            return
        except UsageError:
            if _asked_under(handle, mirror, wait_key):  # Otherwise the terminal answered first.
                raise
    elif await _answer_flow(handle, wait_key, payload):
        return
    raise TooLateError("That is not being asked. It may have been answered already.")


def _asked_under(handle: SessionHandle, mirror: Mirror, wait_key: str) -> Asked | None:
    for call in handle.state.all_calls:
        asked = call.asked
        if call.phase == "asking" and asked and wait_key in ("", mirror.wait_keys.get(asked.call_id)):
            return asked
    return None


async def _answer_flow(handle: SessionHandle, wait_key: str, payload: Json) -> bool:
    """Give the payload to a flow that waits for an event, and tell whether one did."""
    flow = handle.state.flow
    if not flow:
        return False
    wait_key = wait_key or next((wait.key for wait in flow.awaited if wait.key), "")
    if not flow.waiting_for((wait_key,)):
        return False
    request = flow_runs.emit_request(flow, name="", wait_key=wait_key, scope="session", session="", payload=payload)
    handle.remote.deliver_event(request.event, request.keys)
    await handle.send(ContinueFlow())
    return True


def _parse_answer(asked: Asked, payload: Json) -> Answer:
    if isinstance(asked, e.QuestionAsked):
        if payload.get("response") is None:
            raise UsageError("A question is answered with {response: TEXT}.")
        return Reply(asked.call_id, as_text(payload["response"]))
    if "arguments" in payload:
        return EditArguments(asked.call_id, field(payload, "arguments", dict))
    return _parse_decision(asked.call_id, payload)


def _parse_decision(call_id: str, payload: Json) -> Approve | AcceptPlan | Deny:
    response = as_text(payload.get("response")).strip()
    if "approved" in payload:
        is_approved = field(payload, "approved", bool)
    elif "response" in payload:
        is_approved = response.lower() in ("y", "yes")
    else:
        raise UsageError("An approval is answered with {approved: true or false}, or {response: yes or no}.")
    if not is_approved:
        reason = field(payload, "reason", str, default="")
        if not reason and response.lower() not in ("n", "no"):
            reason = response
        return Deny(call_id, reason)
    allow_edits = field(payload, "allow_edits", bool, default=False)
    leave_plan_mode = field(payload, "leave_plan_mode", bool, default=False)
    edited = field(payload, "edited", str) if "edited" in payload else None
    if allow_edits or leave_plan_mode or edited is not None:
        return AcceptPlan(call_id, allow_edits=allow_edits, leave_plan_mode=leave_plan_mode, edited=edited)
    extent: Any = field(payload, "extent", str, default="once")
    if extent not in ("once", "all", "session", "workspace"):
        raise UsageError("extent must be once, all, session or workspace.")
    return Approve(call_id, extent)


async def emit_event(hub: Hub, handle: SessionHandle, payload: Json) -> Json:
    """Deliver an event to the session's flow, and to other sessions' flows if its scope reaches them."""
    scope = field(payload, "scope", str, default="session")
    name = field(payload, "name", str)
    request = flow_runs.emit_request(
        handle.state.flow, name=name, wait_key="", scope=scope, session="", payload=payload.get("payload")
    )
    woken = []
    if handle.remote.deliver_event(request.event, request.keys):
        woken.append(handle)
    sent_elsewhere = 0
    wider_keys = tuple(key for key in request.keys if key.startswith(("evt:global:", "evt:workflow:")))
    for other in await hub.stored_sessions():
        if other.id == handle.id or set(wider_keys).isdisjoint(other.awaits):
            continue
        if (await hub.mirror(other.id)).held_elsewhere:
            await hub.host.stored.post_event(other.id, request.event, wider_keys)
            sent_elsewhere += 1
            continue
        async with hub.holding(other.id) as other_handle:
            if other_handle.remote.deliver_event(request.event, wider_keys):
                woken.append(other_handle)
    for woken_handle in woken:
        await woken_handle.send(ContinueFlow())
    if not woken and not sent_elsewhere:
        raise TooLateError(f"Nothing waits for {one_line(name)!r}.")
    return {"delivered": len(woken) + sent_elsewhere}
