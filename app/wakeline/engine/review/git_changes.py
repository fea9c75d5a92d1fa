"""The working tree, or what is staged, against a commit, as diffs for a review."""

import os
import stat
import subprocess
import threading
from pathlib import Path

from wakeline.config.workspace.gitignore import CACHES
from wakeline.config.workspace.workspace import Workspace
from wakeline.core.diffs import diff_of
from wakeline.core.errors import UsageError
from wakeline.core.secrets import Secrets
from wakeline.core.text import one_line, revealed
from wakeline.engine.rewind.changes import LARGEST_SHOWN_BYTES, as_text

_GIT_TIMEOUT_S = 120
_MOST_FILES = 2000
_MOST_ERROR_CHARACTERS = 300


def _current_text(path: Path) -> str | None:
    """Return a file's text, or None for what a review is not shown: links, and files that are large or binary."""
    try:
        status = path.lstat()
        is_small_file = stat.S_ISREG(status.st_mode) and status.st_size <= LARGEST_SHOWN_BYTES
        return as_text(path.read_bytes()) if is_small_file else None
    except FileNotFoundError:
        return ""
    except OSError:
        return None


def _git(root: Path, *arguments: str) -> "subprocess.CompletedProcess[bytes]":
    try:
        return subprocess.run(
            ["git", "-c", "core.fsmonitor=false", *arguments],
            cwd=root,
            env=os.environ | {"GIT_OPTIONAL_LOCKS": "0", "GIT_TERMINAL_PROMPT": "0"},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=_GIT_TIMEOUT_S,
        )
    except (OSError, ValueError, subprocess.TimeoutExpired) as error:
        raise UsageError(f"git could not be run ({error}).") from None


def is_commit(root: Path, name: str) -> bool:
    return not _git(root, "rev-parse", "--verify", "--quiet", "--end-of-options", f"{name}^{{commit}}").returncode


def branch_names(root: Path) -> list[str]:
    return os.fsdecode(_git(root, "for-each-ref", "--format=%(refname:short)", "refs/heads").stdout).split()


def changes_in_git(
    base: str, workspace: Workspace, secrets: Secrets, abandoned: threading.Event, *, staged: bool
) -> dict[str, str]:
    """Return a diff for each file, new ones included, against HEAD or against where the branch left `base`."""
    root = workspace.root
    merge_base = _git(root, "merge-base", "--end-of-options", base or "HEAD", "HEAD")
    commit = merge_base.stdout.decode().strip()  # This is empty in a repository that has no commit yet.
    if base and not commit:
        raise UsageError(f"git knows no branch or commit {one_line(base)!r} that shares history with this one.")
    names = [
        name
        for name in _changed_names(root, commit, staged=staged)
        if not workspace.is_blocked(root / name) and CACHES.isdisjoint(name.split("/"))
    ]
    if len(names) > _MOST_FILES:
        limit = f"a review takes at most {_MOST_FILES:,}"
        raise UsageError(f"{len(names):,} files differ, and {limit}. Choose a nearer base.")
    diffs = {}
    for name in names:
        if abandoned.is_set():
            break
        diffs[name] = _describe_change(name, commit, workspace, secrets, staged=staged)
    return diffs


def _changed_names(root: Path, commit: str, *, staged: bool) -> list[str]:
    list_new_files = ["ls-files", "-z", "--others", "--exclude-standard"]
    list_changed_files = ["diff", "-z", "--name-only", "--no-renames", "--relative"]
    if staged:
        commands = [[*list_changed_files, "--cached", *filter(None, [commit]), "--"]]
    elif commit:
        commands = [list_new_files, [*list_changed_files, commit, "--"]]
    else:
        commands = [[*list_new_files, "--cached"]]
    names: set[str] = set()
    for command in commands:
        listing = _git(root, *command)
        if listing.returncode:
            raise UsageError(f"git failed: {one_line(listing.stderr.decode(errors='replace'), _MOST_ERROR_CHARACTERS)}")
        names.update(os.fsdecode(name) for name in listing.stdout.split(b"\0") if name)
    return sorted(names)


def _committed_bytes(root: Path, commit: str, name: str) -> bytes | None:
    if not commit:
        return None
    blob = _git(root, "cat-file", "blob", f"{commit}:./{name}")
    return None if blob.returncode else blob.stdout


def _staged_text(root: Path, name: str) -> tuple[bool, str | None]:
    """Tell whether the index has the file, and give its text there as `_current_text` would."""
    blob = _git(root, "cat-file", "blob", f":0:./{name}")
    if not blob.returncode:
        return True, as_text(blob.stdout) if len(blob.stdout) <= LARGEST_SHOWN_BYTES else None
    is_listed = bool(_git(root, "--literal-pathspecs", "ls-files", "--", name).stdout)  # It is in conflict, say.
    return is_listed, None if is_listed else ""


def _describe_change(name: str, commit: str, workspace: Workspace, secrets: Secrets, *, staged: bool) -> str:
    path = workspace.root / name
    committed = _committed_bytes(workspace.root, commit, name)
    exists, new_text = _staged_text(workspace.root, name) if staged else (os.path.lexists(path), _current_text(path))
    if committed is None:
        verb = "created"
    elif exists:
        verb = "changed"
    else:
        verb = "deleted"
    heading = f"{revealed(name, inline=True)} was {verb}"

    old_text = as_text(committed or b"")
    if old_text is None or new_text is None or workspace.may_hold_secrets(path):
        return f"{heading}. Its contents are not shown."
    if not staged and old_text and "\r\n" not in old_text:  # git may be converting the line endings.
        new_text = new_text.replace("\r\n", "\n")
    if old_text != new_text:
        return f"{heading}.\n{diff_of(name, old_text, new_text, secrets).text}"
    if verb == "changed":
        return f"{heading} only in its mode or its line endings."
    return f"{heading}."
