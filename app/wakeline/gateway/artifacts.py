"""A session's artifacts, as the protocol refers to them."""

from typing import Any
from urllib.parse import quote

from starlette.responses import Response

from wakeline.core import events as e
from wakeline.core.errors import UsageError
from wakeline.core.json_values import as_object, as_text
from wakeline.core.text import one_line
from wakeline.core.values import Artifact, Attachment, Image, Json
from wakeline.gateway.http import RefusalError
from wakeline.gateway.mirror import Mirror
from wakeline.host.handle.stored import StoredSessions
from wakeline.host.session.artifacts import TEXT, media_type
from wakeline.host.session.attachments import check_image_size


def reference(artifact: Artifact, run_id: str) -> Json:
    modality = artifact.media_type.partition("/")[0].replace("application", "file")
    return {
        **dict.fromkeys(("$artifact", "artifact_id", "sha256"), artifact.blob),
        "run_id": run_id,
        "filename": artifact.name,
        "content_type": artifact.media_type,
        "modality": modality,
        **({"source_path": artifact.source_path} if artifact.source_path else {}),
    }


def carried_by(mirror: Mirror, message: e.MessageSent | e.MessageQueued | e.MessageDelivered) -> list[Json]:
    """For a message that goes back into the prompt. Files that it only mentions are attached again by its text."""
    both: tuple[Attachment | Image, ...] = (*message.images, *message.files)
    return [reference(mirror.artifacts[x.blob][0], "") for x in both if x.blob in mirror.artifacts]


def find(mirror: Mirror, given: Any) -> Artifact:
    """By its id, or by a reference."""
    key = (
        given
        if isinstance(given, str)
        else as_text(as_object(given).get("$artifact") or as_object(given).get("artifact_id"))
    )
    if key not in mirror.artifacts:
        raise RefusalError(404, f"This session has no artifact {one_line(key, 70)!r}.")
    return mirror.artifacts[key][0]


async def contents(stored: StoredSessions, artifact: Artifact) -> bytes:
    if (data := await stored.blob(artifact.blob)) is None:
        raise RefusalError(404, f"The stored copy of {artifact.name} was lost.")
    return data


def download(artifact: Artifact, data: bytes) -> Response:
    disposition = f"attachment; filename*=UTF-8''{quote(artifact.name, safe='')}"
    return Response(data, headers={"content-disposition": disposition}, media_type=media_type(data))


def attached(mirror: Mirror, references: list[Any]) -> tuple[Image | Attachment, ...]:
    made: list[Image | Attachment] = []
    for artifact in dict.fromkeys(find(mirror, each) for each in references):
        if artifact.media_type.startswith("image/"):
            check_image_size(artifact.name, artifact.size)
            made.append(Image(artifact.blob, artifact.media_type, artifact.name))
        elif artifact.media_type == TEXT:
            made.append(Attachment(artifact.source_path or artifact.name, artifact.blob))
        else:
            raise UsageError(f"{artifact.name} is neither UTF-8 text nor a PNG, JPEG, GIF or WebP image.")
    return tuple(made)
