"""Which of a workspace's files need the user's trust, and how a change to them is noticed."""

import hashlib
import os
from pathlib import Path

from wakeline.config import environment
from wakeline.config.disk.placeholders import is_placeholder
from wakeline.core.errors import UsageError

_TRUST_COVERS = (".wakeline", ".mcp.json")
_MOST_TRUSTED_FILES = 5000
_MOST_TRUSTED_BYTES = 100_000_000


def files_needing_trust(workspace: Path) -> list[Path]:
    """List the files that take effect only once the user has trusted them."""
    files = []
    queue = [workspace / name for name in _TRUST_COVERS]
    for number, path in enumerate(queue):  # The queue grows as folders are found.
        if number > _MOST_TRUSTED_FILES:
            raise UsageError(f"{workspace / '.wakeline'} holds over {_MOST_TRUSTED_FILES:,} files, too many to trust.")
        if os.path.realpath(path) == os.path.realpath(environment.home()):  # In ~, .wakeline is the user's own.
            continue
        if path.is_dir():
            queue += sorted(path.glob("*"))
        elif path.is_file() and not is_placeholder(path):
            files.append(path)
    return files


def fingerprint(files: list[Path]) -> str:
    """Return a hash of the files' names and contents."""
    if sum(file.stat().st_size for file in files) > _MOST_TRUSTED_BYTES:
        raise UsageError("This workspace's .wakeline folder holds over 100 MB, too much to trust.")
    digest = hashlib.sha256()
    for file in files:
        try:
            digest.update(os.fsencode(file) + b"\0" + hashlib.sha256(file.read_bytes()).digest())
        except OSError as error:
            raise UsageError(f"{file} cannot be read: {error.strerror}.") from error
    return digest.hexdigest()
