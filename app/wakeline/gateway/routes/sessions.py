"""What the web app needs beyond the protocol: whole sessions, slash commands, the inspector and rewinds."""

import asyncio
from bisect import bisect_left
from collections.abc import AsyncGenerator
from dataclasses import asdict

from starlette.requests import Request
from starlette.responses import Response

from wakeline.config import themes
from wakeline.config.environment import with_tilde
from wakeline.config.known_secrets import secrets_of
from wakeline.core import events as e
from wakeline.core.codec import encode
from wakeline.core.errors import UsageError
from wakeline.core.text import for_terminal, one_line, to_json
from wakeline.core.timeline import points
from wakeline.core.values import Json
from wakeline.engine.agents import AGENTS
from wakeline.gateway import artifacts, client_commands, client_limits, markup, web_data
from wakeline.gateway.http import EventStream, RefusalError, body_of, field, number, route
from wakeline.gateway.hub import Hub
from wakeline.gateway.mirror import Mirror
from wakeline.host.display import inspection
from wakeline.host.display.event_summaries import gist, kind_of, thread_name
from wakeline.host.models import speech
from wakeline.host.session import rewinds
from wakeline.host.session.previews import position
from wakeline.host.session.session import Session
from wakeline.host.slash.registry import COMMANDS, plain_reply, submit
from wakeline.ledger.index import Summary
from wakeline.ledger.journal import new_session_id
from wakeline.workflows.catalogue.library import Library
from wakeline.workflows.definition.graph import AGENT_INTERFACE

_FRAME_S = 0.025
_HEARTBEAT_S = 10
_EVENTS_AT_ONCE = 500


async def _mirror(hub: Hub, request: Request) -> Mirror:
    return await hub.mirror(request.path_params["session"])


async def about(hub: Hub, _: Request) -> Json:
    project = hub.project
    await project.refresh(None, lambda *_: None)  # Each session hears these warnings for itself.
    flows = await asyncio.to_thread(Library(project.root, trusted=project.trusted).listing, AGENT_INTERFACE)
    commands = (each for each in COMMANDS if not client_limits.is_for_terminals(each.name))
    return {
        "workspace": with_tilde(project.root),
        "theme": asdict(themes.chosen_theme(project.config)[0]),
        "themes": list(map(asdict, themes.usable_themes())),
        "agents": list(dict.fromkeys([*AGENTS, *flows])),
        "commands": [{"name": x.name, "usage": x.usage, "help": x.help, "choices": dict(x.choices)} for x in commands],
        "voice": {role: speech.problem(project.config, role) for role in ("transcription", "speech")},
    }


async def listing(hub: Hub, _: Request) -> Json:
    def status(summary: Summary) -> str | None:
        session = hub.host.opened.get(summary.id)
        if not session:
            return hub.host.store.status_of(summary)
        return "interrupted" if session.state.status == "running" and not session.working else session.state.status

    items = [
        {"id": each.id, "title": for_terminal(each.name or each.title), "updated": each.updated, "status": status(each)}
        for each in await hub.stored()
        if each.turns or each.name
    ]
    return {"items": items}


async def create(hub: Hub, _: Request) -> Json:
    async with hub.holding(new_session_id(), create=True) as session:
        hub.host.worker.warm_up()
        return {"id": session.journal.id}


async def stream(hub: Hub, request: Request) -> Response:
    mirror = await _mirror(hub, request)

    async def events() -> AsyncGenerator[str, None]:
        with hub.watching(mirror):
            viewer = web_data.Viewer(hub, mirror)
            while not hub.closing:
                yield "".join(viewer.news()) or ": keep-alive\n\n"
                await asyncio.sleep(_FRAME_S)
                await mirror.moved_on(viewer.version, _HEARTBEAT_S)

    return EventStream(events())


async def earlier(hub: Hub, request: Request) -> Json:
    mirror = await _mirror(hub, request)
    end, attended = number(request, "before", 0, len(mirror.chat.items)), hub.is_attended(mirror)
    places = range(max(end - web_data.ITEMS_AT_ONCE, 0), end)
    return {"items": [web_data.item_data(mirror.chat.items[at], at, attended=attended) for at in places]}


def _place(records: list[e.Record], seq: int) -> int:
    return bisect_left(records, seq, key=lambda record: record.seq)


async def events(hub: Hub, request: Request) -> Json:
    """The latest of those between `after` and `before`."""
    records = (await _mirror(hub, request)).records
    start, end = _place(records, number(request, "after", 0) + 1), _place(records, number(request, "before", 10**12))
    items = [
        {
            "seq": x.seq,
            "time": x.time,
            "thread": thread_name(x.thread),
            "gist": for_terminal(one_line(gist(x.event), 200)),
        }
        | dict(zip(("group", "kind"), kind_of(x.event), strict=True))
        for x in records[max(start, end - _EVENTS_AT_ONCE) : end]
    ]
    return {"items": items}


async def inspect(hub: Hub, request: Request) -> Json:
    """An event, and the model call that it belongs to. The seq 0 means the latest call."""
    records, seq = list((await _mirror(hub, request)).records), request.path_params["seq"]
    record, secrets = next((each for each in records if each.seq == seq), None), secrets_of(hub.project.config)
    if seq and not record:
        raise RefusalError(404, f"This session has no event {seq}.")

    def look() -> Json:
        shown = {"event": record and markup.code(to_json(secrets.mask_all(encode(record)), indent=2), "json")}
        of_a_model = not record or kind_of(record.event)[0] == "model"
        if not (call := of_a_model and inspection.inspect_call(records, hub.host.store.blobs, secrets, seq or None)):
            return shown
        comparison, (kinds, parts) = call.compare(), call.tokens()
        return shown | {
            "call": {"number": call.number, "requests": call.requests, "seq": call.record.seq},
            "parts": [{"title": for_terminal(x.title), "text": for_terminal(x.text)} for x in call.parts],
            "request": markup.code(to_json(call.body, indent=2), "json"),
            "raw": call.raw or "",
            "response": markup.code(to_json(call.response, indent=2), "json"),
            "tokens": {"kinds": kinds, "parts": parts[:20]},
            "changes": {"verdict": for_terminal(comparison.verdict), "diff": markup.diff("\n".join(comparison.lines))},
        }

    return await asyncio.to_thread(look)


async def rewind_points(hub: Hub, request: Request) -> Json:
    mirror = await _mirror(hub, request)
    items = [
        {"seq": x.record.seq, "step": not x.message, "text": for_terminal(one_line(rewinds.describe(x)))}
        for x in points(mirror.records)
    ]
    return {"items": items, "seen": position(mirror.id, mirror.records)}


async def rewind_plan(hub: Hub, request: Request) -> Json:
    return await _preview(hub, request, "rewind", str(request.path_params["seq"]))


async def redo_plan(hub: Hub, request: Request) -> Json:
    return await _preview(hub, request, "redo", str(request.path_params["seq"]))


async def load_plan(hub: Hub, request: Request) -> Json:
    return await _preview(hub, request, "load", field(request.query_params, "name", str))


async def _preview(hub: Hub, request: Request, view: str, target: str) -> Json:
    async with hub.holding(request.path_params["session"]) as session:
        seen = session.position
        preview = await rewinds.preview(session, view, target)
    files = [
        {"path": x.restoration.delta.path, "heading": for_terminal(x.restored.heading), "can_merge": bool(x.merged)}
        | {"conflict": x.restoration.conflict, "diff": markup.diff(x.restored.diff) if x.restored.diff else None}
        for x in preview.files
    ]
    remarks = list(map(for_terminal, preview.plan.event.remarks))
    return {"files": files, "remarks": remarks, "seen": seen, "preview": preview.key}


async def _submit(hub: Hub, session: Session, mirror: Mirror, payload: Json) -> Json:
    text = field(payload, "text", str)
    attached = artifacts.attached(mirror, field(payload, "attachments", list, []))
    pending = session.state.pending
    waiting = mirror.asked[pending.call_id] if pending else ""
    unaware = field(payload, "wait_key", str, waiting) != waiting
    if not attached and not unaware and (reply := plain_reply(session, text)):
        await session.answer(reply)  # No file is read for it, so it may name any.
        return {}
    client_limits.check_typed(session.runtime.workspace, text)
    if attached:
        await session.send(text, attached, unaware=unaware)
        return {}
    result = await submit(session, text, typed=True, unaware=unaware)
    answer: Json = {
        "text": for_terminal(result.text),
        "view": result.view,
        "subject": result.subject,
        "draft": result.draft,
    }
    if result.view == "copy":
        answer["text"] = result.text
    elif result.view == "diff":
        answer["tree"] = markup.diff(result.text)
    if result.draft and not result.switch_to:
        seq = next(x.event.message for x in reversed(mirror.records) if isinstance(x.event, e.Rewound))
        if isinstance(message := mirror.records[_place(mirror.records, seq)].event, e.MessageSent | e.MessageDelivered):
            answer["attachments"] = artifacts.carried_by(mirror, message)
    if not (other := result.switch_to):
        return answer
    if other.project.root != hub.project.root or not hub.keep(other):
        await hub.host.release(other)
    if other.project.root != hub.project.root:
        raise RefusalError(403, "That session is of another workspace, which a gateway's client cannot go to.")
    if result.carry_on and not other.working and other.state.turn and other.state.turn.unfinished:
        await other.resume()
    return answer | {"switch_to": other.journal.id}


async def command(hub: Hub, request: Request) -> Json:
    body = await body_of(request)
    kind, payload = field(body, "type", str), field(body, "payload", dict, {})

    async def apply(session: Session, mirror: Mirror) -> Json | None:
        match kind:
            case "submit":
                return await _submit(hub, session, mirror, payload)
            case "answer":
                await client_commands.answer(
                    session, mirror, field(payload, "wait_key", str), field(payload, "payload", dict)
                )
            case "interrupt":
                await session.stop()
            case "take_back":
                carried = [x for _, message in session.state.queued for x in artifacts.carried_by(mirror, message)]
                return {"draft": session.take_back(), "attachments": carried}
            case _:
                raise UsageError("type must be submit, answer, interrupt or take_back.")
        return None

    return await client_commands.once(hub, request.path_params["session"], body, apply)


ROUTES = (
    route("GET", "/about", about),
    route("GET", "/sessions", listing),
    route("POST", "/sessions", create),
    route("GET", "/sessions/{session}/stream", stream),
    route("GET", "/sessions/{session}/chat", earlier),
    route("GET", "/sessions/{session}/events", events),
    route("GET", "/sessions/{session}/events/{seq:int}", inspect),
    route("GET", "/sessions/{session}/rewind", rewind_points),
    route("GET", "/sessions/{session}/rewind/{seq:int}", rewind_plan),
    route("GET", "/sessions/{session}/redo/{seq:int}", redo_plan),
    route("GET", "/sessions/{session}/load", load_plan),
    route("POST", "/sessions/{session}/commands", command),
)
