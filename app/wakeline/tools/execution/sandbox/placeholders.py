"""Holding a protected name that does not exist yet, so that a sandboxed command cannot take it."""

import fcntl
import os
from contextlib import ExitStack, suppress
from pathlib import Path

from wakeline.config.disk.placeholders import PLACEHOLDER_JSON, PLACEHOLDER_MODE, is_placeholder
from wakeline.tools.execution.sandbox.git_exclusion import hide_from_git, stop_hiding_from_git

OUR_SETTINGS = (".wakeline", ".mcp.json")


def hold_place(path: Path, cleanup: ExitStack) -> None:
    """Put something empty at `path` if nothing is there, since only what exists can be made read-only.

    Each sandbox that needs the placeholder holds a shared lock on it, and the last to end removes it.
    """

    def release(descriptor: int) -> None:
        os.close(descriptor)
        _remove_placeholder(path)

    while True:
        with suppress(OSError):  # It is there already, or nothing can be made here.
            _make_placeholder(path)
        if not is_placeholder(path):
            return
        with suppress(FileNotFoundError):
            descriptor = os.open(path, os.O_RDONLY)
            fcntl.flock(descriptor, fcntl.LOCK_SH)
            cleanup.callback(release, descriptor)
            if os.path.samestat(os.fstat(descriptor), path.stat()):  # Another sandbox may just have removed it.
                if _is_a_file(path):  # Git takes no notice of an empty folder.
                    hide_from_git(path)
                return


def remove_placeholders(top: Path) -> None:
    """Remove the placeholders that a crash left."""
    for name in (*OUR_SETTINGS, ".git/hooks", ".git"):
        _remove_placeholder(top / name)


def _is_a_file(placeholder: Path) -> bool:
    return placeholder.suffix == ".json"


def _make_placeholder(path: Path) -> None:
    if not _is_a_file(path):
        path.mkdir(PLACEHOLDER_MODE)
        return
    with os.fdopen(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, PLACEHOLDER_MODE), "wb") as file:
        file.write(PLACEHOLDER_JSON)  # Some tools parse every JSON file.


def _remove_placeholder(path: Path) -> None:
    with suppress(OSError), ExitStack() as stack:
        is_ours = is_placeholder(path)  # The user may have put a file of their own there.
        if is_ours:
            descriptor = os.open(path, os.O_RDONLY)
            stack.callback(os.close, descriptor)
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        if _is_a_file(path):
            stop_hiding_from_git(path)
        if is_ours and path.is_dir():
            path.rmdir()
        elif is_ours:
            path.unlink()
