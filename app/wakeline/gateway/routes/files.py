"""Attachments, artifacts, sound, and the workspace's files."""

import asyncio
from pathlib import Path

from starlette.datastructures import UploadFile
from starlette.requests import Request
from starlette.responses import Response

from wakeline.config.workspace.workspace import Workspace
from wakeline.core.errors import ToolError, UsageError
from wakeline.core.fuzzy import best_matches
from wakeline.core.text import one_line, revealed, size
from wakeline.core.values import Json
from wakeline.gateway import artifacts, markup
from wakeline.gateway.http import RefusalError, body_of, field, number
from wakeline.gateway.hub import HOLDER, Hub
from wakeline.gateway.routing import route
from wakeline.host.display.files import Files
from wakeline.host.remote_limits import outside_error
from wakeline.host.session.attachments import largest_bytes

_MOST_LISTED = 2000


def _check_size(byte_count: int) -> None:
    if byte_count > largest_bytes():
        raise RefusalError(
            413, f"That is {size(byte_count)}, over the limit of {size(largest_bytes())} for an attachment."
        )


async def _keep(hub: Hub, session_id: str, data: bytes, name: str, source_path: str = "") -> Json:
    async with hub.holding(session_id, create=True) as handle:
        artifact = await handle.remote.store_artifact(data, name, source_path)
    return {"ok": True, "run_id": HOLDER + session_id, "attachment": artifacts.reference(artifact, HOLDER + session_id)}


async def upload(hub: Hub, request: Request) -> Json:
    async with request.form(max_files=1, max_fields=20) as form:
        if not isinstance(file := form.get("file"), UploadFile):
            raise UsageError("The form needs a file.")
        _check_size(file.size or 0)
        name = field(form, "filename", str, "") or file.filename or ""
        return await _keep(hub, field(form, "session_id", str), await file.read(), name.rpartition("/")[2])


def _inside(workspace: Workspace, text: str) -> Path:
    """Return the path of a file or folder that a client may be shown. This reads the disk."""
    try:
        path = workspace.resolve(text)
    except ToolError:
        raise outside_error(text) from None
    if workspace.may_hold_secrets(path):
        raise RefusalError(403, f"Files like {one_line(text)} usually hold secrets, so they are not served.")
    return path


async def _readable(hub: Hub, workspace: Workspace, text: str) -> Path:
    path = await asyncio.to_thread(_inside, workspace, text)
    if block := await hub.workspace.why_unreadable(workspace, text):
        raise RefusalError(403, f"Reading {one_line(text)} is {block}")
    if not await asyncio.to_thread(path.is_file):
        raise RefusalError(404, f"{one_line(text)} is not a file.")
    return path


async def ingest(hub: Hub, request: Request) -> Json:
    """The fields that would set another scope are ignored, here and in a search."""
    body = await body_of(request)
    workspace = await hub.workspace_of(session_id := field(body, "session_id", str))
    path = await _readable(hub, workspace, field(body, "path", str))
    _check_size((await asyncio.to_thread(path.stat)).st_size)
    return await _keep(hub, session_id, await asyncio.to_thread(path.read_bytes), path.name, workspace.name(path))


async def listing(hub: Hub, request: Request) -> Json:
    mirror = await hub.mirror(await hub.session_of(request.path_params["run"]))
    items = [
        {"artifact_id": each.blob, "content_type": each.media_type, "size_bytes": each.size or None, "created_at": time}
        | {"filename": each.name, "sha256": each.blob, "tags": {"path": each.source_path} if each.source_path else {}}
        for each, time in reversed(mirror.artifacts.values())
    ]
    return {"items": items[: number(request, "limit", 200)]}


async def content(hub: Hub, request: Request) -> Response:
    mirror = await hub.mirror(await hub.session_of(request.path_params["run"]))
    artifact = artifacts.find(mirror, request.path_params["artifact"])
    return artifacts.download(artifact, await artifacts.contents(hub.host.stored, artifact))


async def transcribe(hub: Hub, request: Request) -> Json:
    body, run_id = await body_of(request), request.path_params["run"]
    async with hub.holding(session_id := await hub.session_of(run_id)) as handle:
        sound = artifacts.find(await hub.mirror(session_id), body.get("audio_artifact"))
        data = await artifacts.contents(hub.host.stored, sound)
        text = await handle.remote.transcribe(data, sound.media_type, field(body, "language", str, ""))
        stored = artifacts.reference(await handle.remote.store_artifact(text.encode(), "transcript.txt"), run_id)
    return {
        "ok": True,
        "run_id": run_id,
        "request_id": body.get("request_id"),
        "text": text,
        "transcript_artifact": stored,
    }


async def speak(hub: Hub, request: Request) -> Json:
    body, run_id = await body_of(request), request.path_params["run"]
    text, voice, form = field(body, "text", str), field(body, "voice", str, ""), field(body, "format", str, "wav")
    async with hub.holding(await hub.session_of(run_id), create=True) as handle:
        sound = await handle.remote.store_artifact(await handle.remote.speak(text, voice, form), f"speech.{form}")
    stored = artifacts.reference(sound, run_id)
    return {"ok": True, "run_id": run_id, "request_id": body.get("request_id"), "audio_artifact": stored}


async def _files(hub: Hub, request: Request) -> Files:
    workspace = await hub.workspace_of(request.query_params.get("session_id", ""))
    return Files(workspace, await hub.workspace.secrets(workspace))


async def search(hub: Hub, request: Request) -> Json:
    files, query = await _files(hub, request), request.query_params.get("query", "")

    def find() -> list[str]:
        matches = best_matches(query, (path for path in files.paths() if not path.endswith("/")))
        return [path for path in matches[:1000] if not files.workspace.may_hold_secrets(files.workspace.locate(path))]

    found = await asyncio.to_thread(find)
    return {"items": [{"path": path} for path in found[: number(request, "limit", 20, 200)]]}


async def folder(hub: Hub, request: Request) -> Json:
    files, name = await _files(hub, request), request.query_params.get("path", "")
    if not await asyncio.to_thread(lambda: _inside(files.workspace, name or ".").is_dir()):
        raise RefusalError(404, f"{one_line(name)} is not a folder.")
    entries = await asyncio.to_thread(files.listing, name)
    items = [
        {"path": x.path, "name": revealed(x.name, inline=True), "folder": x.is_folder} for x in entries[:_MOST_LISTED]
    ]
    return {"items": items, "more": len(entries) - len(items)}


async def text(hub: Hub, request: Request) -> Json:
    files, name = await _files(hub, request), field(request.query_params, "path", str)
    path = await _readable(hub, files.workspace, name)
    shown, remark = await asyncio.to_thread(files.text, name)
    return {"tree": await asyncio.to_thread(markup.code, shown, file_name=path.name), "remark": remark}


async def policy(hub: Hub, _: Request) -> Json:
    return {
        "ok": True,
        "policy": {
            "target": "server",
            "mounts": [{"name": name} for name in (await hub.workspace_of()).mounts],
            "max_attachment_bytes": largest_bytes(),
            "client_workspace_scope_overrides": False,
            "allowed_access_modes": ["workspace_only", "workspace_or_allowed"],
        },
    }


ROUTES = (
    route("POST", "/attachments/upload", upload),
    route("POST", "/attachments/ingest", ingest),
    route("GET", "/runs/{run}/artifacts", listing),
    route("GET", "/runs/{run}/artifacts/{artifact}/content", content),
    route("POST", "/runs/{run}/audio/transcribe", transcribe),
    route("POST", "/runs/{run}/voice/tts", speak),
    route("GET", "/files/search", search),
    route("GET", "/files/list", folder),
    route("GET", "/files/text", text),
    route("GET", "/workspace/policy", policy),
)
