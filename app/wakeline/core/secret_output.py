"""Finding the secrets of secret files in what git and other programs print of them.

The values in a workspace's secret files are known, and are masked anywhere. Their old values are in no file any more,
so those can be found only by where they stand.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from wakeline.core.secret_likeness import SURELY_NO_WORD, WORDS, could_be_secret, is_readable, is_secret_anywhere
from wakeline.core.secret_names import is_secret_file, is_secret_variable, is_surely_secret
from wakeline.core.secret_values import Span, secrets_in_file, value_at

# A line of a .env file as `git show`, `git blame`, `grep` or a cut diff prints it.
_ENV_LINE = re.compile(
    r"^(?:\^?[0-9a-f]{7,64} .{0,200}?\d\) |(?:[^\s:]{1,200}:){0,3}[+-]?)"
    r"(?:export )?(?P<name>[A-Z][A-Z0-9_]{0,100})=(?=[^\s=]+[ \t\r]*$)",
    re.MULTILINE,
)
_GIT_GREP_LINE = re.compile(r"^[^\s:]{1,200}:(?P<path>[^\s:]{1,500}):(?:\d+:)?(?P<line>.+)", re.MULTILINE)
_DIFF_HEADER = re.compile(
    r"^(?P<margin>[|\\/ *]{0,80}+)--- (?P<old>.++)\n[|\\/ *]{0,80}+\+\+\+ (?P<new>.++)\n", re.MULTILINE
)
_HUNK_HEADER = re.compile(r"@@+ (?:-\d+(?:,(?P<old>\d{1,9}))? )+\+\d+(?:,(?P<new>\d{1,9}))? @@+")
_CHANGED_WORDS = re.compile(r"\[-|\{\+")  # These are the marks of `git diff --word-diff`.
_CODE = re.compile(r"[A-Za-z_]+(\.[A-Za-z_]\w*)+|[A-Z][A-Z0-9]*(_[A-Z0-9]+)+|[\w.]+[(\[].*|.*[,;(\[{\\]")


class _FileDiff(NamedTuple):
    secret_file: str | None  # This is the file's name, if it is a secret file.
    lines: list[Span]  # These are the lines of its hunks, without their signs.


def secrets_in_diffs(text: str) -> Iterator[Span]:
    """Find the secrets in diffs of secret files."""
    for diff in _file_diffs(text):
        if not diff.secret_file:
            continue
        for line_start, line_end in diff.lines:
            line = text[line_start:line_end]
            for _, (start, end) in secrets_in_file(diff.secret_file, line):
                value = line[start:end]
                if _CHANGED_WORDS.match(value) or could_be_secret(value):
                    yield line_start + start, line_start + end


def secrets_in_git_grep(text: str) -> Iterator[Span]:
    """Find the secrets in lines such as `HEAD:secrets/app.yaml:password: x7Hq2`."""
    for match in _GIT_GREP_LINE.finditer(text):
        path_parts = match["path"].split("/")
        if not is_secret_file(path_parts):
            continue
        line = match["line"]
        line_start = match.start("line")
        for variable, (start, end) in secrets_in_file(path_parts[-1], line):
            if is_secret_anywhere(variable, line[start:end]):
                yield line_start + start, line_start + end


def secrets_in_env_lines(text: str) -> Iterator[Span]:
    """Find lines such as DB_PASSWORD=x7Hq2 that are printed with no sign of which file they come from."""
    matches = [match for match in _ENV_LINE.finditer(text) if is_secret_variable(match["name"])]
    if not matches:
        return
    ends_of_lines_in_other_files = {end for diff in _file_diffs(text) if not diff.secret_file for _, end in diff.lines}
    for match in matches:
        start, end = value_at(text, match.end())
        is_a_constant = _could_be_source(match["name"], text[start:end], is_quoted=start > match.end())
        if not is_a_constant and _end_of_line(text, end) not in ends_of_lines_in_other_files:
            yield start, end


def _could_be_source(name: str, value: str, *, is_quoted: bool) -> bool:
    """Tell whether an assignment may be a line of a program, rather than of a .env file."""
    if _CODE.fullmatch(value) or WORDS.fullmatch(value) or not is_secret_anywhere(name, value):
        return True
    if is_surely_secret(name):
        return is_quoted and is_readable(value)
    return len(value) < SURELY_NO_WORD or is_readable(value)


def _file_diffs(text: str) -> Iterator[_FileDiff]:
    if "+++ " not in text:
        return
    position = 0
    while header := _DIFF_HEADER.search(text, position):
        lines = list(_hunk_lines(text, header.end(), margin=len(header["margin"])))
        yield _FileDiff(_secret_file_in(header["new"]) or _secret_file_in(header["old"]), lines)
        if lines:
            _, position = lines[-1]
        else:
            position = header.end()


def _secret_file_in(header_line: str) -> str | None:
    """Return the name of the file that follows `---` or `+++`, if it is a secret file."""
    path_parts = header_line.partition("\t")[0].strip('"\r').split("/")
    return path_parts[-1] if is_secret_file(path_parts) else None


def _hunk_lines(text: str, position: int, *, margin: int) -> Iterator[Span]:
    """Follow hunks by their counts, so that what is printed after a diff is not taken for part of it.

    `margin` is the number of characters before each line, such as those that `git log --graph` draws.
    """
    old_lines_left = new_lines_left = 0
    while position < len(text):
        end = _end_of_line(text, position)
        start = min(position + margin, end)
        position = end + 1
        if hunk := _HUNK_HEADER.match(text, start, end):
            old_lines_left = int(hunk["old"] or 1)
            new_lines_left = int(hunk["new"] or 1)
            yield hunk.end(), end  # Git repeats an earlier line of the file here.
            continue
        if text.startswith("diff -", start):
            return
        sign = text[start : start + 1]
        if sign == "\\":  # This is the remark that a file has no newline at its end.
            continue
        if old_lines_left <= 0 and new_lines_left <= 0 and not _CHANGED_WORDS.search(text, start, end):
            return
        if sign != "+" and not text.startswith("{+", start):
            old_lines_left -= 1
        if sign != "-":
            new_lines_left -= 1
        if sign in ("+", "-"):
            start += 1
        yield start, end


def _end_of_line(text: str, position: int) -> int:
    end = text.find("\n", position)
    return len(text) if end < 0 else end
