"""What a path held at some moment, and what a run of changes to it comes to.

A version is a line of text: "" for nothing, "file MODE BLOB", "link BLOB" or "folder MODE". For what is not kept it is
"ignored", "large", "unreadable", "outside" or "remote", then the time of its last change and a mark that differs
when it does. A .git has a `GitState` as well. Where git's folder lies elsewhere, the path ".git/" stands for it.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace

from wakeline.core.values import Delta

NOT_KEPT = {
    "ignored": "ignored",
    "large": "too large",
    "unreadable": "unreadable",
    "outside": "outside the workspace",
    "remote": "on the executor",
}
UNRECORDED = "ignored 0 0"  # No more is known of such a path than that it is there.
OUTSIDE = "outside 0 0"
_NONE = ":"  # This stands for no branch or no commit. No branch can have this name.
_HASH_LENGTH = 64


@dataclass(frozen=True, slots=True)
class GitState:
    """Where a repository stands. Each field is empty if there is none, or if it was not recorded."""

    branch: str = ""
    commit: str = ""
    index: str = ""  # This is a mark that differs when the index does.
    stashes: str = ""  # This is their number.

    @property
    def stash_count(self) -> int:
        return int(self.stashes) if self.stashes.isdecimal() else 0

    @classmethod
    def of(cls, version: str) -> "GitState":
        words = version.split(" ")[3:7]  # They follow the kind, the time and the mark.
        return cls(*("" if word == _NONE else word for word in words))

    def as_version(self, mark: str) -> str:
        return f"ignored 0 {mark} {self.branch or _NONE} {self.commit or _NONE} {self.index} {self.stashes}"


def is_git(path: str) -> bool:
    return path.rstrip("/").rpartition("/")[2] == ".git"


def kind(version: str) -> str:
    """Return the first word of a version, such as "file" or "ignored"."""
    return version.partition(" ")[0]


def is_kept(version: str) -> bool:
    """Tell whether a path could be put back to this version."""
    return kind(version) not in NOT_KEPT


def blob_of(version: str) -> str:
    return version[-_HASH_LENGTH:] if version.startswith(("file", "link")) else ""


def mode_of(version: str) -> int:
    return int(version.split()[1], 8)


def can_be_reversed(delta: Delta) -> bool:
    return is_kept(delta.before) and is_kept(delta.after)


def is_beyond_rewinding(delta: Delta) -> bool:
    return not can_be_reversed(delta) and not delta.moved_to


def is_of_a_file(delta: Delta) -> bool:
    """Tell whether a file changed. Folders come and go with their files, and what is ignored is no part of the work."""
    if delta.moved_to:
        return False
    return any(kind(version) in ("file", "link", "large", "remote") for version in (delta.before, delta.after))


def is_worth_naming(delta: Delta) -> bool:
    return is_of_a_file(delta) or bool(delta.moved_to)


def verb(delta: Delta) -> str:
    if not delta.before:
        return "created"
    return "changed" if delta.after else "deleted"


def reverse(delta: Delta) -> Delta:
    return Delta(delta.path, before=delta.after, after=delta.before, name=delta.name)


def net_changes(so_far: Mapping[str, Delta], later: Iterable[Delta]) -> dict[str, Delta]:
    """Return one change for each path, from its first version to its last. A path that is as it was drops out."""
    net = dict(so_far)
    for delta in later:
        earlier = net.get(delta.path, delta)
        whole = replace(delta, before=earlier.before)
        if earlier.doubtful and not delta.doubtful:
            whole = replace(whole, doubtful=True, doubt=earlier.doubt)
        if whole.before == whole.after:
            net.pop(delta.path, None)
        else:
            net[delta.path] = whole
    return net
