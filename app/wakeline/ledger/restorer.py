"""Putting versions back on the disk. It can be stopped anywhere and begun again with the same changes."""

import os
import shutil
import stat
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass, field
from pathlib import Path

from wakeline.config.atomic_write import drafting, folder_locked, give_owner, write_new
from wakeline.config.files import sync_folder
from wakeline.config.gitignore import CACHES
from wakeline.core.values import Delta
from wakeline.core.versions import blob_of, kind, mode_of
from wakeline.ledger.blobs import Blobs
from wakeline.ledger.contents import is_reachable, look, opened_up


class _StaysError(Exception):
    """Its text says why."""


@dataclass
class Unrestored:
    """The paths that are not as they should be, each with the reason."""

    refused: dict[str, str] = field(default_factory=dict)  # Restoring them would be wrong, or can never be done.
    failed: dict[str, str] = field(default_factory=dict)  # The system refused, and another try may do better.

    def __contains__(self, path: str) -> bool:
        return path in self.refused or path in self.failed


def restore(root: Path, blobs: Blobs, changes: Sequence[Delta]) -> Unrestored:
    """Take each path to its `moved_to`, and then each of the others from `before` to `after`."""
    restorer, left = _Restorer(root, blobs), Unrestored()
    moves = [delta for delta in changes if delta.moved_to]
    downwards = sorted((delta for delta in changes if not delta.moved_to), key=lambda delta: delta.path.split("/"))
    upwards = downwards[::-1]
    passes: list[tuple[Callable[[Delta, Path], None], list[Delta]]] = [
        (restorer.open_folder, downwards),
        (restorer.remove, [delta for delta in upwards if kind(delta.before) != "folder"]),
        (restorer.move, moves),
        (restorer.remove, upwards),  # Now also what lies in the things that were moved.
        (restorer.make, downwards),
        (restorer.set_folder_mode, upwards),
    ]
    for step, ordered in passes:
        for delta in (each for each in ordered if each.path not in left):
            try:
                with _writable((root / delta.path).parent):
                    step(delta, root / delta.path)
            except _StaysError as error:
                left.refused[delta.path] = str(error)
            except (FileExistsError, NotADirectoryError, IsADirectoryError):
                left.refused[delta.path] = "something else is in its way"
            except OSError as error:
                left.failed[delta.path] = (error.strerror or "the system refused").lower()
    for folder in {(root / name).parent for delta in changes for name in (delta.path, delta.moved_to) if name}:
        with suppress(OSError):
            sync_folder(folder)
    return left


@contextmanager
def _writable(folder: Path) -> Iterator[None]:
    """A command may have written in a read-only folder by opening it for a moment. So do we."""
    closed = folder.is_dir() and not folder.is_symlink() and not os.access(folder, os.W_OK) and is_reachable(folder)
    with opened_up(folder, stat.S_IWUSR) if closed else nullcontext():
        yield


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
        if _needs_removal(delta) and os.path.lexists(path) and is_reachable(path):
            with folder_locked(path.parent):
                if self._is_due(delta):
                    self._remove(delta, path)

    def _remove(self, delta: Delta, path: Path) -> None:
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

    def move(self, delta: Delta, path: Path) -> None:
        place = self._root / delta.moved_to
        if not os.path.lexists(path):
            if os.path.lexists(place):  # An earlier try got this far.
                return
            raise _StaysError("it has just been moved or deleted")
        if not (is_reachable(path) and is_reachable(place)):
            raise _StaysError("a link now stands where its folder was")
        place.parent.mkdir(parents=True, exist_ok=True)
        with folder_locked(place.parent):
            is_empty_folder = place.is_dir() and not place.is_symlink() and not any(place.iterdir())
            if os.path.lexists(place) and not is_empty_folder:
                raise _StaysError(f"something else is now at {delta.moved_to}")
            path.rename(place)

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
            self._is_due(delta)  # Under the lock, and as late as can be.

    def set_folder_mode(self, delta: Delta, path: Path) -> None:
        if kind(delta.after) == "folder" and is_reachable(path) and not path.is_symlink() and path.is_dir():
            path.chmod(mode_of(delta.after))


def _needs_removal(delta: Delta) -> bool:
    """Otherwise one rename replaces it."""
    return bool(delta.before) and (
        not delta.after or (kind(delta.before) == "folder") != (kind(delta.after) == "folder")
    )
