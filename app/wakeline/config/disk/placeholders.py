"""The empty files and folders with which a sandbox keeps a guarded name from being taken."""

import os
import stat
from pathlib import Path

PLACEHOLDER_MODE = 0o1700
PLACEHOLDER_JSON = b"{}\n"


def is_placeholder(path: str | Path) -> bool:
    """Tell whether a file or folder is only there because a sandbox keeps its name from being taken."""
    try:
        status = os.lstat(path)
        if stat.S_IMODE(status.st_mode) != PLACEHOLDER_MODE:
            return False
        if stat.S_ISDIR(status.st_mode):
            return not os.listdir(path)  # noqa: PTH208
        return status.st_size == len(PLACEHOLDER_JSON)
    except OSError:
        return False
