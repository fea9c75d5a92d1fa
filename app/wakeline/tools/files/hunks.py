"""Reading a unified diff, and finding where each of its hunks belongs."""

import re
from collections import Counter
from dataclasses import dataclass

from wakeline.core.errors import ToolError
from wakeline.tools.files.replacement import Replacement, line_numbers

_HUNK_HEADER = re.compile(r"(?m)^@@(?: *-(\d{1,9}))?.*\n")
_SLACK_LINES = 3  # Models miscount a little.


@dataclass(frozen=True, slots=True)
class Hunk:
    old: str  # whole lines, each with its line break
    new: str
    line: int | None  # where `old` begins, once the hunks before it are applied; for an insertion, where `new` does


def read_hunks(diff: str) -> list[Hunk]:
    # After the file's header, the parts alternate: a hunk's line number if it gives one, then its body.
    _, *parts = _HUNK_HEADER.split(diff.replace("\r\n", "\n"))
    if not parts:
        raise ToolError('Give replacement: the text to put in place of pattern, or "" to delete it.')
    hunks: list[Hunk] = []
    lines_added: Counter[int] = Counter()  # by the line at which an earlier hunk began
    for number, body in zip(parts[::2], parts[1::2], strict=True):
        old, new = _old_and_new(body)
        if number is None:
            hunks.append(Hunk(old, new, None))
            continue
        start = int(number) if old else int(number) + 1  # An insertion names the line that it follows.
        shift = sum(added for line, added in lines_added.items() if line <= start)
        hunks.append(Hunk(old, new, start + shift))
        lines_added[start] += new.count("\n") - old.count("\n")
    return hunks


def _old_and_new(body: str) -> tuple[str, str]:
    """Return the text that a hunk replaces, and the text that it puts there."""
    old: list[str] = []
    new: list[str] = []
    for line in body.rstrip("\n").split("\n"):
        if line.startswith("-"):
            old.append(f"{line[1:]}\n")
        elif line.startswith("+"):
            new.append(f"{line[1:]}\n")
        elif not line.startswith("\\"):  # That would be "\ No newline at end of file".
            unchanged = f"{line.removeprefix(' ')}\n"  # Models often leave out the space.
            old.append(unchanged)
            new.append(unchanged)
    return "".join(old), "".join(new)


def place_at(line: int, text: str, places: list[Replacement]) -> Replacement | None:
    """Choose the match that begins at that line, or else the only one near it."""
    distances = [abs(number - line) for number in line_numbers(text, places)]
    if 0 in distances:
        return places[distances.index(0)]
    near = [place for place, distance in zip(places, distances, strict=True) if distance <= _SLACK_LINES]
    return near[0] if len(near) == 1 else None
