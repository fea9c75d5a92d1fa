"""Telling whether a folder that is not recorded has changed, and whether anything in it was destroyed."""

import os
import zlib
from contextlib import suppress
from operator import attrgetter
from pathlib import Path
from typing import Literal

from wakeline.config.workspace.git import common_folder, head_branch, head_commit, stash_count
from wakeline.config.workspace.gitignore import CACHES, NEVER_WALKED
from wakeline.core.versions import GitState

_MOST_LOOKED_AT = 500  # folders that are listed, and files whose time and size are taken
_MOST_LOOKED_AT_IF_BULKY = 50  # in a folder such as node_modules
_NAMES_FOR_EACH = 40  # names that are kept, for each of those
_OWN_GIT_FILES = ("HEAD", "logs/HEAD")
_SHARED_GIT_FILES = ("config", "packed-refs", "refs/heads", "refs/tags", "refs/stash")

# The entries nearest the folder's top, by their paths within it. Each has its time and size, if those were taken.
Sample = dict[str, tuple[int, int] | None]


def sample_of(folder: str) -> Sample:
    """List a folder level by level, as far as the limits allow."""
    is_bulky = folder.rpartition("/")[2] in NEVER_WALKED
    most = _MOST_LOOKED_AT_IF_BULKY if is_bulky else _MOST_LOOKED_AT
    sample: Sample = {}
    queue = [""]
    file_count = 0
    for subfolder in queue:  # The queue grows as it is read.
        if len(sample) >= most * _NAMES_FOR_EACH:
            break
        with suppress(OSError):
            for entry in sorted(os.scandir(f"{folder}/{subfolder}"), key=attrgetter("name")):
                if entry.name in CACHES:
                    continue
                name = subfolder + entry.name
                sample[name] = None
                if entry.is_dir(follow_symlinks=False):
                    if len(queue) < most:
                        queue.append(f"{name}/")
                elif file_count < most:
                    file_count += 1
                    sample[name] = _time_and_size(entry.path)
    return sample


def _time_and_size(path: str | Path) -> tuple[int, int] | None:
    with suppress(OSError):
        status = os.lstat(path)
        return status.st_mtime_ns, status.st_size
    return None


def destruction_in(folder: str, before: Sample, after: Sample) -> Literal["", "deleted", "overwritten"]:
    """Say what became of the entries of `before`. One that a later sample left out may still be there."""
    if any(not os.path.lexists(f"{folder}/{name}") for name in before.keys() - after.keys()):
        return "deleted"
    for name, stamp in before.items():
        if stamp and stamp != (after.get(name) or _time_and_size(f"{folder}/{name}")):
            return "overwritten"
    return ""


def git_sample(git: Path) -> Sample:
    """Return what only `git init` writes, by which a repository is told from a new one in its place."""
    stamp = _time_and_size(git / "description")
    return {"description": stamp} if stamp else {}


def git_version(git: Path) -> str:
    """Return the version of a repository's own folder, which changes with its commits, branches, tags and index."""
    common = common_folder(git)
    marks: list[object] = [_time_and_size(git / name) for name in _OWN_GIT_FILES]
    for path in (common / name for name in _SHARED_GIT_FILES):
        marks.append(sample_of(str(path)) if path.is_dir() else _time_and_size(path))
    index_mark = _checksum(_time_and_size(git / "index"))
    state = GitState(branch=head_branch(git), commit=head_commit(git), index=index_mark, stashes=str(stash_count(git)))
    return state.as_version(_checksum(marks))


def _checksum(value: object) -> str:
    return f"{zlib.crc32(repr(value).encode()):x}"
