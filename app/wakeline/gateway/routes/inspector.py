"""A session's events and model calls, for the web app's ledger pane and inspector."""

import asyncio

from starlette.requests import Request

from wakeline.core import events as e
from wakeline.core.codec import encode
from wakeline.core.text import for_terminal, one_line, to_json
from wakeline.core.values import Json
from wakeline.gateway.http import LARGEST_NUMBER, RefusalError, query_number
from wakeline.gateway.routes.endpoint import route
from wakeline.gateway.sessions.hub import Hub
from wakeline.host.display import markup
from wakeline.host.display.event_summaries import kind_of, summarise_event, thread_name
from wakeline.host.display.inspection import ModelCall

_EVENTS_AT_ONCE = 500
_LONGEST_SUMMARY = 200
_LARGEST_PARTS_SHOWN = 20


async def list_events(hub: Hub, request: Request) -> Json:
    """Return the latest of the events between `after` and `before`."""
    mirror = await hub.mirror(request.path_params["session"])
    start = mirror.index_of(query_number(request, "after", default=0) + 1)
    end = mirror.index_of(query_number(request, "before", default=LARGEST_NUMBER))
    return {"items": [_summary(record) for record in mirror.records[max(start, end - _EVENTS_AT_ONCE) : end]]}


async def inspect(hub: Hub, request: Request) -> Json:
    """Return an event, and the model call that it belongs to. The seq 0 means the latest call."""
    records = list((await hub.mirror(request.path_params["session"])).records)
    seq = request.path_params["seq"]
    record = next((record for record in records if record.seq == seq), None)
    if seq and not record:
        raise RefusalError(404, f"This session has no event {seq}.")
    secrets = await hub.workspace.secrets()
    answer: Json = {"event": None}
    if record:
        answer["event"] = await asyncio.to_thread(lambda: _json_tree(secrets.mask_all(encode(record))))
        if kind_of(record.event).group != "model":
            return answer
    if call := await hub.host.stored.model_call(records, secrets, seq or None):
        answer |= await asyncio.to_thread(_call_data, call)
    return answer


def _summary(record: e.Record) -> Json:
    group, kind = kind_of(record.event)
    return {
        "seq": record.seq,
        "time": record.time,
        "thread": thread_name(record.thread),
        "gist": for_terminal(one_line(summarise_event(record.event), _LONGEST_SUMMARY)),
        "group": group,
        "kind": kind,
    }


def _call_data(call: ModelCall) -> Json:
    comparison = call.compare()
    tokens_by_kind, tokens_by_source = call.tokens()
    largest_sources = [(for_terminal(name), tokens) for name, tokens in tokens_by_source[:_LARGEST_PARTS_SHOWN]]
    return {
        "call": {"number": call.number, "requests": call.requests, "seq": call.record.seq},
        "parts": [{"title": for_terminal(part.title), "text": for_terminal(part.text)} for part in call.parts],
        "request": _json_tree(call.body),
        "raw": call.raw or "",
        "response": _json_tree(call.response),
        "tokens": {"kinds": tokens_by_kind, "parts": largest_sources},
        "changes": {"verdict": for_terminal(comparison.verdict), "diff": markup.diff("\n".join(comparison.lines))},
    }


def _json_tree(value: object) -> markup.Tree:
    return markup.code(to_json(value, indent=2), "json")


ROUTES = (
    route("GET", "/sessions/{session}/events", list_events),
    route("GET", "/sessions/{session}/events/{seq:int}", inspect),
)
