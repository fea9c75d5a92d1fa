"""Reading a unified diff, and finding where each of its hunks belongs."""

import re
from dataclasses import dataclass

from wakeline.core.errors import ToolError
from wakeline.tools.files.replacement import Place, line_numbers

_SLACK_LINES = 3  # Models miscount a little.


@dataclass(frozen=True, slots=True)
class Hunk:
    old: str  # whole lines, each with its line break
    new: str
    line: int | None  # where `old` begins, once the hunks before it are applied; for an insertion, where `new` does


def read_hunks(diff: str) -> list[Hunk]:
    parts = re.split(r"(?m)^@@(?: *-(\d{1,9}))?.*\n", diff.replace("\r\n", "\n"))[1:]
    if not parts:
        raise ToolError('Give replacement: the text to put in place of pattern, or "" to delete it.')
    hunks: list[Hunk] = []
    growth: list[tuple[int, int]] = []  # the line at which each earlier hunk began, and how many lines it added
    for number, body in zip(parts[::2], parts[1::2], strict=True):
        lines = [line for line in body.rstrip("\n").split("\n") if not line.startswith("\\")]
        lines = [line if line.startswith((" ", "+", "-")) else f" {line}" for line in lines]
        old = "".join(f"{line[1:]}\n" for line in lines if line[0] != "+")
        new = "".join(f"{line[1:]}\n" for line in lines if line[0] != "-")
        if number is None:
            hunks.append(Hunk(old, new, None))
            continue
        start = int(number) if old else int(number) + 1  # An insertion names the line that it follows.
        hunks.append(Hunk(old, new, start + sum(added for line, added in growth if line <= start)))
        growth.append((start, new.count("\n") - old.count("\n")))
    return hunks


def place_at(line: int, text: str, places: list[Place]) -> Place | None:
    """Choose the match that begins at that line, or else the only one near it."""
    distances = [abs(number - line) for number in line_numbers(text, places)]
    if 0 in distances:
        return places[distances.index(0)]
    near = [place for place, distance in zip(places, distances, strict=True) if distance <= _SLACK_LINES]
    return near[0] if len(near) == 1 else None
