"""What outlasts a session: MemAct's memory, and notes."""

import hashlib
import json
import os
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from wakeline.config.files import locked, write_private
from wakeline.core.codec import build, plain
from wakeline.core.errors import StorageError, UsageError
from wakeline.core.values import Note, Statement

T = TypeVar("T", Note, Statement)


class Shelf:
    """A list of each kind for each workspace. The workspace "" stands for all of them."""

    def __init__(self, folder: Path | None) -> None:
        """With no folder they stay in memory."""
        self._folder = folder
        self._memory: dict[str, bytes] = {}

    def read(self, kind: type[T], workspace: str) -> tuple[T, ...] | None:
        """None if there is no such list. Raises UsageError for one that is damaged."""
        name = _name(kind, workspace)
        path = (self._folder or Path()) / name
        try:
            data = path.read_bytes() if self._folder else self._memory[name]
        except (FileNotFoundError, NotADirectoryError, KeyError):
            return None
        except OSError as error:
            raise UsageError(f"{path} cannot be read: {error.strerror}.") from error
        try:
            items = tuple(build(kind, item) for item in json.loads(data)["items"])
            " ".join(value for item in items for value in plain(item).values() if not isinstance(value, list))
        except (ValueError, KeyError, TypeError, RecursionError):
            raise UsageError(f"{path} is damaged, and is left as it is. Mend or delete it.") from None
        return items

    def change(self, kind: type[T], workspace: str, how: Callable[[tuple[T, ...] | None], tuple[T, ...]]) -> None:
        """Under a lock, so that sessions side by side keep each other's changes."""

        def changed() -> bytes:
            items = plain(how(self.read(kind, workspace)))
            return json.dumps({"workspace": workspace, "items": items}, indent=1).encode()

        if not self._folder:
            self._memory[_name(kind, workspace)] = changed()
            return
        try:
            with locked(self._folder / "lock"):
                write_private(self._folder / _name(kind, workspace), changed())
        except OSError as error:
            raise StorageError(f"Cannot write to {self._folder}: {error.strerror}.") from error


def _name(kind: type, workspace: str) -> str:
    place = hashlib.sha256(os.fsencode(workspace)).hexdigest()[:16] if workspace else "global"
    return f"{place}.{'notes' if kind is Note else 'memory'}.json"
