"""Contents stored once, by hash."""

import hashlib
from pathlib import Path

from wakeline.config.files import write_private
from wakeline.core.errors import StorageError


class Blobs:
    def __init__(self, folder: Path | None) -> None:
        """With no folder they stay in memory."""
        self._folder = folder
        self._memory: dict[str, bytes] = {}

    def put(self, data: bytes, *, sync: bool = True) -> str:
        """Without `sync` a power cut may lose it, which `get` notices."""
        digest = hashlib.sha256(data).hexdigest()
        if self._folder is None:
            self._memory[digest] = data
        else:
            path = self._folder / digest[:2] / digest
            try:
                if not path.exists() or path.stat().st_size != len(data):
                    write_private(path, data, sync=sync)
            except OSError as error:
                raise StorageError(f"Cannot write to {self._folder}: {error.strerror}.") from error
        return digest

    def get(self, digest: str) -> bytes | None:
        """None when it is lost or damaged."""
        if self._folder is None:
            return self._memory.get(digest)
        try:
            data = (self._folder / digest[:2] / digest).read_bytes()
        except OSError:
            return None
        return data if hashlib.sha256(data).hexdigest() == digest else None
