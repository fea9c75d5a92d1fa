"""Requests to a session's flow run, from processes that cannot write its ledger.

Each request is a file in the session's folder, which stays until it has been acted on.
"""

import json
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from wakeline.config.disk.private_files import write_private
from wakeline.core.errors import StorageError
from wakeline.core.values import Json


@dataclass(frozen=True, slots=True)
class EmitEvent:
    """Asks to wake whatever waits for one of these keys."""

    event: Json
    keys: tuple[str, ...]


@dataclass(frozen=True, slots=True)
class SteerRun:
    action: Literal["pause", "unpause", "cancel"]


Request = EmitEvent | SteerRun


@dataclass(frozen=True, slots=True)
class PendingRequest:
    path: Path  # Whoever acts on the request deletes this file, which tells the sender.
    request: Request | None  # None if this version of wakeline does not understand it.


def send(session_folder: Path, name: str, request: Request) -> Path:
    """Leave a request, and return its file. Sending the same name twice leaves one request."""
    path = session_folder / "inbox" / f"{name}.json"
    try:
        write_private(path, json.dumps(_encode(request)).encode())
    except OSError as error:
        raise StorageError(f"Cannot write to {path.parent}: {error.strerror}.") from error
    return path


def pending(session_folder: Path | None) -> list[PendingRequest]:
    """Return the requests that have not been acted on, in the order of their names."""
    if session_folder is None:
        return []
    requests = []
    for path in sorted(session_folder.glob("inbox/*.json")):
        with suppress(OSError, ValueError, TypeError):  # It has just been withdrawn, or is not a file of ours.
            data = dict(json.loads(path.read_bytes()))
            requests.append(PendingRequest(path, _decode(data)))
    return requests


def _encode(request: Request) -> Json:
    match request:
        case EmitEvent():
            return {"do": "emit", "event": request.event, "keys": request.keys}
        case SteerRun():
            return {"do": request.action}


def _decode(data: Json) -> Request | None:
    match data:
        case {"do": "emit", "event": dict(event), "keys": list(keys)}:
            return EmitEvent(event, tuple(keys))
        case {"do": "pause" | "unpause" | "cancel"}:
            return SteerRun(data["do"])
    return None
