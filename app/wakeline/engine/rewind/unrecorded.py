"""What a command did to the things that have no copy: ignored folders, large files, repositories, the outside."""

import os
import re
import stat
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Literal

from wakeline.core.values import Delta
from wakeline.core.versions import OUTSIDE, UNRECORDED, GitState, is_git, is_kept, kind
from wakeline.engine.rewind.sources import Source
from wakeline.ledger.samples import Sample, destruction_in, sample_of
from wakeline.ledger.scanner import Unrecorded
from wakeline.ledger.trees import Tree, lies_unseen

_MAY_REMOVE = re.compile(r"(?<![a-z])(?:mv|move|rename|replace|rm|rmtree|remove|unlink|delete|shred)(?![a-z])")
_MOST_WATCHED = 200
_NEVER_WATCHED = ("/tmp", "/dev", "/proc", "/sys", "/run")  # Things come and go there all the time.


def with_moves_and_losses(
    changes: Sequence[Delta], *, before: Mapping[str, Unrecorded], after: Mapping[str, Unrecorded], root: Path
) -> list[Delta]:
    """Mark each change to something unrecorded as a move, or as a loss if it is one."""
    gone = {delta.path: before[delta.path] for delta in changes if delta.path in before and not delta.after}
    moved_to = _moves(gone, [delta.path for delta in changes if not delta.before], root)
    came_from = {place: origin for origin, place in moved_to.items()}
    versions_before = {delta.path: delta.before for delta in changes}
    inside_moved = tuple(f"{place}/" for place in (*moved_to, *came_from))
    marked = []
    for delta in changes:
        origin = came_from.get(delta.path, delta.path)
        if delta.path in moved_to:
            version = UNRECORDED if is_kept(delta.before) else delta.before
            marked.append(Delta(origin, version, "", moved_to=moved_to[origin], inode=before[origin].inode))
            continue
        # It may be ignored in one place and recorded in the other, but it is moved back and not made or removed.
        if delta.path.startswith(inside_moved) or (delta.path in came_from and is_kept(delta.after)):
            continue
        if delta.path in came_from:
            if is_kept(versions_before[origin]):
                continue
            delta = replace(delta, before=versions_before[origin])
        if is_kept(delta.before):
            marked.append(delta)
        elif delta.before != delta.after:
            marked.append(replace(delta, destroyed=_loss(delta, before.get(origin), after.get(delta.path), root)))
    return marked


def _moves(gone: Mapping[str, Unrecorded], new_paths: Sequence[str], root: Path) -> dict[str, str]:
    """Find where things went by their inodes. A freed inode is soon reused, so the name or time must match too."""
    if not gone:
        return {}
    by_inode = {thing.inode: (path, thing) for path, thing in gone.items()}
    moved_to = {}
    for new_path in new_paths:
        try:
            status = os.lstat(root / new_path)
        except OSError:
            continue
        if status.st_ino in by_inode:
            path, thing = by_inode[status.st_ino]
            if status.st_mtime_ns == thing.written_ns or Path(path).name == Path(new_path).name:
                moved_to[path] = new_path
    return moved_to


def _loss(
    delta: Delta, before: Unrecorded | None, after: Unrecorded | None, root: Path
) -> Literal["", "deleted", "overwritten"]:
    """Say what a change did to the unrecorded contents of a path."""
    if kind(delta.before) == "unreadable":
        return ""
    if not delta.after:
        return "deleted"
    if is_git(delta.path):
        is_another = before and after and (before.inode, before.sample) != (after.inode, after.sample)
        has_lost_its_commits = GitState.of(delta.before).commit and not GitState.of(delta.after).commit
        return "deleted" if is_another or has_lost_its_commits else ""
    if before and before.sample and after and after.sample is not None:
        return destruction_in(str(root / delta.path), before.sample, after.sample)
    return "overwritten"


class NamedPaths:
    """This watches what a command names and no scan covers: paths outside the workspace, or deep in ignored folders."""

    def __init__(self, source: Source, tree: Tree, root: Path) -> None:
        self._root = root
        paths = source.all_paths() if _MAY_REMOVE.search(source.text.lower()) else set()
        unseen = [path for path in sorted(paths) if self._is_unseen(path, tree)][:_MOST_WATCHED]
        self._samples: dict[Path, Sample] = {path: _entries(path) for path in unseen}

    def _is_unseen(self, path: Path, tree: Tree) -> bool:
        if path.is_relative_to(self._root):
            return lies_unseen(str(path.relative_to(self._root)), tree)
        return not self._root.is_relative_to(path) and str(path) not in _NEVER_WATCHED

    def losses(self, moved: Sequence[str]) -> list[Delta]:
        """Return a change for each that has gone, or lost entries. `moved` are the paths known only to have moved."""
        lost = []
        for path, sample in self._samples.items():
            is_inside = path.is_relative_to(self._root)
            name = str(path.relative_to(self._root) if is_inside else path)
            version = UNRECORDED if is_inside else OUTSIDE
            if any(path.is_relative_to(self._root / moved_path) for moved_path in moved):
                continue
            if not os.path.lexists(path):
                lost.append(Delta(name, version, "", destroyed="deleted"))
            elif sample and destruction_in(str(path), sample, _entries(path)) == "deleted":
                lost.append(Delta(name, version, f"{version} changed", destroyed="deleted"))
        return lost


def _entries(path: Path) -> Sample:
    try:
        return sample_of(str(path)) if stat.S_ISDIR(path.lstat().st_mode) else {}
    except OSError:
        return {}
