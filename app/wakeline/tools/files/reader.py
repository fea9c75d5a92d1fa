"""Reading a workspace file, with errors that tell a model what to try instead."""

import hashlib
import json
import os
from difflib import get_close_matches
from itertools import islice
from pathlib import Path

from wakeline.core.errors import ToolError
from wakeline.core.text import is_binary, size
from wakeline.tools.files.encodings import codec_for, error_handler, is_wide
from wakeline.tools.files.walker import walk
from wakeline.tools.tool import ToolContext

LARGEST_BYTES = 32_000_000


def sha256(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def listed_name(name: str) -> str:
    """Quote a name that holds a line break, so that it forges no line of a list and the model can still type it."""
    return json.dumps(name) if name.splitlines() != [name] else name


def reach(given: str, context: ToolContext) -> Path:
    """Resolve a path from the model. Under a folder that cannot be entered, nobody can tell whether it exists."""
    path = context.workspace.resolve(given)
    for folder in reversed(path.parents):
        if os.path.isdir(folder) and not os.access(folder, os.X_OK):  # noqa: PTH112
            raise ToolError(f"Permission is denied to enter the folder {context.workspace.name(folder)}.")
    return path


def read_bytes(path: Path, context: ToolContext) -> bytes:
    name = context.workspace.name(path)
    if path.is_dir():
        raise ToolError(f"{name} is a folder." + context.advice("", "List it with <list_files>."))
    if not path.exists():
        raise not_found(path, context)
    if not path.is_file():
        raise ToolError(f"{name} is not a regular file.")
    if (byte_count := path.stat().st_size) > LARGEST_BYTES:
        advice = context.advice("", "Use tail, grep or sed with <execute_command>.")
        raise ToolError(f"{name} is {size(byte_count)}, over the limit of 32 MB.{advice}")
    return path.read_bytes()


def decode(data: bytes, encoding: str | None, name: str) -> str:
    """Give a file's text. Bytes that do not decode are kept, and come back unchanged on encoding."""
    codec = codec_for(data, encoding)
    if encoding is None and not is_wide(codec) and is_binary(data):
        raise ToolError(f"{name} is a binary file ({size(len(data))}).")
    try:
        return data.decode(codec, error_handler(codec))
    except (LookupError, UnicodeError):
        raise ToolError(f"{name} cannot be read as {codec!r}.") from None


def check_folder(folder: Path, context: ToolContext) -> None:
    """Refuse a folder that cannot be entered, before looking inside it fails on a name that may not exist."""
    if not os.access(folder, os.R_OK | os.X_OK):
        raise ToolError(f"Permission is denied to read the folder {context.workspace.name(folder)}.")


def not_found(path: Path, context: ToolContext) -> ToolError:
    workspace = context.workspace
    by_name: dict[str, list[str]] = {}
    for found in islice(walk(workspace.root, workspace), 5000):
        by_name.setdefault(found.name.lower(), []).append(found.relative)
    near = [each for name in get_close_matches(path.name.lower(), by_name, 3, 0.75) for each in by_name[name]][:3]
    advice = context.advice("", "Use <list_files> to see what is there.")
    if near:
        advice = f" Did you mean {' or '.join(near)}?"
    return ToolError(f"{workspace.name(path)} does not exist.{advice}")
