"""Choosing the file that /export writes, and writing it."""

import os
from itertools import count
from pathlib import Path

from wakeline.config.disk.atomic_write import drafting, write_new
from wakeline.config.environment import expand_user, with_tilde
from wakeline.core.errors import StorageError, UsageError
from wakeline.core.export_formats import FORMATS_BY_NAME, SUFFIXES, ExportFormat


def format_of(path: str) -> ExportFormat:
    """Return the format that a file's name suggests, which is html if it suggests none."""
    return FORMATS_BY_NAME.get(Path(path).suffix.lower().removeprefix("."), "html")


def choose_file(root: Path, path: str, session_id: str, export_format: ExportFormat) -> Path:
    """Return a file that does not exist yet: the one at `path`, or one named after the session if that is a folder."""
    chosen = root / expand_user(path)
    if chosen.is_dir():
        return _free_name(chosen, f"wakeline-{session_id}", SUFFIXES[export_format])
    if os.path.lexists(chosen):
        raise UsageError(f"{with_tilde(chosen)} exists already, and is left as it is. Give another name.")
    if path.endswith("/") or not chosen.parent.is_dir():
        raise UsageError(f"There is no folder for {with_tilde(chosen)}. Make it first, or give another path.")
    return chosen


def _free_name(folder: Path, stem: str, suffix: str) -> Path:
    names = (f"{stem}-{number}{suffix}" if number > 1 else f"{stem}{suffix}" for number in count(1))
    return next(folder / name for name in names if not os.path.lexists(folder / name))


def write_file(path: Path, data: bytes) -> None:
    try:
        with drafting(path) as draft:
            write_new(draft, data)
    except OSError as error:
        raise StorageError(f"Cannot write {with_tilde(path)}: {error.strerror}. Give another path.") from error
