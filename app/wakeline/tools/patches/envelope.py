"""The format that GPT models are trained on, which lies between `*** Begin Patch` and `*** End Patch`."""

import re
from collections.abc import Sequence
from itertools import pairwise

from wakeline.core.errors import ToolError
from wakeline.core.text import one_line
from wakeline.tools.patches.sections import END_OF_FILE, Section, check_changes_a_line, read_hunks, read_new_file
from wakeline.tools.patches.unified import names_files, read_unified

BEGIN = "*** Begin Patch"
_END = "*** End Patch"
_PATH = r""" *(?P<quote>["'`]?)(?P<path>\S.*?)(?P=quote)(?: \*\*\*)?\s*"""
_FILE_HEADER = re.compile(rf"\*\*\* (?P<operation>Add|Update|Delete) File:{_PATH}", re.IGNORECASE)
_MOVE = re.compile(rf"\*\*\* Move to:{_PATH}", re.IGNORECASE)
_HEADERS = "`*** Add File: path`, `*** Update File: path` or `*** Delete File: path`"


def is_envelope(lines: Sequence[str]) -> bool:
    return any(_is_marker(line, BEGIN) or _FILE_HEADER.fullmatch(line) for line in lines)


def read_envelope(lines: Sequence[str]) -> list[Section]:
    filled = [line for line in lines if line.strip()]
    if not _is_marker(filled[0], BEGIN):
        raise ToolError(f"The patch must start with the line `{BEGIN}`.")
    if not _is_marker(filled[-1].strip(), _END):  # It may have been cut off.
        raise ToolError(f"The patch must end with the line `{_END}`, with nothing after it.")
    last = max(index for index, line in enumerate(lines) if line.strip())
    # Models may join several patches, or repeat the last line.
    body = [line for line in lines[:last] if not (_is_marker(line, BEGIN) or _is_marker(line, _END))]
    starts = [index for index, line in enumerate(body) if _FILE_HEADER.fullmatch(line)]
    if not starts and (sections := read_unified(body)):  # Models that know both formats mix them.
        return sections
    before_first = body[: starts[0]] if starts else body
    if stray := next(filter(str.strip, before_first), None):
        raise ToolError(f"`{one_line(stray)}` is not a file's header. Start each file with {_HEADERS}.")
    return [_read_section(body[start:end]) for start, end in pairwise([*starts, len(body)])]


def _is_marker(line: str, marker: str) -> bool:
    return line.rstrip("* \t").lower() == marker.lower()


def _read_section(lines: Sequence[str]) -> Section:
    header = _FILE_HEADER.fullmatch(lines[0])
    assert header
    path = header["path"]
    body = lines[1:]
    if names_files(body, 0) and path in body[0] + body[1]:  # These only repeat the path, as a unified diff would.
        body = body[2:]
    match header["operation"].lower():
        case "add":
            return Section(operation="add", path=path, hunks=read_new_file(path, body))
        case "delete":
            if any(line.strip() and not line.startswith(("-", "@@")) for line in body):
                raise ToolError(f"Nothing may follow `*** Delete File: {path}` but the next file's header.")
            return Section(operation="delete", path=path, hunks=read_hunks(body))
    move = _MOVE.fullmatch(body[0]) if body else None
    if move:
        body = body[1:]
    for line in body:
        if line.startswith("*** ") and line.rstrip().lower() != END_OF_FILE:
            raise ToolError(
                f"`{one_line(line)}` is out of place. Start each file with {_HEADERS}. "
                "`*** Move to: path` goes straight after `*** Update File: path`."
            )
    hunks = read_hunks(body)
    if move:
        return Section(operation="move", path=path, destination=move["path"], hunks=hunks)
    check_changes_a_line(path, hunks)
    return Section(operation="update", path=path, hunks=hunks)
