"""Files that clients send or are given. Each is a blob that an event of its session names."""

import asyncio
from typing import Any
from urllib.parse import quote

from starlette.responses import Response

from wakeline.core import events as e
from wakeline.core.errors import UsageError
from wakeline.core.text import is_binary, one_line, well_formed
from wakeline.core.values import Artifact, Attachment, Image, Json
from wakeline.gateway.http import RefusalError
from wakeline.gateway.mirror import Mirror
from wakeline.host.session.attachments import check_image_size
from wakeline.host.session.session import Session
from wakeline.ledger.blobs import Blobs
from wakeline.tools.builtin.read_file import image_type
from wakeline.workflows.definition.pin_values import as_object, as_text

TEXT = "text/plain"
_SOUNDS = {
    (8, b"WAVE"): "audio/wav",
    (0, b"\x1a\x45\xdf\xa3"): "audio/webm",
    (0, b"OggS"): "audio/ogg",
    (0, b"fLaC"): "audio/flac",
    (0, b"ID3"): "audio/mpeg",
    (0, b"\xff\xfb"): "audio/mpeg",
    (0, b"\xff\xf3"): "audio/mpeg",
    (4, b"ftyp"): "audio/mp4",
}


def media_type(data: bytes) -> str:
    """By the bytes alone, and never one that a browser would run. A page or a drawing is only text."""
    is_opaque = is_binary(data) or data.startswith(b"%PDF-")
    sounds = (kind for (at, magic), kind in _SOUNDS.items() if is_opaque and data.startswith(magic, at))
    return image_type(data) or next(sounds, "application/octet-stream" if is_opaque else TEXT)


async def store(session: Session, data: bytes, name: str, source_path: str = "") -> Artifact:
    journal, kind = session.journal, media_type(data)

    def put() -> Artifact:
        kept = data
        if kind == TEXT:
            kept = journal.secrets.mask(data.decode("utf-8-sig", "replace")).replace("\r\n", "\n").encode()
        return Artifact(
            journal.blobs.put(kept), one_line(well_formed(name), 200) or "file", kind, len(kept), source_path
        )

    journal.append(e.ArtifactStored(artifact := await asyncio.to_thread(put)))
    return artifact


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


async def contents(blobs: Blobs, artifact: Artifact) -> bytes:
    if (data := await asyncio.to_thread(blobs.get, artifact.blob)) is None:
        raise RefusalError(404, f"The stored copy of {artifact.name} was lost.")
    return data


def download(artifact: Artifact, data: bytes) -> Response:
    disposition = f"attachment; filename*=UTF-8''{quote(artifact.name, safe='')}"
    return Response(data, headers={"content-disposition": disposition}, media_type=media_type(data))


def attached(mirror: Mirror, references: list[Any]) -> list[Image | Attachment]:
    made: list[Image | Attachment] = []
    for artifact in dict.fromkeys(find(mirror, each) for each in references):
        if artifact.media_type.startswith("image/"):
            check_image_size(artifact.name, artifact.size)
            made.append(Image(artifact.blob, artifact.media_type, artifact.name))
        elif artifact.media_type == TEXT:
            made.append(Attachment(artifact.source_path or artifact.name, artifact.blob))
        else:
            raise UsageError(f"{artifact.name} is neither UTF-8 text nor a PNG, JPEG, GIF or WebP image.")
    return made
