"""Putting versions back on the disk. It can be stopped anywhere and begun again with the same changes."""

import os
import shutil
import stat
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass, field
from pathlib import Path

from wakeline.config.disk.atomic_write import drafting, folder_locked, give_owner, write_new
from wakeline.config.disk.private_files import sync_folder
from wakeline.config.workspace.gitignore import CACHES
from wakeline.core.values import Delta
from wakeline.core.versions import blob_of, kind, mode_of
from wakeline.ledger.blobs import Blobs
from wakeline.ledger.contents import is_reachable, read_version, with_added_rights


class _RefusedError(Exception):
    """A path must stay as it is. The message says why."""


@dataclass
class Unrestored:
    """The paths that are not as they should be, each with the reason."""

    refused: dict[str, str] = field(default_factory=dict)  # Restoring them would be wrong, or can never be done.
    failed: dict[str, str] = field(default_factory=dict)  # The system refused, and another try may do better.

    def __contains__(self, path: str) -> bool:
        return path in self.refused or path in self.failed


def restore(root: Path, blobs: Blobs, changes: Sequence[Delta]) -> Unrestored:
    """Take each path to its `moved_to`, and then each of the others from `before` to `after`."""
    moves = [delta for delta in changes if delta.moved_to]
    others = [delta for delta in changes if not delta.moved_to]
    parents_first = sorted(others, key=lambda delta: delta.path.split("/"))
    children_first = parents_first[::-1]

    restorer = _Restorer(root, blobs)
    restorer.apply(restorer.open_folder, parents_first)
    restorer.apply(restorer.remove, [delta for delta in children_first if kind(delta.before) != "folder"])
    restorer.apply(restorer.move, moves)
    restorer.apply(restorer.remove, children_first)  # This now also reaches what lies in the things that were moved.
    restorer.apply(restorer.make, parents_first)
    restorer.apply(restorer.set_folder_mode, children_first)

    for folder in {(root / name).parent for delta in changes for name in (delta.path, delta.moved_to) if name}:
        with suppress(OSError):
            sync_folder(folder)
    return restorer.unrestored


@contextmanager
def _writable(folder: Path) -> Iterator[None]:
    """Make a read-only folder writable while the block runs, as the command that wrote in it may have done."""
    is_read_only = (
        folder.is_dir() and not folder.is_symlink() and not os.access(folder, os.W_OK) and is_reachable(folder)
    )
    with with_added_rights(folder, stat.S_IWUSR) if is_read_only else nullcontext():
        yield


class _Restorer:
    def __init__(self, root: Path, blobs: Blobs) -> None:
        self._root = root
        self._blobs = blobs
        self.unrestored = Unrestored()

    def apply(self, step: Callable[[Delta, Path], None], changes: list[Delta]) -> None:
        """Take one step for each change, and note why it fails. A path that has failed a step takes no more."""
        for delta in changes:
            if delta.path in self.unrestored:
                continue
            path = self._root / delta.path
            try:
                with _writable(path.parent):
                    step(delta, path)
            except _RefusedError as error:
                self.unrestored.refused[delta.path] = str(error)
            except (FileExistsError, NotADirectoryError, IsADirectoryError):
                self.unrestored.refused[delta.path] = "something else is in its way"
            except OSError as error:
                self.unrestored.failed[delta.path] = (error.strerror or "the system refused").lower()

    def _is_due(self, delta: Delta) -> bool:
        """Tell whether the change is still to be made. Refuse it if the path holds something unexpected.

        This is asked just before each change, so that only contents of which there is a copy are ever overwritten.
        """
        current = read_version(self._root, self._blobs, delta.path)
        if current == delta.after or _are_folders(current, delta.after):
            return False
        is_unchanged = current == delta.before or _are_folders(current, delta.before)
        is_half_done = not current and _needs_removal(delta)
        if not (is_unchanged or is_half_done):
            raise _RefusedError("it has just been changed")
        return True

    def _contents(self, delta: Delta) -> bytes:
        digest = blob_of(delta.after)
        data = self._blobs.get(digest) if digest else b""
        if data is None:
            raise _RefusedError("its earlier contents have been lost from the state folder")
        return data

    def open_folder(self, delta: Delta, path: Path) -> None:
        if kind(delta.before) == "folder" and read_version(self._root, self._blobs, delta.path) == delta.before:
            path.chmod(mode_of(delta.before) | 0o700)

    def remove(self, delta: Delta, path: Path) -> None:
        if _needs_removal(delta) and os.path.lexists(path) and is_reachable(path):
            with folder_locked(path.parent):
                if self._is_due(delta):
                    self._remove(delta, path)

    def _remove(self, delta: Delta, path: Path) -> None:
        self._contents(delta)  # Nothing is removed if what should replace it is lost.
        if kind(delta.before) != "folder":
            path.unlink()
            return
        inside = list(path.iterdir())
        if any(entry.name not in CACHES for entry in inside):
            path.chmod(mode_of(delta.before))
            raise _RefusedError("it holds other files")
        for cache in inside:
            if cache.is_dir() and not cache.is_symlink():
                shutil.rmtree(cache)
            else:
                cache.unlink()
        path.rmdir()

    def move(self, delta: Delta, path: Path) -> None:
        destination = self._root / delta.moved_to
        if not os.path.lexists(path):
            if os.path.lexists(destination):  # An earlier try got this far.
                return
            raise _RefusedError("it has just been moved or deleted")
        if not (is_reachable(path) and is_reachable(destination)):
            raise _RefusedError("a link now stands where its folder was")
        destination.parent.mkdir(parents=True, exist_ok=True)
        with folder_locked(destination.parent):
            is_empty_folder = destination.is_dir() and not destination.is_symlink() and not any(destination.iterdir())
            if os.path.lexists(destination) and not is_empty_folder:
                raise _RefusedError(f"something else is now at {delta.moved_to}")
            path.rename(destination)

    def make(self, delta: Delta, path: Path) -> None:
        if not delta.after or not self._is_due(delta):
            return
        if not is_reachable(path):
            raise _RefusedError("a link now stands where its folder was")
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
            self._is_due(delta)  # This refuses a file that has just changed: under the lock, and as late as can be.

    def set_folder_mode(self, delta: Delta, path: Path) -> None:
        if kind(delta.after) == "folder" and is_reachable(path) and not path.is_symlink() and path.is_dir():
            path.chmod(mode_of(delta.after))


def _are_folders(first_version: str, second_version: str) -> bool:
    return kind(first_version) == kind(second_version) == "folder"


def _needs_removal(delta: Delta) -> bool:
    """Tell whether what is at the path must be removed first. Otherwise one rename replaces it."""
    if not delta.before:
        return False
    if not delta.after:
        return True
    was_folder = kind(delta.before) == "folder"
    becomes_folder = kind(delta.after) == "folder"
    return was_folder != becomes_folder
