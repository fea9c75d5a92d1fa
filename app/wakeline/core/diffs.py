"""Comparing texts, and merging two changes to one."""

import re
from difflib import SequenceMatcher, unified_diff

from wakeline.core.secrets import Secrets
from wakeline.core.text import revealed, well_formed

_LONGEST_DIFF = 200_000
_MOST_COMPARED_LINES = 5000  # comparing is quadratic at worst


def split_lines(text: str) -> list[str]:
    """With their endings. `str.splitlines` would also split at form feeds and the like."""
    return re.findall(r"[^\n]*\n|[^\n]+", text)


def diff_of(name: str, before: str, after: str, secrets: Secrets) -> tuple[str, int, int]:
    """The unified diff, and the counts of added and removed lines."""
    old, new = (split_lines(secrets.mask(text)) for text in (before, after))
    most = min(len(old), len(new))
    head = next((index for index in range(most) if old[index] != new[index]), most)
    tail = next((index for index in range(most - head) if old[-1 - index] != new[-1 - index]), most - head)
    skip, drop = max(head - 3, 0), max(tail - 3, 0)
    old, new = old[skip : len(old) - drop], new[skip : len(new) - drop]
    if len(old) > _MOST_COMPARED_LINES and len(set(old)) < len(old) // 4:
        lines = [f"@@ -1,{len(old)} +1,{len(new)} @@", *(f"-{line}" for line in old), *(f"+{line}" for line in new)]
    else:
        lines = list(unified_diff(old, new))[2:]
    lines = [_shifted(line, skip) if line.startswith("@@") else line.rstrip("\r\n") for line in lines]
    name = revealed(name, inline=True)
    diff = well_formed("\n".join([f"--- {name}", f"+++ {name}", *lines])).replace("\ufeff", "")
    if len(diff) > _LONGEST_DIFF:
        diff = f"{diff[:_LONGEST_DIFF]}\n[{len(diff) - _LONGEST_DIFF:,} more characters of this diff are not shown]"
    return diff, sum(line[0] == "+" for line in lines), sum(line[0] == "-" for line in lines)


def _shifted(header: str, lines: int) -> str:
    ranges = (part.partition(",") for part in header.split()[1:3])
    return (
        "@@ "
        + " ".join(f"{start[0]}{int(start[1:]) + lines}{comma}{length}" for start, comma, length in ranges)
        + " @@"
    )


def merge(base: str, ours: str, theirs: str) -> str | None:
    """With both sides' changes to `base`. None if they touch the same lines."""
    lines, sides = split_lines(base), [split_lines(ours), split_lines(theirs)]
    if len(lines) > _MOST_COMPARED_LINES and len(set(lines)) < len(lines) // 4:
        return None
    edits = {
        (start, end, tuple(side[first:last]))
        for side in sides
        for verb, start, end, first, last in SequenceMatcher(None, lines, side).get_opcodes()
        if verb != "equal"
    }
    result: list[str] = []
    reached, previous = 0, -1
    for start, end, new in sorted(edits):
        if start < reached or start == previous:
            return None
        result += [*lines[reached:start], *new]
        reached, previous = end, start
    result += lines[reached:]
    return "".join(result) if all(line.endswith("\n") for line in result[:-1]) else None
