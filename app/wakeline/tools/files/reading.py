"""Reading a workspace file, with errors that tell a model what to try instead."""

import codecs
import hashlib
from difflib import get_close_matches
from itertools import islice
from pathlib import Path

from wakeline.config.workspace import Workspace
from wakeline.core.errors import ToolError
from wakeline.core.text import is_binary, size
from wakeline.tools.files.walking import walk

LARGEST_BYTES = 32_000_000


def sha256(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def read_bytes(path: Path, workspace: Workspace) -> bytes:
    name = workspace.name(path)
    if path.is_dir():
        raise ToolError(f"{name} is a folder. List it with list_files.")
    if not path.exists():
        raise not_found(path, workspace)
    if not path.is_file():
        raise ToolError(f"{name} is not a regular file.")
    if (byte_count := path.stat().st_size) > LARGEST_BYTES:
        raise ToolError(
            f"{name} is {size(byte_count)}, over the limit of 32 MB. Use a command such as tail, grep or sed."
        )
    return path.read_bytes()


def decode(data: bytes, encoding: str | None, name: str) -> str:
    """Bytes that do not decode are kept, and come back unchanged on encoding."""
    if encoding is None and is_binary(data):
        raise ToolError(
            f'{name} is a binary file ({size(len(data))}). If it is UTF-16 text, give encoding="utf-16-le".'
        )
    try:
        return data.decode(codec(encoding), "surrogateescape")
    except (LookupError, UnicodeError):
        raise ToolError(f'{name} cannot be read as {encoding!r}. Try another encoding, such as "cp1252".') from None


def codec(encoding: str | None) -> str:
    """A BOM is kept as a character, so the codec that would add or drop one is not used."""
    return codecs.lookup(encoding or "utf-8").name.removesuffix("-sig")


def not_found(path: Path, workspace: Workspace) -> ToolError:
    by_name: dict[str, list[str]] = {}
    for found in islice(walk(workspace.root, workspace), 5000):
        by_name.setdefault(found.name.lower(), []).append(found.relative)
    near = [each for name in get_close_matches(path.name.lower(), by_name, 3, 0.75) for each in by_name[name]][:3]
    advice = f"Did you mean {' or '.join(near)}?" if near else "Use list_files to see what is there."
    return ToolError(f"{workspace.name(path)} does not exist. {advice}")
