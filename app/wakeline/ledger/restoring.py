"""Putting versions back on the disk. It can be stopped anywhere and begun again with the same changes."""

import os
import shutil
import stat
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from wakeline.config.files import sync_folder
from wakeline.config.ignoring import CACHES
from wakeline.config.writing import drafting, folder_locked, give_owner, write_new
from wakeline.core.values import Delta
from wakeline.core.versions import blob_of, kind, mode_of
from wakeline.ledger.blobs import Blobs
from wakeline.ledger.contents import is_reachable, look


class _StaysError(Exception):
    """Its text says why."""


def restore(root: Path, blobs: Blobs, changes: Sequence[Delta]) -> dict[str, str]:
    """Each path goes from `before` to `after`. Gives those that had to stay as they are, each with the reason."""
    restorer, left = _Restorer(root, blobs), {}
    downwards = sorted(changes, key=lambda delta: delta.path.split("/"))
    passes: list[tuple[Callable[[Delta, Path], None], list[Delta]]] = [
        (restorer.open_folder, downwards),
        (restorer.remove, downwards[::-1]),
        (restorer.make, downwards),
        (restorer.set_folder_mode, downwards[::-1]),
    ]
    for step, ordered in passes:
        for delta in (each for each in ordered if each.path not in left):
            try:
                with _writable((root / delta.path).parent):
                    step(delta, root / delta.path)
            except _StaysError as error:
                left[delta.path] = str(error)
            except OSError as error:
                left[delta.path] = (error.strerror or "the system refused").lower()
    for folder in {(root / delta.path).parent for delta in changes}:
        with suppress(OSError):
            sync_folder(folder)
    return left


@contextmanager
def _writable(folder: Path) -> Iterator[None]:
    """A command may have written in a read-only folder by opening it for a moment. So do we."""
    closed = folder.is_dir() and not folder.is_symlink() and not os.access(folder, os.W_OK) and is_reachable(folder)
    if closed:
        folder.chmod((mode := stat.S_IMODE(folder.stat().st_mode)) | 0o200)
    try:
        yield
    finally:
        if closed:
            folder.chmod(mode)


class _Restorer:
    def __init__(self, root: Path, blobs: Blobs) -> None:
        self._root = root
        self._blobs = blobs

    def _is_due(self, delta: Delta) -> bool:
        """Asked just before each change, so that only contents that have been set aside are ever overwritten."""
        now = look(self._root, self._blobs, delta.path)
        if now == delta.after or kind(now) == kind(delta.after) == "folder":
            return False
        half_way = not now and _needs_removal(delta)
        if now != delta.before and not half_way and not kind(now) == kind(delta.before) == "folder":
            raise _StaysError("it has just been changed")
        return True

    def _contents(self, delta: Delta) -> bytes:
        data = self._blobs.get(blob) if (blob := blob_of(delta.after)) else b""
        if data is None:
            raise _StaysError("its earlier contents have been lost from the state folder")
        return data

    def open_folder(self, delta: Delta, path: Path) -> None:
        if kind(delta.before) == "folder" and look(self._root, self._blobs, delta.path) == delta.before:
            path.chmod(mode_of(delta.before) | 0o700)

    def remove(self, delta: Delta, path: Path) -> None:
        if not (_needs_removal(delta) and self._is_due(delta) and os.path.lexists(path) and is_reachable(path)):
            return
        self._contents(delta)
        if kind(delta.before) != "folder":
            path.unlink()
            return
        inside = list(path.iterdir())
        if any(each.name not in CACHES for each in inside):
            path.chmod(mode_of(delta.before))
            raise _StaysError("it holds other files")
        for cache in inside:
            shutil.rmtree(cache) if cache.is_dir() and not cache.is_symlink() else cache.unlink()
        path.rmdir()

    def make(self, delta: Delta, path: Path) -> None:
        if not delta.after or not self._is_due(delta):
            return
        if not is_reachable(path):
            raise _StaysError("a link now stands where its folder was")
        data = self._contents(delta)
        path.parent.mkdir(parents=True, exist_ok=True)
        if kind(delta.after) == "folder":
            path.mkdir(0o700)
            return
        with folder_locked(path.parent), drafting(path) as draft:
            if kind(delta.after) == "link":
                draft.symlink_to(os.fsdecode(data))
            else:
                write_new(draft, data)
                give_owner(draft, path.lstat() if os.path.lexists(path) else path.parent.stat())
                draft.chmod(mode_of(delta.after))
            self._is_due(delta)

    def set_folder_mode(self, delta: Delta, path: Path) -> None:
        if kind(delta.after) == "folder":
            path.chmod(mode_of(delta.after))


def _needs_removal(delta: Delta) -> bool:
    """Otherwise one rename replaces it."""
    return bool(delta.before) and (
        not delta.after or (kind(delta.before) == "folder") != (kind(delta.after) == "folder")
    )
