"""What a patch says, whichever format it came in."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

from wakeline.core.errors import ToolError
from wakeline.core.text import one_line

END_OF_FILE = "*** end of file"  # in lower case
UNCLEAR_LINE = 0
_NUMBERED_HEADER = re.compile(
    r"@@ *-(?P<old>\d{1,9})(?:,(?P<count>\d+))? +\+(?P<new>\d{1,9})[\d, ]*(?:@@)?(?P<hint>.*)"
)


@dataclass(frozen=True, slots=True, kw_only=True)
class PatchHunk:
    old: str  # These are whole lines, each with its line break.
    new: str
    line: int | None = None  # Where `old` begins in the file as it was. For an insertion, the line that it goes before.
    anchors: tuple[str, ...] = ()  # The lines that it comes after, such as those of its class and its function.
    hint: str = ""  # What follows its line numbers. Git puts there the line that opens the function around it.
    at_end: bool = False  # It reaches the end of the file.
    last_break: Literal["keep", "add", "remove"] = "keep"  # What becomes of the line break at the end of the file.


@dataclass(frozen=True, slots=True, kw_only=True)
class Section:
    """The part of a patch that is about one file."""

    operation: Literal["add", "update", "delete", "move", "copy"]
    path: str
    destination: str = ""  # Where a move or a copy goes.
    hunks: tuple[PatchHunk, ...] = ()
    executable: bool | None = None  # This is None if the mode is to stay.

    @property
    def old_text(self) -> str:
        return "".join(hunk.old for hunk in self.hunks)

    @property
    def new_text(self) -> str:
        text = "".join(hunk.new for hunk in self.hunks)
        if self.hunks and self.hunks[-1].last_break == "remove":
            return text.removesuffix("\n")
        return text


def read_hunks(lines: Sequence[str]) -> tuple[PatchHunk, ...]:
    """Read all the hunks of one file. The counts in their headers do not end them, as models get those wrong."""
    hunks: list[PatchHunk] = []
    headers: list[str] = []
    body: list[str] = []
    growth = 0  # This is how many lines the hunks so far have added to the file.
    for line in [*lines, "@@"]:
        is_end_of_file = line.rstrip().lower() == END_OF_FILE
        if not line.startswith("@@") and not is_end_of_file:
            body.append(line)
            continue
        if any(body):
            hunk = _with_headers(_hunk_of(body, at_end=is_end_of_file), headers, growth=growth)
            hunks.append(hunk)
            growth += hunk.new.count("\n") - hunk.old.count("\n")
            headers = []
        body = []
        if not is_end_of_file:
            headers.append(line)
    return tuple(hunks)


def read_new_file(path: str, body: Sequence[str]) -> tuple[PatchHunk, ...]:
    """Read the lines of a new file. A model may leave the sign off an empty one."""
    lines = [line for line in body if not _is_bare_header(line) and line.rstrip().lower() != END_OF_FILE]
    while lines and not lines[-1].strip():
        lines.pop()
    for line in lines:
        if line.strip() and not line.startswith(("+", "\\ ")):
            raise ToolError(f"Each line of the new file {path} must start with +, and `{one_line(line)}` does not.")
    return read_hunks([line if line.strip() else "+" for line in lines])


def check_changes_a_line(path: str, hunks: Sequence[PatchHunk]) -> None:
    if all(hunk.old == hunk.new and hunk.last_break == "keep" for hunk in hunks):
        raise ToolError(f"The patch changes no line of {path}. Start lines to remove with - and lines to add with +.")


def _is_bare_header(line: str) -> bool:
    return line.startswith("@@") and _anchor_in(line) in ("", "...")


def _hunk_of(body: Sequence[str], *, at_end: bool) -> PatchHunk:
    """Read the lines of one hunk, which come without their line breaks."""
    lines = list(body)
    while lines and not lines[-1]:  # These only set it apart from what follows.
        lines.pop()
    old: list[str] = []
    new: list[str] = []
    signs_without_break = set()
    sign = ""
    for line in lines:
        if line.startswith("\\ "):  # This is "\ No newline at end of file", in any language.
            signs_without_break.add(sign)
            continue
        sign = line[0] if line.startswith(("+", "-")) else " "
        text = f"{line.removeprefix(sign)}\n"  # Models often leave out the space before an unchanged line.
        if sign != "+":
            old.append(text)
        if sign != "-":
            new.append(text)

    last_break: Literal["keep", "add", "remove"] = "keep"
    if signs_without_break & {"+", " "}:
        last_break = "remove"
    elif signs_without_break:
        last_break = "add"
    return PatchHunk(
        old="".join(old), new="".join(new), at_end=at_end or bool(signs_without_break), last_break=last_break
    )


def _with_headers(hunk: PatchHunk, headers: Sequence[str], *, growth: int) -> PatchHunk:
    """Add what a hunk's `@@` lines say of its place."""
    hunk = replace(hunk, anchors=tuple(filter(None, map(_anchor_in, headers))))
    numbered = _NUMBERED_HEADER.match(headers[-1]) if headers else None
    if not numbered:
        return hunk
    line = int(numbered["old"])
    if hunk.old:
        return replace(hunk, line=line, hint=numbered["hint"].strip())
    # An insertion names the line that it follows, but a model may name the one that it goes before.
    may_go_before = line > 0 and (numbered["count"] != "0" or int(numbered["new"]) - growth == line)
    return replace(hunk, line=UNCLEAR_LINE if may_go_before else line + 1)


def _anchor_in(header: str) -> str:
    """Return the line that a header such as `@@ def area():` names."""
    return "" if _NUMBERED_HEADER.match(header) else header.strip().strip("@").strip()
