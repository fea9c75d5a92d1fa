"""The workspace's files. The fields by which a client would set another scope are ignored."""

import asyncio
from dataclasses import asdict
from pathlib import Path

from starlette.requests import Request

from wakeline.config.workspace.workspace import Workspace
from wakeline.core.errors import ToolError
from wakeline.core.fuzzy import best_matches
from wakeline.core.text import one_line, revealed
from wakeline.core.values import Json
from wakeline.gateway.http import RefusalError, field, query_number
from wakeline.gateway.routes.endpoint import route
from wakeline.gateway.sessions.hub import Hub
from wakeline.host.display import markup
from wakeline.host.display.files import Files
from wakeline.host.session.attachments import largest_bytes
from wakeline.host.session.mentions import mention, paths_ahead
from wakeline.host.session.symbol_mentions import Suggestion
from wakeline.host.workspace.remote_limits import outside_error

_MOST_LISTED = 2000
_MOST_MATCHES_CHECKED = 1000


def _resolve(workspace: Workspace, name: str) -> Path:
    """Return the path of a file or folder that a client may be shown. This reads the disk."""
    try:
        path = workspace.resolve(name)
    except ToolError:
        raise outside_error(name) from None
    if workspace.may_hold_secrets(path):
        raise RefusalError(403, f"Files like {one_line(name)} usually hold secrets, so they are not served.")
    return path


async def readable_file(hub: Hub, workspace: Workspace, name: str) -> Path:
    """Return the path of a file that a client may read, or refuse the request."""
    path = await asyncio.to_thread(_resolve, workspace, name)
    if block := await hub.workspace.why_unreadable(workspace, name):
        raise RefusalError(403, f"Reading {one_line(name)} is {block}")
    if not await asyncio.to_thread(path.is_file):
        raise RefusalError(404, f"{one_line(name)} is not a file.")
    return path


async def _files_of_session(hub: Hub, request: Request) -> Files:
    workspace = await hub.workspace_of(request.query_params.get("session_id", ""))
    return Files(workspace, await hub.workspace.secrets(workspace))


async def search_files(hub: Hub, request: Request) -> Json:
    files = await _files_of_session(hub, request)
    paths = await asyncio.to_thread(_search, files, request.query_params.get("query", ""))
    limit = query_number(request, "limit", default=20, most=200)
    return {"items": [{"path": path} for path in paths[:limit]]}


def _search(files: Files, query: str) -> list[str]:
    workspace = files.workspace
    matches = best_matches(query, (path for path in files.paths() if not path.endswith("/")))
    return [path for path in matches[:_MOST_MATCHES_CHECKED] if not workspace.may_hold_secrets(workspace.locate(path))]


async def complete_mention(hub: Hub, request: Request) -> Json:
    """Return the symbols that complete a mention, in their place among the paths. With no symbols, return nothing."""
    files = await _files_of_session(hub, request)
    typed = request.query_params.get("query", "")
    symbols = await hub.workspace.symbols(files.workspace, typed)
    if not symbols:
        return {"items": []}
    paths = await asyncio.to_thread(_search, files, typed)
    offered = [Suggestion(mention(path), path) for path in paths]
    ahead = paths_ahead(typed, paths)
    offered[ahead:ahead] = symbols
    limit = query_number(request, "limit", default=20, most=200)
    return {"items": [asdict(each) for each in offered[:limit]]}


async def list_folder(hub: Hub, request: Request) -> Json:
    files = await _files_of_session(hub, request)
    name = request.query_params.get("path", "")
    if not await asyncio.to_thread(lambda: _resolve(files.workspace, name or ".").is_dir()):
        raise RefusalError(404, f"{one_line(name)} is not a folder.")
    entries = await asyncio.to_thread(files.listing, name)
    items = [
        {"path": entry.path, "name": revealed(entry.name, inline=True), "folder": entry.is_folder}
        for entry in entries[:_MOST_LISTED]
    ]
    return {"items": items, "more": len(entries) - len(items)}


async def get_text(hub: Hub, request: Request) -> Json:
    files = await _files_of_session(hub, request)
    name = field(request.query_params, "path", str)
    path = await readable_file(hub, files.workspace, name)
    text, remark = await asyncio.to_thread(files.text, name)
    return {"tree": await asyncio.to_thread(markup.code, text, file_name=path.name), "remark": remark}


async def get_policy(hub: Hub, _: Request) -> Json:
    workspace = await hub.workspace_of()
    return {
        "ok": True,
        "policy": {
            "target": "server",
            "mounts": [{"name": name} for name in workspace.mounts],
            "max_attachment_bytes": largest_bytes(),
            "client_workspace_scope_overrides": False,
            "allowed_access_modes": ["workspace_only", "workspace_or_allowed"],
        },
    }


ROUTES = (
    route("GET", "/files/search", search_files),
    route("GET", "/files/symbols", complete_mention),
    route("GET", "/files/list", list_folder),
    route("GET", "/files/text", get_text),
    route("GET", "/workspace/policy", get_policy),
)
