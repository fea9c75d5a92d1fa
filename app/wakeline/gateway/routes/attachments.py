"""Storing attachments as a session's artifacts, and giving artifacts back."""

import asyncio

from starlette.requests import Request
from starlette.responses import Response

from wakeline.core.text import size
from wakeline.core.values import Artifact, Json
from wakeline.gateway.http import MOST_FORM_FIELDS, RefusalError, body_of, field, query_number, uploaded_file
from wakeline.gateway.routes.endpoint import route
from wakeline.gateway.routes.files import readable_file
from wakeline.gateway.sessions import artifacts
from wakeline.gateway.sessions.hub import Hub
from wakeline.gateway.sessions.ids import SESSION_RUN_PREFIX
from wakeline.gateway.sessions.mirror import Mirror, StoredArtifact
from wakeline.host.session.attachments import largest_bytes


async def upload(hub: Hub, request: Request) -> Json:
    async with request.form(max_files=1, max_fields=MOST_FORM_FIELDS) as form:
        file = uploaded_file(form)
        _check_size(file.size or 0)
        path = field(form, "filename", str, default="") or file.filename or ""
        session_id = field(form, "session_id", str)
        data = await file.read()
    async with hub.holding(session_id, create=True) as handle:
        artifact = await handle.remote.store_artifact(data, name=path.rpartition("/")[2])
    return _acknowledge(session_id, artifact)


async def ingest(hub: Hub, request: Request) -> Json:
    """Attach a file of the workspace. The fields by which a client would set another scope are ignored."""
    body = await body_of(request)
    session_id = field(body, "session_id", str)
    workspace = await hub.workspace_of(session_id)
    path = await readable_file(hub, workspace, field(body, "path", str))
    _check_size((await asyncio.to_thread(path.stat)).st_size)
    data = await asyncio.to_thread(path.read_bytes)
    source_path = workspace.name(path)
    async with hub.holding(session_id, create=True) as handle:
        artifact = await handle.remote.store_artifact(data, path.name, source_path)
    return _acknowledge(session_id, artifact)


def _check_size(byte_count: int) -> None:
    if byte_count > largest_bytes():
        raise RefusalError(
            413, f"That is {size(byte_count)}, over the limit of {size(largest_bytes())} for an attachment."
        )


def _acknowledge(session_id: str, artifact: Artifact) -> Json:
    run_id = SESSION_RUN_PREFIX + session_id
    return {"ok": True, "run_id": run_id, "attachment": artifacts.reference_to(artifact, run_id)}


async def _mirror_of_run(hub: Hub, request: Request) -> Mirror:
    return await hub.mirror(await hub.session_of(request.path_params["run"]))


async def list_artifacts(hub: Hub, request: Request) -> Json:
    mirror = await _mirror_of_run(hub, request)
    newest_first = list(reversed(mirror.artifacts.values()))
    limit = query_number(request, "limit", default=200)
    return {"items": [_artifact_data(stored) for stored in newest_first[:limit]]}


def _artifact_data(stored: StoredArtifact) -> Json:
    artifact = stored.artifact
    return {
        "artifact_id": artifact.blob,
        "content_type": artifact.media_type,
        "size_bytes": artifact.size or None,
        "created_at": stored.time,
        "filename": artifact.name,
        "sha256": artifact.blob,
        "tags": {"path": artifact.source_path} if artifact.source_path else {},
    }


async def download(hub: Hub, request: Request) -> Response:
    mirror = await _mirror_of_run(hub, request)
    artifact = artifacts.find(mirror, request.path_params["artifact"])
    return artifacts.as_download(artifact, await artifacts.read(hub.host.stored, artifact))


ROUTES = (
    route("POST", "/attachments/upload", upload),
    route("POST", "/attachments/ingest", ingest),
    route("GET", "/runs/{run}/artifacts", list_artifacts),
    route("GET", "/runs/{run}/artifacts/{artifact}/content", download),
)
