"""Where a session can go back to, and what that would do."""

from starlette.requests import Request

from wakeline.core.text import for_terminal, one_line
from wakeline.core.timeline import points
from wakeline.core.values import Json
from wakeline.gateway.http import field
from wakeline.gateway.routes.endpoint import route
from wakeline.gateway.sessions.hub import Hub
from wakeline.host.display import markup
from wakeline.host.screens import LoadSnapshot, Redo, RewindTarget, RewindTo
from wakeline.host.session.previews import position
from wakeline.host.session.rewinds import describe


async def list_points(hub: Hub, request: Request) -> Json:
    mirror = await hub.mirror(request.path_params["session"])
    items = [
        {"seq": point.record.seq, "step": not point.message, "text": for_terminal(one_line(describe(point)))}
        for point in points(mirror.records)
    ]
    return {"items": items, "seen": position(mirror.id, mirror.records)}


async def preview_rewind(hub: Hub, request: Request) -> Json:
    return await _preview(hub, request, RewindTo(request.path_params["seq"]))


async def preview_redo(hub: Hub, request: Request) -> Json:
    return await _preview(hub, request, Redo(request.path_params["seq"]))


async def preview_load(hub: Hub, request: Request) -> Json:
    return await _preview(hub, request, LoadSnapshot(field(request.query_params, "name", str)))


async def _preview(hub: Hub, request: Request, target: RewindTarget) -> Json:
    async with hub.holding(request.path_params["session"]) as handle:
        preview = await handle.rewinds.preview(target)
    files = [
        {
            "path": file.path,
            "heading": for_terminal(file.restored.heading),
            "can_merge": bool(file.merged),
            "conflict": file.conflict,
            "diff": markup.diff(file.restored.diff) if file.restored.diff else None,
        }
        for file in preview.files
    ]
    remarks = [for_terminal(remark.text) for remark in preview.remarks]
    return {"files": files, "remarks": remarks, "seen": preview.position, "preview": preview.key}


ROUTES = (
    route("GET", "/sessions/{session}/rewind", list_points),
    route("GET", "/sessions/{session}/rewind/{seq:int}", preview_rewind),
    route("GET", "/sessions/{session}/redo/{seq:int}", preview_redo),
    route("GET", "/sessions/{session}/load", preview_load),
)
