"""Letters for a session from the processes that cannot write its ledger. Each stays until it has been acted on."""

import json
from contextlib import suppress
from pathlib import Path

from wakeline.config.files import write_private
from wakeline.core.errors import StorageError
from wakeline.core.values import Json


def post(session_folder: Path, name: str, letter: Json) -> Path:
    """They are read in the order of their names. Posting one name twice leaves one letter."""
    path = session_folder / "inbox" / f"{name}.json"
    try:
        write_private(path, json.dumps(letter).encode())
    except OSError as error:
        raise StorageError(f"Cannot write to {path.parent}: {error.strerror}.") from error
    return path


def letters(session_folder: Path | None) -> list[tuple[Path, Json]]:
    found = []
    for path in sorted(session_folder.glob("inbox/*.json")) if session_folder else ():
        with suppress(OSError, ValueError, TypeError):  # It has just been taken back, or is none of ours.
            found.append((path, dict(json.loads(path.read_bytes()))))
    return found
