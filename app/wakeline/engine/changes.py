"""What has really changed in the workspace, whoever changed it, as diffs for a review."""

import json
import os
import stat
import subprocess
import threading
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from wakeline.config.workspace import Workspace
from wakeline.core.errors import UsageError
from wakeline.core.secrets import Secrets
from wakeline.core.text import one_line
from wakeline.ledger.blobs import Blobs
from wakeline.tools.changing import diff_of
from wakeline.tools.tool import ToolContext
from wakeline.tools.walking import walk

MOST_FILES = 20_000
_MOST_BYTES = 200_000_000
_LARGEST_FILE_BYTES = 1_000_000
_GIT_TIMEOUT_S = 120
_CACHES = ("__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache", ".hypothesis", ".tox", ".DS_Store")

Tree = dict[str, list[str]]  # each file's size and times, and its blob if its text may be shown


def _files(workspace: Workspace) -> Iterator[tuple[str, os.stat_result]]:
    for found in walk(workspace.root, workspace, skip=_CACHES.__contains__):
        try:
            if not found.is_folder and not any(found.path.startswith(f"{own}/") for own in workspace.own):
                yield found.relative, os.lstat(found.path)
        except OSError:
            continue


def _stamp(status: os.stat_result) -> str:
    return f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"


def _contents(name: str, workspace: Workspace) -> bytes | None:
    """None for what a review is not shown: links, and files that are large, binary or likely to hold secrets."""
    path = workspace.root / name
    try:
        status = path.lstat()
        if not stat.S_ISREG(status.st_mode) or status.st_size > _LARGEST_FILE_BYTES or workspace.may_hold_secrets(path):
            return None
        data = path.read_bytes()
    except FileNotFoundError:
        return b""
    except OSError:
        return None
    return None if b"\0" in data[:8000] else data


def record_tree(workspace: Workspace, blobs: Blobs, abandoned: threading.Event) -> str | None:
    """Gives the blob that lists the files, or None if there is too much."""
    files = list(islice(_files(workspace), MOST_FILES + 1))
    sizes = (status.st_size for _, status in files if status.st_size <= _LARGEST_FILE_BYTES)
    if len(files) > MOST_FILES or sum(sizes) > _MOST_BYTES:
        return None
    tree: Tree = {}
    for name, status in files:
        if abandoned.is_set():
            return None
        data = _contents(name, workspace)
        tree[name] = [_stamp(status), "" if data is None else blobs.put(data, sync=False)]
    return blobs.put(json.dumps(tree).encode())


def _diff(name: str, before: bytes | None, after: bytes | None, what: str, context: ToolContext) -> str:
    if before is None or after is None:
        return f"{name} was {what}. Its contents are not shown."
    if before == after:
        return "" if what == "changed" else f"{name}, an empty file, was {what}."
    texts = (data.decode(errors="surrogateescape") for data in (before, after))
    return f"{name} was {what}:\n{diff_of(name, next(texts), next(texts), context)[0]}"


def changes_since(
    blob: str, workspace: Workspace, blobs: Blobs, secrets: Secrets
) -> tuple[dict[str, str], set[str]] | None:
    """Each changed file's diff, and the names of all that were compared. None if the record has been lost."""
    if not (listing := blobs.get(blob)):
        return None
    tree: Tree = json.loads(listing)
    now = {name: _stamp(status) for name, status in islice(_files(workspace), MOST_FILES * 2)}
    diffs, context = {}, ToolContext(workspace, secrets)
    for name in sorted(names := tree.keys() | now.keys()):
        stamp, stored = tree.get(name, ("", ""))
        if stamp != now.get(name) and not workspace.is_blocked(workspace.root / name):
            before = b"" if not stamp else blobs.get(stored) if stored else None
            what = "created" if not stamp else "changed" if os.path.lexists(workspace.root / name) else "deleted"
            diffs[name] = _diff(name, before, _contents(name, workspace), what, context)
    return {name: diff for name, diff in diffs.items() if diff}, names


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


def changes_in_git(base: str, workspace: Workspace, secrets: Secrets, abandoned: threading.Event) -> dict[str, str]:
    """The working tree, new files included, against HEAD or against where the branch left `base`."""
    root, context = workspace.root, ToolContext(workspace, secrets)
    start = _git(root, "merge-base", "--end-of-options", base or "HEAD", "HEAD").stdout.decode().strip()
    if base and not start:
        raise UsageError(f"git knows no branch or commit {one_line(base)!r} that shares history with this one.")
    listings = [_git(root, "ls-files", "-z", "--others", "--exclude-standard", *["--cached"] * (not start))]
    if start:
        listings.append(_git(root, "diff", "-z", "--name-only", "--no-renames", "--relative", start, "--"))
    if failed := next((each for each in listings if each.returncode), None):
        raise UsageError(f"git failed: {one_line(failed.stderr.decode(errors='replace'), 300)}")
    names = sorted({os.fsdecode(name) for each in listings for name in each.stdout.split(b"\0") if name})
    names = [
        name for name in names if not workspace.is_blocked(root / name) and not set(name.split("/")) & set(_CACHES)
    ]
    if len(names) > 2000:
        raise UsageError(f"{len(names):,} files differ, and a review takes at most 2,000. Choose a nearer base.")
    diffs = {}
    for name in names:
        if abandoned.is_set():
            break
        old = _git(root, "cat-file", "blob", f"{start}:./{name}") if start else None
        before = old.stdout if old and not old.returncode else None
        what = "created" if before is None else "changed" if os.path.lexists(root / name) else "deleted"
        hidden = before and (len(before) > _LARGEST_FILE_BYTES or b"\0" in before[:8000])
        shown = not hidden and not workspace.may_hold_secrets(root / name)
        after = _contents(name, workspace)
        if before and after and b"\r\n" not in before:  # git may be converting them
            after = after.replace(b"\r\n", b"\n")
        diff = _diff(name, (before or b"") if shown else None, after, what, context)
        diffs[name] = diff or f"{name} was changed only in its mode or its line endings."
    return diffs
