"""The working tree against a commit, as diffs for a review."""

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


def _text(path: Path) -> str | None:
    """None for what a review is not shown: links, and files that are large or binary."""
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


def changes_in_git(base: str, workspace: Workspace, secrets: Secrets, abandoned: threading.Event) -> dict[str, str]:
    """The working tree, new files included, against HEAD or against where the branch left `base`."""
    root = workspace.root
    start = _git(root, "merge-base", "--end-of-options", base or "HEAD", "HEAD").stdout.decode().strip()
    if base and not start:
        raise UsageError(f"git knows no branch or commit {one_line(base)!r} that shares history with this one.")
    listings = [_git(root, "ls-files", "-z", "--others", "--exclude-standard", *["--cached"] * (not start))]
    if start:
        listings.append(_git(root, "diff", "-z", "--name-only", "--no-renames", "--relative", start, "--"))
    if failed := next((each for each in listings if each.returncode), None):
        raise UsageError(f"git failed: {one_line(failed.stderr.decode(errors='replace'), 300)}")
    names = sorted({os.fsdecode(name) for each in listings for name in each.stdout.split(b"\0") if name})
    names = [name for name in names if not workspace.is_blocked(root / name) and not set(name.split("/")) & CACHES]
    if len(names) > 2000:
        raise UsageError(f"{len(names):,} files differ, and a review takes at most 2,000. Choose a nearer base.")
    diffs = {}
    for name in names:
        if abandoned.is_set():
            break
        old = _git(root, "cat-file", "blob", f"{start}:./{name}") if start else None
        before = old.stdout if old and not old.returncode else None
        what = "created" if before is None else "changed" if os.path.lexists(root / name) else "deleted"
        shown = revealed(name, inline=True)
        was, now = as_text(before or b""), _text(root / name)
        if was and now and "\r\n" not in was:  # git may be converting them
            now = now.replace("\r\n", "\n")
        if was is None or now is None or workspace.may_hold_secrets(root / name):
            diffs[name] = f"{shown} was {what}. Its contents are not shown."
        elif was != now:
            diffs[name] = f"{shown} was {what}.\n{diff_of(name, was, now, secrets)[0]}"
        else:
            diffs[name] = f"{shown} was {what}" + (
                " only in its mode or its line endings." if what == "changed" else "."
            )
    return diffs
