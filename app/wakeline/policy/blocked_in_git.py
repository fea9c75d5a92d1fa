"""Telling when a git command could print a blocked file, of which git has copies that no blacklist hides."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

from wakeline.config.real_paths import lies_in, real
from wakeline.config.workspace import Workspace, git_folder

_PRINT_FILES = {"diff", "show", "blame", "annotate", "grep", "cat-file", "archive", "format-patch", "range-diff"}
_PRINT_FILES_IF_ASKED = {"log", "whatchanged", "reflog", "stash", "diff-tree", "diff-index", "diff-files", "status"}
_ASKS_FOR_CONTENTS = re.compile(r"-[pv]+|-u|-U\d*|-L.*|--(patch|unified|word-diff|verbose).*")
_ASKS_FOR_NAMES = ("--stat", "--numstat", "--shortstat", "--name-only", "--name-status", "--no-patch")
_INDEX_WITH_SHORTENED_NAMES = b"DIRC\0\0\0\4"


def may_print_blocked(words: Sequence[str], folder: Path, workspace: Workspace) -> bool:
    """Judge one simple command. Paths after a `--` limit what git prints."""
    if not workspace.blocked or not any(word.rpartition("/")[2] == "git" for word in words):
        return False
    end = words.index("--") if "--" in words else len(words)
    before, paths = words[:end], words[end + 1 :]
    if any(map(_ASKS_FOR_CONTENTS.fullmatch, before)):
        prints_files = not (_PRINT_FILES | _PRINT_FILES_IF_ASKED).isdisjoint(before)
    else:
        prints_files = not _PRINT_FILES.isdisjoint(before) and not any(word in _ASKS_FOR_NAMES for word in before)
    if not prints_files:
        return False

    blocked = [place for place in workspace.blocked if _is_tracked(place)]
    places = [real(folder / path) for path in paths]
    if places and all(place.exists() for place in places) and not any(":" in word or word == "-C" for word in words):
        return any(lies_in(one, other) or lies_in(other, one) for one in blocked for other in places)
    return bool(blocked)


def _is_tracked(place: Path) -> bool:
    """Look for its name in git's index. In doubt, it counts as tracked."""
    if not (git := git_folder(place.parent)):
        return False
    checkout = next(folder for folder in place.parents if os.path.lexists(folder / ".git"))
    try:
        index = (git / "index").read_bytes()
    except OSError:
        return False
    name = os.fsencode(place.relative_to(checkout))
    return index.startswith(_INDEX_WITH_SHORTENED_NAMES) or name + b"/" in index or name + b"\0" in index
