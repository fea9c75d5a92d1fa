"""Reading and writing our own small files safely."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from wakeline.config.atomic_write import drafting, write_new
from wakeline.core.errors import UsageError

MAX_SETTINGS_BYTES = 5_000_000


def read_json(path: Path) -> Any:
    """Read a file that a person edits. The error names the file, and the line and column where there are any."""
    return parse_json(_read_up_to_limit(path), str(path))


def read_object(path: Path) -> dict[str, Any]:
    """Read a file that must hold one object, which is empty if the file is missing or holds only comments."""
    try:
        path.lstat()
    except (FileNotFoundError, NotADirectoryError):
        return {}
    except OSError as error:  # A folder that cannot be entered may well hold the file.
        raise UsageError(f"{path} cannot be read: {error.strerror}.") from error
    data = parse_json(read_bytes(path), str(path))
    if not isinstance(data, dict):
        raise UsageError(f"{path} must hold one JSON object.")
    return data


def read_bytes(path: Path) -> bytes:
    """Read a file of settings. One that holds nothing but comments is given an empty object after them."""
    from wakeline.config.json_layout import is_blank

    data = _read_up_to_limit(path)
    if is_blank(data.decode("utf-8-sig", "replace")):
        data += b"\n{}\n" if data.strip() else b"{}\n"
    return data


def _read_up_to_limit(path: Path) -> bytes:
    """Read no more of a file than it takes to see that it is over the limit."""
    try:
        if not path.is_file():
            raise UsageError(f"{path} is not a file.")
        with path.open("rb") as file:
            return file.read(MAX_SETTINGS_BYTES + 1)
    except OSError as error:
        raise UsageError(f"{path} cannot be read: {error.strerror}.") from error


def parse_json(data: bytes, source: str) -> Any:
    """Read JSON that a person wrote, which may have comments and trailing commas. `source` names it in errors."""
    from wakeline.config import jsonc  # Quick commands import this module, but read no such file.

    if len(data) > MAX_SETTINGS_BYTES:
        raise UsageError(f"{source} is over the limit of 5 MB.")
    try:
        return jsonc.loads(data.decode("utf-8-sig"), source)
    except UnicodeDecodeError as error:
        raise UsageError(f"{source} is not UTF-8 text. Save it as UTF-8.") from error


def make_private_folder(path: Path) -> None:
    """Make a folder and its parents, so that every new one is its owner's alone and survives a power cut."""
    if not path.is_dir():
        make_private_folder(path.parent)
        path.mkdir(mode=0o700, exist_ok=True)
        sync_folder(path.parent)


def sync_folder(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def write_private(path: Path, data: bytes, *, sync: bool = True) -> None:
    """Replace a file in one step: a reader, or a crash, finds the old contents or the new."""
    path = path.resolve()
    make_private_folder(path.parent)
    with drafting(path) as draft:
        write_new(draft, data, sync=sync)
    if sync:
        sync_folder(path.parent)


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """Hold a file's lock while the block runs, waiting for it first. The system frees it if its holder dies."""
    make_private_folder(path.parent)
    with path.open("a") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        yield


def is_file_locked(path: Path) -> bool:
    """Tell whether someone holds an exclusive lock on a file. One that cannot be opened counts as free."""
    try:
        with path.open("rb") as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except OSError as error:
        return isinstance(error, BlockingIOError)
    return False
