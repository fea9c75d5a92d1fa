"""Keeping a placeholder file out of the user's `git status`, for just as long as it is there."""

import fcntl
import os
import re
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from wakeline.config.disk.real_paths import resolve_links
from wakeline.config.workspace.git import common_folder, git_folder

_SPECIAL_IN_A_PATTERN = re.compile(r"[\\*?\[]")


def exclude_file(folder: Path, *, make: bool) -> Path | None:
    """Return the exclude file of the folder's repository, having made it if asked to. No link is followed."""
    git = git_folder(folder)
    if not git:
        return None
    with suppress(OSError):
        exclude = resolve_links(common_folder(git)) / "info" / "exclude"
        if make and not os.path.lexists(exclude) and resolve_links(exclude) == exclude:
            exclude.parent.mkdir(exist_ok=True)
            exclude.touch()
        if exclude.is_file() and resolve_links(exclude) == exclude:
            return exclude
    return None


def hide_from_git(placeholder: Path) -> None:
    exclude_file(placeholder.parent, make=True)
    _edit_exclusions(placeholder, lambda text, lines: text if lines in text else text + lines)


def stop_hiding_from_git(placeholder: Path) -> None:
    _edit_exclusions(placeholder, lambda text, lines: text.replace(lines, b""))


def _edit_exclusions(placeholder: Path, edit: Callable[[bytes, bytes], bytes]) -> None:
    """Have `edit` make the exclude file's new text from its present one and the placeholder's lines."""
    top = next((folder for folder in placeholder.parents if os.path.lexists(folder / ".git")), None)
    exclude = exclude_file(placeholder.parent, make=False) if top and "\n" not in str(placeholder) else None
    if not top or not exclude:
        return
    pattern = _SPECIAL_IN_A_PATTERN.sub(r"\\\g<0>", placeholder.relative_to(top).as_posix())
    lines = os.fsencode(f"\n# Only while wakeline's sandbox holds the place of {placeholder}\n/{pattern}\n")
    # It is changed in place, since a sandbox that is running has a mount on this very file.
    with suppress(OSError), os.fdopen(os.open(exclude, os.O_RDWR | os.O_NOFOLLOW), "r+b") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        before = file.read()
        after = edit(before, lines)
        if after != before:
            file.seek(0)
            file.write(after)
            file.truncate()
