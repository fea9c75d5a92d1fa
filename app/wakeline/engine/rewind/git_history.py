"""Keeping a repository's history safe from sandboxed commands, which have to be able to write in .git to commit."""

import re
import threading
from collections.abc import Sequence
from pathlib import Path

from wakeline.config.workspace.git import has_valid_head, refs
from wakeline.config.workspace.workspace import Workspace
from wakeline.core.text import some_of
from wakeline.core.values import Delta
from wakeline.core.versions import is_kept, kind
from wakeline.ledger.blobs import Blobs
from wakeline.ledger.contents import LARGEST_BYTES, read_version
from wakeline.ledger.restorer import restore
from wakeline.ledger.scanner import Scanner
from wakeline.ledger.trees import Tree, TreeWriter, read_tree
from wakeline.tools.execution.sandbox.mounts import READ_ONLY_IN_GIT

_OBJECT = re.compile(r"objects/[0-9a-f]{2}/[0-9a-f]{38,}")
_NAMED_REF = re.compile(r"refs/(?:heads|tags)/")


class GitHistory:
    """This records the writable part of .git before a command, and puts back what the command destroyed."""

    def __init__(self, git: Path, blobs: Blobs) -> None:
        self._git = git
        self._blobs = blobs
        writable_part = Workspace(git, own=tuple(git / name for name in READ_ONLY_IN_GIT))
        self._scanner = Scanner(writable_part, blobs, inherited_rules=[], largest_bytes=LARGEST_BYTES)
        self._writer = TreeWriter(blobs)

    def record(self) -> tuple[str, dict[str, str]]:
        """Return the blob that lists the files, and the refs. Raises TooLargeError."""
        listing = self._writer.write(self._scanner.scan(threading.Event()))
        self._blobs.sync_all()
        return listing, refs(self._git)

    def repair(self, checkpoint: str, guarded_refs: dict[str, str], users_commands: Sequence[str]) -> str:
        """Put back lost objects, HEAD and any of these refs.

        `users_commands` are the lines and outputs of the `!commands` that ran meanwhile. A ref that one of them names
        is taken to be the user's to delete. Return a sentence about what was put back, or "" if nothing was lost.
        """
        before = read_tree(checkpoint, self._blobs)
        if not before:
            return ""
        after = self._scanner.scan(threading.Event())
        differing = [path for path, version in before.items() if is_kept(version) and after.get(path) != version]
        damaged = [path for path in differing if _OBJECT.fullmatch(path)]
        if "HEAD" in differing and not has_valid_head(self._git):
            damaged.append("HEAD")
        refs_now = refs(self._git)
        lost_refs = {
            name: target
            for name, target in guarded_refs.items()
            if _NAMED_REF.match(name) and name not in refs_now and not _was_renamed(target, guarded_refs, refs_now)
        }
        is_wrecked = "HEAD" in damaged or not (self._git / "refs").is_dir()
        if not is_wrecked:
            lost_refs = {name: target for name, target in lost_refs.items() if not _is_named(name, users_commands)}
        if not damaged and not lost_refs and not is_wrecked:
            return ""
        missing = [path for path in differing if path not in after and not path.endswith(".lock")]
        if not is_wrecked:  # The old file of a ref that has been packed since would hide its newer commits.
            missing = [path for path in missing if path not in refs_now and not _is_named(path, users_commands)]
        changes = {
            path: Delta(path, read_version(self._git, self._blobs, path), before[path]) for path in damaged + missing
        }
        changes |= {name: self._loose_ref(name, target, before) for name, target in lost_refs.items()}
        left = restore(self._git, self._blobs, list(changes.values()))
        if stuck := [*left.refused, *left.failed]:
            return f"The command destroyed part of git's history, and this could not be put back: {some_of(stuck)}."
        what = "history"
        if lost_refs and not damaged:
            what = some_of([_NAMED_REF.sub("", name, count=1) for name in lost_refs])
        return f"The command deleted git's {what}, which the sandbox does not allow, so that has been put back."

    def _loose_ref(self, name: str, target: str, before: Tree) -> Delta:
        """Return the change that brings back a ref as a file of its own, even if it was a line of packed-refs."""
        version = before.get(name, "")
        if kind(version) != "file":
            line = f"{target}\n".encode()
            version = f"file 644 {self._blobs.put(line, sync=False)}"
        return Delta(name, read_version(self._git, self._blobs, name), version)


def _is_named(path: str, texts: Sequence[str]) -> bool:
    """Tell whether the path is that of a branch or a tag, and one of the texts has its name as a word."""
    if not _NAMED_REF.match(path):
        return False
    name = _NAMED_REF.sub("", path, count=1)
    as_a_word = re.compile(rf"(?<![\w./-]){re.escape(name)}(?!\.?[\w/-])")
    return any(as_a_word.search(text) for text in texts)


def _was_renamed(target: str, before: dict[str, str], after: dict[str, str]) -> bool:
    return any(name not in before and now == target for name, now in after.items())
