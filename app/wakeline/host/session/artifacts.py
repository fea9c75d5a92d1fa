"""Keeping the files that clients send or are given. Each is a blob that an event of its session names."""

import asyncio

from wakeline.core import events as e
from wakeline.core.masked_text import decode_and_mask
from wakeline.core.text import is_binary, one_line, well_formed
from wakeline.core.values import Artifact
from wakeline.engine.disk import open_ledger
from wakeline.ledger.journal import Journal
from wakeline.tools.readers.signatures import image_type, is_pdf

TEXT = "text/plain"
PDF = "application/pdf"
_LONGEST_NAME = 200
# Each is an offset, the bytes that are there, and the type that they mark.
_SOUND_SIGNATURES = (
    (8, b"WAVE", "audio/wav"),
    (0, b"\x1a\x45\xdf\xa3", "audio/webm"),
    (0, b"OggS", "audio/ogg"),
    (0, b"fLaC", "audio/flac"),
    (0, b"ID3", "audio/mpeg"),
    (0, b"\xff\xfb", "audio/mpeg"),
    (0, b"\xff\xf3", "audio/mpeg"),
    (4, b"ftyp", "audio/mp4"),
)


def media_type(data: bytes) -> str:
    """Return the type by the bytes alone, and never one that a browser would run. A page or a drawing is only text."""
    if image := image_type(data):
        return image
    if is_pdf(data):
        return PDF
    if not is_binary(data):
        return TEXT
    for offset, signature, sound in _SOUND_SIGNATURES:
        if data.startswith(signature, offset):
            return sound
    return "application/octet-stream"


async def store_artifact(journal: Journal, data: bytes, name: str, source_path: str = "") -> Artifact:
    kind = media_type(data)

    def put() -> Artifact:
        kept = data
        if kind == TEXT:
            kept = decode_and_mask(data, journal.secrets).encode()
        shown_name = one_line(well_formed(name), _LONGEST_NAME) or "file"
        return Artifact(journal.blobs.put(kept), shown_name, kind, size=len(kept), source_path=source_path)

    artifact = await asyncio.to_thread(put)
    await open_ledger(journal)
    journal.append(e.ArtifactStored(artifact))
    return artifact
