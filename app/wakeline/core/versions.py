"""What a path held at some moment, and what a run of changes to it comes to.

A version is a line of text: "" for nothing, "file MODE BLOB", "link BLOB" or "folder MODE". For what is not kept it is
"ignored", "large", "unreadable" or "remote", then the time of its last change and a mark that differs
when it does. A .git has its branch as well.
"""

from collections.abc import Iterable, Mapping
from dataclasses import replace

from wakeline.core.values import Delta

NOT_KEPT = {"ignored": "ignored", "large": "too large", "unreadable": "unreadable", "remote": "on the executor"}


def kind(version: str) -> str:
    return version.partition(" ")[0]


def is_kept(version: str) -> bool:
    return kind(version) not in NOT_KEPT


def blob_of(version: str) -> str:
    return version[-64:] if version.startswith(("file", "link")) else ""


def mode_of(version: str) -> int:
    return int(version.split()[1], 8)


def can_be_reversed(delta: Delta) -> bool:
    return is_kept(delta.before) and is_kept(delta.after)


def is_beyond_rewinding(delta: Delta) -> bool:
    return not can_be_reversed(delta) and not delta.moved_to


def is_of_a_file(delta: Delta) -> bool:
    """Folders come and go with their files, and what is ignored is no part of the work."""
    return any(kind(version) in ("file", "link", "large", "remote") for version in (delta.before, delta.after))


def verb(delta: Delta) -> str:
    return "created" if not delta.before else "changed" if delta.after else "deleted"


def reverse(delta: Delta) -> Delta:
    return Delta(delta.path, delta.after, delta.before, delta.name)


def netted(so_far: Mapping[str, Delta], later: Iterable[Delta]) -> dict[str, Delta]:
    """By path, from the first version to the last. What is back as it was drops out."""
    net = dict(so_far)
    for delta in later:
        whole = replace(delta, before=net.get(delta.path, delta).before)
        if whole.before == whole.after:
            net.pop(delta.path, None)
        else:
            net[delta.path] = whole
    return net
