"""Comparing texts, and merging two changes to one."""

import re
from collections.abc import Iterable, Iterator, Sequence
from difflib import SequenceMatcher, unified_diff
from itertools import takewhile
from typing import Literal, NamedTuple

from wakeline.core.locations import Location
from wakeline.core.secrets import Secrets
from wakeline.core.text import revealed, well_formed

_LONGEST_DIFF = 200_000  # characters
_MOST_COMPARED_LINES = 5000
CONTEXT_LINES = 3
_BETWEEN_FILES = "\n\n"  # Every line within a file's diff has a sign, so no file's text can forge this.
_START_OF_HUNK = re.compile(r"^@@ \S+ \+(?P<line>\d+).*\n(?P<context>(?: .*\n)*)", re.MULTILINE)
NO_FILE = "/dev/null"  # A diff has this for the name of a file that does not exist.


class Diff(NamedTuple):
    text: str
    added: int  # lines
    removed: int


class _Edit(NamedTuple):
    """The lines that replace those from `start` up to `end`."""

    start: int
    end: int
    lines: tuple[str, ...]


def split_lines(text: str) -> list[str]:
    """Return the lines with their endings. `str.splitlines` would also split at form feeds and the like."""
    return re.findall(r"[^\n]*\n|[^\n]+", text)


def diff_of(name: str, before: str, after: str, secrets: Secrets, *, new_name: str = "") -> Diff:
    """Return the unified diff of a file, with its secrets masked. One that is moved or deleted has a `new_name`."""
    lines = _hunks(split_lines(secrets.mask(before)), split_lines(secrets.mask(after)))
    added = sum(1 for line in lines if line.startswith("+"))
    removed = sum(1 for line in lines if line.startswith("-"))
    return Diff(with_names(name, new_name or name, lines), added, removed)


def with_names(old_name: str, new_name: str, lines: Iterable[str]) -> str:
    """Make the diff of one file from the lines of its hunks."""
    header = [f"--- {revealed(old_name, inline=True)}", f"+++ {revealed(new_name, inline=True)}"]
    text = well_formed("\n".join([*header, *lines])).replace("\ufeff", "")
    if len(text) > _LONGEST_DIFF:
        return f"{text[:_LONGEST_DIFF]}\n[{len(text) - _LONGEST_DIFF:,} more characters of this diff are not shown]"
    return text


def numbered(lines: Iterable[str]) -> list[int]:
    """Return, for each line of a diff's hunks, the line of the new text at which it stands."""
    numbers = []
    number = 0
    for line in lines:
        if header := _START_OF_HUNK.match(f"{line}\n"):
            number = int(header["line"])
        numbers.append(max(number, 1))
        number += line.startswith(("+", " "))
    return numbers


def join_diffs(diffs: Iterable[str]) -> str:
    return _BETWEEN_FILES.join(diffs)


def split_diffs(diff: str) -> list[str]:
    """Return each file's part of what `join_diffs` made."""
    return re.split(f"{_BETWEEN_FILES}(?=--- )", diff)


def names_in(diff: str) -> tuple[str, str]:
    """Return the names, as they are shown, that a diff of one file gives it before and after."""
    old_header, _, rest = diff.partition("\n")
    return old_header.removeprefix("--- "), rest.partition("\n")[0].removeprefix("+++ ")


def part_about(name: str, diff: str) -> str:
    """Return one file's part of a diff, or "" if it has none. A move is found by the file's new name."""
    shown = revealed(name, inline=True)
    for part in split_diffs(diff):
        old_name, new_name = names_in(part)
        if shown == (old_name if new_name == NO_FILE else new_name):
            return part
    return ""


def lines_with(sign: Literal["+", "-"], diff: str) -> list[str]:
    """Return the lines that a diff of one file adds, or those that it removes."""
    _old_header, _, rest = diff.partition("\n")
    _new_header, *body = rest.split("\n")
    return [line.removeprefix(sign) for line in body if line.startswith(sign)]


def changed_places(diff: str) -> list[Location]:
    """Return the line at which each hunk's change begins, in every file that is still there."""
    places = []
    for part in split_diffs(diff):
        _, name = names_in(part)
        if name != NO_FILE:
            hunks = _START_OF_HUNK.finditer(part)
            places += [Location(name, int(hunk["line"]) + hunk["context"].count("\n")) for hunk in hunks]
    return places


def shortened(diff: str, most_lines: int, *, longest_line: int) -> tuple[str, int]:
    """Return the start of a diff, and how many added or removed lines that leaves out."""
    parts = split_diffs(diff)
    lines_each = max(most_lines // len(parts), CONTEXT_LINES + 1)
    starts = []
    left_out = 0
    for index, part in enumerate(parts):
        old_header, new_header, *body = part.split("\n")
        shown = lines_each + 1 if (index + 1) * lines_each <= most_lines else 0  # One more is the hunk's header.
        if len(body) > shown:
            body = _without_first_context(body)
        left_out += sum(line.startswith(("+", "-")) for line in body[shown:])
        if shown:
            lines = [line if len(line) <= longest_line else f"{line[:longest_line]}…" for line in body[:shown]]
            starts.append("\n".join([old_header, new_header, *lines]))
    return join_diffs(starts), left_out


def _without_first_context(body: list[str]) -> list[str]:
    context = len(list(takewhile(lambda line: line.startswith(" "), body[1:])))
    return [_shifted(body[0], context), *body[1 + context :]]


def _hunks(old: list[str], new: list[str]) -> list[str]:
    """Return the lines of a diff after its file names. To save time, the texts' common start and end are left out."""
    same_at_start = _count_same(old, new)
    same_at_end = _count_same(reversed(old[same_at_start:]), reversed(new[same_at_start:]))
    cut_from_start = max(same_at_start - CONTEXT_LINES, 0)
    cut_from_end = max(same_at_end - CONTEXT_LINES, 0)
    old = old[cut_from_start : len(old) - cut_from_end]
    new = new[cut_from_start : len(new) - cut_from_end]
    if _is_slow_to_compare(old):
        lines = [f"@@ -1,{len(old)} +1,{len(new)} @@", *(f"-{line}" for line in old), *(f"+{line}" for line in new)]
    else:
        lines = list(unified_diff(old, new, n=CONTEXT_LINES))[2:]  # The first two would name the files.
    return [_shifted(line, cut_from_start) if line.startswith("@@") else line.rstrip("\r\n") for line in lines]


def _count_same(old: Iterable[str], new: Iterable[str]) -> int:
    """Count the lines before the first difference."""
    same = 0
    for old_line, new_line in zip(old, new, strict=False):
        if old_line != new_line:
            break
        same += 1
    return same


def _is_slow_to_compare(lines: Sequence[str]) -> bool:
    """Tell whether there are many lines and most are repeats, in which case comparing takes quadratic time."""
    return len(lines) > _MOST_COMPARED_LINES and len(set(lines)) < len(lines) // 4


def _shifted(hunk_header: str, lines: int) -> str:
    """Add to the line numbers in a header such as `@@ -1,4 +1,5 @@`."""
    return re.sub(r"(?<=[-+])\d+", lambda start: str(int(start[0]) + lines), hunk_header.rstrip())


def merge(base: str, ours: str, theirs: str) -> str | None:
    """Return `base` with both sides' changes, or None if they touch the same lines."""
    lines = split_lines(base)
    if _is_slow_to_compare(lines):
        return None
    edits = {*_edits(lines, split_lines(ours)), *_edits(lines, split_lines(theirs))}
    merged: list[str] = []
    position = 0
    previous_start = None
    for edit in sorted(edits):
        if edit.start < position or edit.start == previous_start:
            return None
        merged += lines[position : edit.start]
        merged += edit.lines
        position = edit.end
        previous_start = edit.start
    merged += lines[position:]
    if not all(line.endswith("\n") for line in merged[:-1]):  # One side added to a last line that has no ending.
        return None
    return "".join(merged)


def _edits(old: list[str], new: list[str]) -> Iterator[_Edit]:
    for operation, old_start, old_end, new_start, new_end in SequenceMatcher(None, old, new).get_opcodes():
        if operation != "equal":
            yield _Edit(old_start, old_end, tuple(new[new_start:new_end]))
