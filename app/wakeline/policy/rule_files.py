"""Finding the files in a rules folder, so that none which was meant as a rule is passed over in silence."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from wakeline.core.errors import UsageError

_SUFFIXES = (".json", ".jsonc", ".json5")
_MOST_ENTRIES = 2000
_MOST_SNIFFED_BYTES = 100_000
# These are READMEs and licences, what editors and systems leave behind, and rules that were switched off by renaming.
_PASSED_OVER = re.compile(
    r"(readme|licen[cs]e)(\.(md|txt|rst))?|\.git\w*|\.ds_store|\.keep|\.[_#].*|#.*#|.*~"
    r"|.*\.(bak|old|orig|sw[a-p]|off|disabled|example|sample)",
    re.IGNORECASE,
)
_TOOL_FIELD = re.compile(rb"""\btool["']?\s*[:=]""")
_ACTION_FIELD = re.compile(rb"""\b(action|input_matches)["']?\s*[:=]""")
_HOW_TO_NAME = "Rules are JSON, in files that end in .json, .jsonc or .json5"


def files_in(folder: Path) -> list[Path]:
    """List the files in the folder and below it, following links. Raises UsageError if that cannot be done whole."""
    try:
        folder.lstat()
    except (FileNotFoundError, NotADirectoryError):
        return []
    except OSError as error:
        raise UsageError(f"{folder} cannot be read: {error.strerror}.") from error
    files: list[Path] = []
    folders = [folder]
    visited = set()
    for current in folders:  # The list grows as folders are found.
        real_path = os.path.realpath(current)
        if real_path in visited:
            continue
        visited.add(real_path)
        for path in _entries(current):
            if os.path.isdir(path):  # noqa: PTH112
                folders.append(path)
            else:
                files.append(path)
        if len(files) + len(folders) > _MOST_ENTRIES:
            raise UsageError(f"{folder} holds over {_MOST_ENTRIES:,} files, which is too many for a rules folder.")
    return sorted(files)


def why_not_read(file: Path) -> str | None:
    """Return a warning for a file that is not a rule file. Raises UsageError for one that seems to hold a rule."""
    if file.name.lower().endswith(_SUFFIXES):
        return None
    try:
        if not file.is_file():  # It may be a link to a folder of rules that has gone.
            raise UsageError(f"{file} is not a file.")
        with file.open("rb") as opened:
            start = opened.read(_MOST_SNIFFED_BYTES)
    except OSError as error:
        raise UsageError(f"{file} cannot be read: {error.strerror}.") from error
    if _TOOL_FIELD.search(start) and _ACTION_FIELD.search(start):
        raise UsageError(f"{file} seems to hold a rule. {_HOW_TO_NAME}; a name that ends in .off is passed over.")
    return f"{file} is not read. {_HOW_TO_NAME}. Instructions for the model belong in AGENTS.md."


def _entries(folder: Path) -> Iterator[Path]:
    try:
        return (path for path in sorted(folder.iterdir()) if not _PASSED_OVER.fullmatch(path.name))
    except OSError as error:
        raise UsageError(f"{folder} cannot be read as a folder of rules: {error.strerror}.") from error
