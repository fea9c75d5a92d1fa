"""Reading a workspace file, with errors that tell a model what to try instead."""

import hashlib
import json
import os
import shlex
from difflib import get_close_matches
from itertools import islice
from pathlib import Path

from wakeline.config.workspace.outside import is_live
from wakeline.config.workspace.workspace import Workspace
from wakeline.core.errors import ToolError
from wakeline.core.kept_output import KEPT_FOLDER
from wakeline.core.text import is_binary, size
from wakeline.tools.files.encodings import codec_for, error_handler, is_wide
from wakeline.tools.files.walker import walk
from wakeline.tools.tool import ToolContext

LARGEST_BYTES = 32_000_000

# These limit the search for names like that of a missing file.
_MOST_NAMES_COMPARED = 5000
_MOST_SUGGESTIONS = 3
_LEAST_SIMILARITY = 0.75


def sha256(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def listed_name(name: str) -> str:
    """Quote a name that holds a line break, so that it forges no line of a list and the model can still type it."""
    return json.dumps(name) if name.splitlines() != [name] else name


def resolve_path(name: str, context: ToolContext) -> Path:
    """Resolve a path from the model. Under a folder that cannot be entered, nobody can tell whether it exists."""
    path = context.workspace.resolve(name)
    _check_can_be_reached(path, context)
    return path


def _check_can_be_reached(path: Path, context: ToolContext) -> None:
    if os.access(path.parent, os.X_OK):  # Then so can every folder above it be entered.
        return
    for folder in reversed(path.parents):
        if os.path.isdir(folder) and not os.access(folder, os.X_OK):  # noqa: PTH112
            raise ToolError(f"Permission is denied to enter the folder {context.workspace.name(folder)}.")


def resolve_to_read(name: str, context: ToolContext) -> Path:
    """Resolve a path that is only to be read. One outside the workspace is left for the user to approve.

    Until they have, the model learns only whether the folder exists, so a tool looks at it only when it runs.
    """
    workspace = context.workspace
    path = workspace.resolve_anywhere(name)
    if workspace.contains(path):
        _check_can_be_reached(path, context)
        return path
    if not context.may_read_outside:
        raise ToolError(workspace.describe_outside(name))
    if path.is_relative_to(KEPT_FOLDER):
        advice = context.how_to_read_kept_output()
        raise ToolError(f"{KEPT_FOLDER} is on no disk. Give one output's path exactly as a result named it.{advice}")
    if is_live(path):
        raise ToolError(f"{name} is outside the workspace, and file tools never read devices or running programs.")
    # Small models make paths up, and the user should not be asked about those. Secret places get no such hint.
    if not os.path.lexists(path.parent) and not workspace.may_hold_secrets(path):
        raise ToolError(workspace.describe_outside(name))
    if context.may_read_outside(path):
        return path
    refusal = f"{workspace.describe_outside(name)} Nobody can be asked to approve reading it."
    if workspace.may_hold_secrets(path):
        raise ToolError(refusal)
    raise ToolError(f"{refusal} The user can allow that with --allow {shlex.quote(f'read:{name}')}")


def read_bytes(path: Path, context: ToolContext) -> bytes:
    name = context.workspace.name(path)
    if path.is_dir():
        raise ToolError(f"{name} is a folder." + context.advice("", "List it with <list_files>."))
    if not path.exists():
        raise not_found(path, context)
    if not path.is_file():
        raise ToolError(f"{name} is not a regular file.")
    byte_count = path.stat().st_size
    if byte_count > LARGEST_BYTES:
        advice = context.advice("", "Use tail, grep or sed with <execute_command>.")
        raise ToolError(f"{name} is {size(byte_count)}, over the limit of 32 MB.{advice}")
    return path.read_bytes()


def decode(data: bytes, encoding: str | None, name: str) -> str:
    """Return a file's text. Bytes that do not decode are kept, and come back unchanged on encoding."""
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
    """Return the error for a missing file, which suggests files with similar names."""
    if similar := _similar_paths(path.name, context.workspace):
        advice = f" Did you mean {' or '.join(similar)}?"
    else:
        advice = context.advice("", "Use <list_files> to see what is there.")
    return ToolError(f"{context.workspace.name(path)} does not exist.{advice}")


def _similar_paths(name: str, workspace: Workspace) -> list[str]:
    paths_by_name: dict[str, list[str]] = {}
    for entry in islice(walk(workspace.root, workspace), _MOST_NAMES_COMPARED):
        paths_by_name.setdefault(entry.name.lower(), []).append(entry.relative)
    similar_names = get_close_matches(name.lower(), paths_by_name, n=_MOST_SUGGESTIONS, cutoff=_LEAST_SIMILARITY)
    paths = [path for similar in similar_names for path in paths_by_name[similar]]
    return paths[:_MOST_SUGGESTIONS]
