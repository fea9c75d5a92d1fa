"""Unified diffs, as `diff -u` and git write them, and as models imitate them."""

import codecs
import os
import re
from collections.abc import Sequence
from itertools import pairwise
from typing import Literal

from wakeline.core.diffs import NO_FILE
from wakeline.core.errors import ToolError
from wakeline.core.text import one_line
from wakeline.tools.patches.sections import Section, check_changes_a_line, read_hunks, read_new_file

_GIT_HEADER = "diff --git "
_GIT_FIELD = re.compile(
    r"(index|(?:old|new|new file|deleted file) mode|(?:rename|copy) (?:from|to)|(?:dis)?similarity index) (.+)"
)
_PART_OF_A_CHANGE = ("@@", "+++ ", "rename from ", "copy from ", "deleted file mode ", "new file mode ", "new mode ")
_QUOTED = re.compile(r'"((?:[^"\\]|\\.)*)"')
_TIMESTAMP = re.compile(r"\t.*| +\d{4}-\d\d-\d\d \d\d:\d\d.*")
_BETWEEN_FILES = re.compile(r"diff -.*|Index: .+|={20,}|index [0-9a-f]+\.\.[0-9a-f]+.*")
_MAIL_SIGNATURE = re.compile(r"\n-- \n\d[^\n]*\s*\Z")  # `git format-patch` ends with its version.
_BINARY = re.compile(r"^(?:GIT binary patch|Binary files .+ differ)$", re.MULTILINE)
_PREFIXES = re.compile(r"([abciow12])/")  # Git writes a/ and b/, or the others with diff.mnemonicPrefix.
_BACKUP_ENDINGS = (".orig", ".old", ".bak", "~")
_FILE_MODES = {"100644": False, "100664": False, "100755": True}  # Each tells whether the file is executable.


def read_unified(lines: Sequence[str]) -> list[Section]:
    text = _MAIL_SIGNATURE.sub("", "\n".join(lines))
    if binary := _BINARY.search(text):
        raise ToolError(f"A patch cannot carry a change to a binary file (`{one_line(binary[0])}`).")
    lines = text.split("\n")
    starts = _section_starts(lines)
    # What comes first is passed over, as it may be a commit's message. No change must be lost with it.
    for line in lines[: starts[0] if starts else None]:
        if line.startswith(_PART_OF_A_CHANGE):
            raise ToolError(
                f"`{one_line(line)}` comes before any file's header. Start each file with the lines `--- a/path`, "
                "`+++ b/path` and `@@`."
            )
    return [_read_section(lines[start:end]) for start, end in pairwise([*starts, len(lines)])]


def names_files(lines: Sequence[str], index: int) -> bool:
    """Tell whether a file's two header lines are here, and not a removed and an added line that begin as they do."""
    old, new, following, *_ = [*lines[index : index + 3], "", "", ""]
    if not old.startswith("--- ") or not new.startswith("+++ "):
        return False
    has_prefixes = old.startswith("--- a/") and new.startswith("+++ b/")
    return following.startswith("@@") or has_prefixes or NO_FILE in old + new


def _section_starts(lines: Sequence[str]) -> list[int]:
    starts = []
    in_git_header = False
    for index, line in enumerate(lines):
        if line.startswith(_GIT_HEADER):
            starts.append(index)
            in_git_header = True
        elif names_files(lines, index):
            if not in_git_header:
                starts.append(index)
            in_git_header = False
        elif line.startswith("@@"):
            in_git_header = False
    return starts


def _read_section(lines: Sequence[str]) -> Section:
    first_hunk = next((index for index, line in enumerate(lines) if line.startswith("@@")), len(lines))
    fields = _read_header(lines[:first_hunk])
    body = list(lines[first_hunk:])
    old, new = _names(fields)
    _check_names_agree(fields, old=old, new=new)
    while body and _BETWEEN_FILES.fullmatch(body[-1]):
        body.pop()
    executable = _is_executable(fields, new if old == NO_FILE else old)

    if old == NO_FILE or "new file mode" in fields:
        return Section(operation="add", path=new, hunks=read_new_file(new, body), executable=executable or None)
    hunks = read_hunks(body)
    if new == NO_FILE or "deleted file mode" in fields:
        return Section(operation="delete", path=old, hunks=hunks)
    if old != new:
        operation: Literal["move", "copy"] = "copy" if "copy from" in fields else "move"
        return Section(operation=operation, path=old, destination=new, hunks=hunks, executable=executable)
    if executable is None:
        check_changes_a_line(old, hunks)
    return Section(operation="update", path=old, hunks=hunks, executable=executable)


def _read_header(lines: Sequence[str]) -> dict[str, str]:
    """Return what the lines above a file's first hunk say, each under the words that it starts with."""
    fields = {}
    for line in map(str.rstrip, filter(str.strip, lines)):
        if field := _GIT_FIELD.fullmatch(line) or re.fullmatch(r"(diff --git|---|\+\+\+) (.+)", line):
            name, value = field.groups()
            if name not in fields:
                fields[name] = value
                continue
        raise ToolError(f"`{one_line(line)}` is out of place in a file's header. Start each hunk with a line `@@`.")
    return fields


def _is_executable(fields: dict[str, str], path: str) -> bool | None:
    """Tell whether the file is to be executable, or return None if its mode is to stay."""
    modes = [value for name, value in fields.items() if name.endswith(" mode")]
    modes += fields.get("index", "").split()[1:]
    if unusual := [mode for mode in modes if mode not in _FILE_MODES]:
        raise ToolError(f"{path} has the mode {unusual[0]}, as a link or a submodule does. A patch changes only files.")
    return _FILE_MODES.get(fields.get("new mode") or fields.get("new file mode", ""))


def _names(fields: dict[str, str]) -> tuple[str, str]:
    """Return the file's path before and after the change."""
    for verb in ("rename", "copy"):
        if f"{verb} from" in fields and f"{verb} to" in fields:
            return _unquoted(fields[f"{verb} from"]), _unquoted(fields[f"{verb} to"])
    git_names = _names_in_git_header(fields.get("diff --git", ""))
    if git_names:
        old, new = git_names
        is_added = _unquoted(fields.get("---", "")) == NO_FILE
        is_deleted = _unquoted(fields.get("+++", "")) == NO_FILE
        return NO_FILE if is_added else old, NO_FILE if is_deleted else new
    if "---" not in fields or "+++" not in fields:
        raise ToolError("The patch does not say which file it changes. Add `--- a/path` and `+++ b/path`.")
    return _without_prefixes(_unquoted(fields["---"]), _unquoted(fields["+++"]))


def _check_names_agree(fields: dict[str, str], *, old: str, new: str) -> None:
    """Refuse a git header that runs into the next file's, whose hunks would then go to the wrong file."""
    if "diff --git" not in fields or "+++" not in fields:
        return
    named = _unquoted(fields["+++"])
    if named == NO_FILE:
        named = _unquoted(fields.get("---", ""))
    if not {named, named.partition("/")[2]} & {old, new}:
        raise ToolError(f"The patch names both {new} and {named} for one file. Start each file with `diff --git`.")


def _names_in_git_header(names: str) -> tuple[str, str] | None:
    """Return the two paths after `diff --git`, if they are the same. They may hold spaces, and so part only there."""
    middle = len(names) // 2
    old, new = _unquoted(names[:middle]), _unquoted(names[middle + 1 :])
    if not old or names[middle] != " ":
        return None
    if old == new:
        return old, new
    if _PREFIXES.match(old) and _PREFIXES.match(new) and old[2:] == new[2:]:
        return old[2:], new[2:]
    return None


def _without_prefixes(old: str, new: str) -> tuple[str, str]:
    if old == NO_FILE:
        return old, new.removeprefix("b/")
    if new == NO_FILE:
        return old.removeprefix("a/"), new
    if old.startswith("a/") and new.startswith("b/"):
        return old[2:], new[2:]
    if old == new or any(old == new + ending for ending in _BACKUP_ENDINGS):
        return new, new
    raise ToolError(
        f"The patch names both {old} and {new} for one file. Write `--- a/path` and `+++ b/path`, "
        "with the same path unless the file is to be moved."
    )


def _unquoted(name: str) -> str:
    """Return a path without the time that may follow it. Git quotes an unusual one as C would, byte by byte."""
    quoted = _QUOTED.match(name)
    if not quoted:
        path = _TIMESTAMP.sub("", name)
        return NO_FILE if path in (f"a{NO_FILE}", f"b{NO_FILE}") else path
    try:
        escaped = quoted[1].encode(errors="replace")
        return os.fsdecode(codecs.decode(escaped, "unicode_escape").encode("latin-1"))
    except UnicodeError:
        raise ToolError(f"The path {one_line(name)} has an escape that cannot be read. Write it unquoted.") from None
