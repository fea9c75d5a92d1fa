"""Runs, their ledgers, and commands for them."""

import asyncio
import json
from collections.abc import AsyncGenerator
from contextlib import suppress
from dataclasses import asdict
from datetime import UTC, datetime

from starlette.requests import Request
from starlette.responses import Response

from wakeline.core.commands import Cancel, Pause, Unpause
from wakeline.core.errors import UsageError
from wakeline.core.values import Json
from wakeline.gateway import client_commands
from wakeline.gateway.http import EventStream, body_of, event, field, number, switch
from wakeline.gateway.hub import Hub, own_id
from wakeline.gateway.mirror import Mirror
from wakeline.gateway.routing import route
from wakeline.gateway.run_start import start_run
from wakeline.gateway.run_view import ENDED, RunView
from wakeline.host.handle.handle import SessionHandle

_BYTES_AT_ONCE = 32_000  # which, with one record, is the most that waits for a client that has stopped reading


async def _named(hub: Hub, request: Request) -> tuple[Mirror, RunView]:
    return await hub.run(request.path_params["run"])


def _summary(hub: Hub, mirror: Mirror, run: RunView) -> Json:
    return run.summary(driven=hub.liveness(mirror).is_driven)


async def start(hub: Hub, request: Request) -> Json:
    return {"run_id": await start_run(hub, await body_of(request))}


async def summary(hub: Hub, request: Request) -> Json:
    return _summary(hub, *await _named(hub, request))


async def listing(hub: Hub, request: Request) -> Json:
    query, limit = request.query_params, number(request, "limit", 50, 500)
    wanted = {name: query[name] for name in ("status", "workflow_id") if query.get(name)}
    unstored = [view.id for view in hub.host.views() if not view.ledger_bytes]
    ids = [own_id(query["session_id"])] if query.get("session_id") else [*unstored, *(x.id for x in await hub.stored())]
    items: list[Json] = []
    for session_id in ids:
        if not (mirror := await hub.find(session_id)):
            continue
        if limit <= len(items) and (not items or mirror.state.updated < items[-1]["updated_at"]):
            break  # The sessions are newest first, so none of the rest has a run that would make the list.
        for run in mirror.runs.values():
            if wanted.items() <= (item := _summary(hub, mirror, run)).items():
                item |= {"ledger_len": len(run.records)} if switch(query, "include_ledger_len", True) else {}
                items.append(item | ({"usage": asdict(run.usage)} if switch(query, "include_metrics") else {}))
        items = sorted(items, key=lambda item: item["updated_at"], reverse=True)[:limit]
    return {"items": items}


async def _input_of(hub: Hub, run: RunView) -> Json:
    stored = await hub.host.stored.blob(run.origin["input"]) if "input" in run.origin else None
    return dict(json.loads(stored)) if stored else {"prompt": run.message.text}


async def input_data(hub: Hub, request: Request) -> Json:
    _, run = await _named(hub, request)
    names = {name: run.origin.get(name) for name in ("bundle_id", "flow_id")}
    return {"run_id": run.id, "workflow_id": run.workflow_id, **names, "input_data": await _input_of(hub, run)}


async def ledger(hub: Hub, request: Request) -> Json:
    _, run = await _named(hub, request)
    after = number(request, "after", 0)
    items = run.records[after : after + number(request, "limit", 200, 2000)]
    return {"items": items, "next_after": after + len(items)}


async def stream(hub: Hub, request: Request) -> Response:
    mirror, run = await _named(hub, request)
    after, heartbeat_s = number(request, "after", 0), 5.0
    with suppress(ValueError):
        heartbeat_s = max(0.1, min(60.0, float(request.query_params.get("heartbeat_s", heartbeat_s))))

    async def events(cursor: int) -> AsyncGenerator[str, None]:
        with hub.watching(mirror):
            quiet_since = (clock := asyncio.get_running_loop().time)()
            while not hub.closing:
                text = ""
                while cursor < len(run.records) and len(text) < _BYTES_AT_ONCE:
                    cursor += 1
                    text += event("step", {"cursor": cursor, "record": run.records[cursor - 1]}, cursor)
                if text:
                    quiet_since = clock()
                    yield text
                    await asyncio.sleep(0)
                elif run.status in ENDED:
                    yield event("done", {"run_id": run.id, "cursor": len(run.records), "status": "terminal"})
                    return
                elif not await mirror.moved_on(mirror.version, quiet_since + heartbeat_s - clock()):
                    quiet_since = clock()
                    yield ": keep-alive\n\n"

    return EventStream(events(after))


def _turn(hub: Hub, mirror: Mirror, run: RunView) -> Json:
    facts, message = _summary(hub, mirror, run), run.message
    return {name: facts[name] for name in ("run_id", "workflow_id", "status", "created_at", "updated_at")} | {
        "kind": "run" if message.flow and not message.flow.is_agent else "chat",
        "prompt": message.text,
        "attachments": [{"$artifact": x.blob, "filename": x.name} for x in message.images]
        + [{"$artifact": x.blob, "filename": x.name} for x in message.files],
        "answer": run.answer or None,
        "answer_meta": None,
        "stats": {"usage": asdict(run.usage)},
    }


async def history(hub: Hub, request: Request) -> Json:
    mirror, run = await _named(hub, request)
    most, total = number(request, "ledger_max_items", 2000), len(run.records)
    skipped = 0 if request.query_params.get("ledger_mode") == "full" or not most else max(total - most, 0)
    items: list[Json] = [
        {"cursor": at, "record": record} for at, record in enumerate(run.records[skipped:], skipped + 1)
    ]
    session = None
    if switch(request.query_params, "include_session"):
        runs = mirror.conversation_runs()[::-1][: number(request, "session_turn_limit", 200)][::-1]
        session = {"session_id": run.origin["session_id"], "turns": [_turn(hub, mirror, each) for each in runs]}
    return {
        "version": 1,
        "generated_at": datetime.now(UTC).isoformat(),
        "root_run_id": run.id,
        "run": _summary(hub, mirror, run),
        "input_data": await _input_of(hub, run),
        "ledgers": {
            run.id: {"total": total, "cursor_start": skipped + bool(items), "cursor_end": total, "items": items}
        },
        "timeline": [
            {name: each["record"][name] for name in ("run_id", "node_id", "status", "started_at", "ended_at")}
            | {"cursor": each["cursor"], "effect_type": (each["record"]["effect"] or {}).get("type")}
            for each in items
        ],
        "session": session,
    }


async def command(hub: Hub, request: Request) -> Json:
    body = await body_of(request)
    kind, payload = field(body, "type", str), field(body, "payload", dict, {})
    if kind not in ("pause", "resume", "cancel", "emit_event"):
        raise UsageError("type must be pause, resume, cancel or emit_event.")
    named, run = await hub.run(field(body, "run_id", str))

    async def apply(handle: SessionHandle, mirror: Mirror) -> Json | None:
        if kind == "emit_event":
            return await client_commands.emit(hub, handle, payload)
        if not mirror.run or mirror.run.id != run.id or mirror.run.status in ENDED:
            raise client_commands.TooLateError("That run has ended.")
        if kind == "cancel":
            await handle.send(Cancel())
        elif kind == "pause":
            await handle.send(Pause())
        elif payload.get("payload") is None:
            await handle.send(Unpause())
        else:
            await client_commands.answer(
                handle, mirror, field(payload, "wait_key", str, ""), field(payload, "payload", dict)
            )
        return None

    return await client_commands.once(hub, named.id, body, apply)


ROUTES = (
    route("POST", "/runs/start", start),
    route("GET", "/runs", listing),
    route("GET", "/runs/{run}", summary),
    route("GET", "/runs/{run}/input_data", input_data),
    route("GET", "/runs/{run}/ledger", ledger),
    route("GET", "/runs/{run}/ledger/stream", stream),
    route("GET", "/runs/{run}/history_bundle", history),
    route("POST", "/commands", command),
)
