"""What outlasts a session: MemAct's memory, and notes."""

import hashlib
import json
import os
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from wakeline.config.disk.private_files import locked, write_private
from wakeline.core.codec import build, plain
from wakeline.core.errors import StorageError, UsageError
from wakeline.core.values import Note, Statement

T = TypeVar("T", Note, Statement)


class MemoryStore:
    """Keeps a list of notes and a list of statements for each workspace. The workspace "" stands for all of them."""

    def __init__(self, folder: Path | None) -> None:
        """Keep the lists in `folder`, or in memory if it is None."""
        self._folder = folder
        self._memory: dict[str, bytes] = {}

    def read(self, kind: type[T], workspace: str) -> tuple[T, ...] | None:
        """Return a list, or None if there is no such list. Raise UsageError for one that is damaged."""
        name = _file_name(kind, workspace)
        path = (self._folder or Path()) / name
        try:
            data = path.read_bytes() if self._folder else self._memory[name]
        except (FileNotFoundError, NotADirectoryError, KeyError):
            return None
        except OSError as error:
            raise UsageError(f"{path} cannot be read: {error.strerror}.") from error
        try:
            items = tuple(build(kind, item) for item in json.loads(data)["items"])
        except (ValueError, KeyError, TypeError, RecursionError):
            raise UsageError(f"{path} is damaged, and is left as it is. Mend or delete it.") from None
        return items

    def change(self, kind: type[T], workspace: str, update: Callable[[tuple[T, ...] | None], tuple[T, ...]]) -> None:
        """Replace a list by what `update` makes of it, under a lock, so that sessions keep each other's changes."""

        def changed() -> bytes:
            items = plain(update(self.read(kind, workspace)))
            return json.dumps({"workspace": workspace, "items": items}, indent=1).encode()

        if not self._folder:
            self._memory[_file_name(kind, workspace)] = changed()
            return
        try:
            with locked(self._folder / "lock"):
                write_private(self._folder / _file_name(kind, workspace), changed())
        except OSError as error:
            raise StorageError(f"Cannot write to {self._folder}: {error.strerror}.") from error


def _file_name(kind: type, workspace: str) -> str:
    scope = hashlib.sha256(os.fsencode(workspace)).hexdigest()[:16] if workspace else "global"
    return f"{scope}.notes.json" if kind is Note else f"{scope}.memory.json"
