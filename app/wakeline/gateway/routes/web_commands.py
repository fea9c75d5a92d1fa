"""What the web app's user does in a session: submitting text, answering, interrupting and taking back."""

import asyncio

from starlette.requests import Request

from wakeline.core import events as e
from wakeline.core.cancellation import run_unless
from wakeline.core.commands import Interrupt, Seen, Submit, TakeBack
from wakeline.core.errors import UsageError
from wakeline.core.text import for_terminal
from wakeline.core.values import Json
from wakeline.gateway.browser.front_end import view_of
from wakeline.gateway.http import body_of, field
from wakeline.gateway.routes.endpoint import route
from wakeline.gateway.sessions import artifacts, commands
from wakeline.gateway.sessions.hub import Hub
from wakeline.gateway.sessions.mirror import Mirror
from wakeline.host.display import markup
from wakeline.host.handle.handle import SessionHandle
from wakeline.host.screens import CopyText, ShowDiff
from wakeline.host.slash.registry import is_built_in


async def apply_command(hub: Hub, request: Request) -> Json:
    body = await body_of(request)
    kind = field(body, "type", str)
    payload = field(body, "payload", dict, default={})
    session_id = request.path_params["session"]
    interrupted = hub.next_interrupt(session_id)
    if kind == "interrupt":
        is_repeat = field(body, "command_id", str) in (await hub.mirror(session_id)).command_seqs
        if not is_repeat:
            hub.signal_interrupt(session_id)

    async def apply(handle: SessionHandle, mirror: Mirror) -> Json | None:
        match kind:
            case "submit":
                return await _submit_unless(interrupted, handle, mirror, payload)
            case "answer":
                wait_key = field(payload, "wait_key", str)
                await commands.answer(handle, mirror, wait_key, field(payload, "payload", dict))
            case "interrupt":
                await handle.send(Interrupt())
            case "take_back":
                return await _take_back(handle, mirror)
            case _:
                raise UsageError("type must be submit, answer, interrupt or take_back.")
        return None

    return await commands.apply_once(hub, session_id, body, apply)


async def _submit_unless(interrupted: asyncio.Event, handle: SessionHandle, mirror: Mirror, payload: Json) -> Json:
    """Carry out a command to its end. A message is given up if it is interrupted before it is in the ledger."""
    answer: Json = {}

    async def submit() -> None:
        answer.update(await _submit(handle, mirror, payload))

    if is_built_in(field(payload, "text", str)):
        await submit()
    elif not await run_unless(interrupted, submit):
        raise commands.TooLateError("The message was not sent.")
    return answer


async def _submit(handle: SessionHandle, mirror: Mirror, payload: Json) -> Json:
    text = field(payload, "text", str)
    attached = artifacts.as_attachments(mirror, field(payload, "attachments", list, default=[]))
    outcome = await handle.send(Submit(text, attached, _seen(handle, mirror, payload)))
    if attached:
        return {}
    view = view_of(outcome.screen)
    answer: Json = {
        "text": outcome.text if isinstance(outcome.screen, CopyText) else for_terminal(outcome.text),
        "view": view.name,
        "subject": view.subject,
        "draft": outcome.draft,
    }
    if isinstance(outcome.screen, ShowDiff):
        answer["tree"] = markup.diff(outcome.text)
    if outcome.switched_to:
        answer["switch_to"] = outcome.switched_to.id
    elif outcome.draft and (message := _rewound_message(mirror)):
        answer["attachments"] = artifacts.references_in(mirror, message)
    return answer


def _seen(handle: SessionHandle, mirror: Mirror, payload: Json) -> Seen:
    """Work out from its wait key whether the browser showed what waits now."""
    pending = handle.state.pending
    current_key = mirror.wait_keys[pending.call_id] if pending else ""
    is_current = field(payload, "wait_key", str, default=current_key) == current_key
    return Seen(pending if is_current else None)


def _rewound_message(mirror: Mirror) -> e.MessageSent | e.MessageDelivered | None:
    rewind = next(record.event for record in reversed(mirror.records) if isinstance(record.event, e.Rewound))
    event = mirror.records[mirror.index_of(rewind.message)].event
    return event if isinstance(event, e.MessageSent | e.MessageDelivered) else None


async def _take_back(handle: SessionHandle, mirror: Mirror) -> Json:
    attachments = []
    for _, message in handle.state.queued:
        attachments += artifacts.references_in(mirror, message)
    outcome = await handle.send(TakeBack())
    return {"draft": outcome.draft, "attachments": attachments}


ROUTES = (route("POST", "/sessions/{session}/commands", apply_command),)
