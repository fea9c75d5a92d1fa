"""A repository's commits, branches and tags, found by reading its files: running git can run a repository's code."""

import os
import re
from contextlib import suppress
from pathlib import Path

from wakeline.config.disk.placeholders import is_placeholder

_COMMIT_ID = re.compile(r"[0-9a-f]{40,64}")
_PACKED_REF = re.compile(r"^([0-9a-f]{40,64}) (refs/.+)$", re.MULTILINE)
_LONGEST_BRANCH_SHOWN = 100
_SHORT_COMMIT_ID = 8


def git_folder(start: Path) -> Path | None:
    """Find the nearest repository's own folder, at or above `start`."""
    for folder in (start, *start.parents):
        marker = folder / ".git"
        if marker.is_dir() and not is_placeholder(marker):
            return marker
        if marker.is_file() and os.access(marker, os.R_OK):
            return folder / marker.read_text(errors="replace").removeprefix("gitdir:").strip()
    return None


def git_branch(start: Path) -> str | None:
    """Return the branch that is checked out around `start`, or else the short id of the commit, for display."""
    try:
        folder = git_folder(start)
        head = (folder / "HEAD").read_text(errors="replace").strip() if folder else ""
    except OSError:
        return None
    if head.startswith("ref:"):
        return head.removeprefix("ref: refs/heads/")[:_LONGEST_BRANCH_SHOWN] or None
    return head[:_SHORT_COMMIT_ID] or None


def _read_or_empty(path: Path) -> str:
    with suppress(OSError, ValueError):
        if path.is_file():
            return path.read_text(errors="surrogateescape").strip()
    return ""


def common_folder(git: Path) -> Path:
    """Return the folder that holds the objects, refs and config, which a linked worktree shares with its repository."""
    return git / _read_or_empty(git / "commondir")


def has_valid_head(git: Path) -> bool:
    head = _read_or_empty(git / "HEAD")
    return head.startswith("ref: refs/") or bool(_COMMIT_ID.fullmatch(head))


def head_branch(git: Path) -> str:
    """Return the name of the branch that is checked out, or "" if none is."""
    head = _read_or_empty(git / "HEAD")
    return head.removeprefix("ref: refs/heads/") if head.startswith("ref: refs/heads/") else ""


def head_commit(git: Path) -> str:
    """Return the id of the commit that is checked out, or "" if there is none yet."""
    head = _read_or_empty(git / "HEAD")
    if head.startswith("ref: "):
        name = head.removeprefix("ref: ")
        common = common_folder(git)
        head = _read_or_empty(common / name) or _packed_refs(common).get(name, "")
    return head if _COMMIT_ID.fullmatch(head) else ""


def stash_count(git: Path) -> int:
    return len(_read_or_empty(common_folder(git) / "logs/refs/stash").splitlines())


def refs(git: Path) -> dict[str, str]:
    """Return what each ref points to, by its whole name, such as refs/heads/main."""
    loose = {str(path.relative_to(git)): _read_or_empty(path) for path in git.glob("refs/**/*") if path.is_file()}
    return {name: target for name, target in (_packed_refs(git) | loose).items() if _COMMIT_ID.fullmatch(target)}


def _packed_refs(git: Path) -> dict[str, str]:
    return {name: target for target, name in _PACKED_REF.findall(_read_or_empty(git / "packed-refs"))}
