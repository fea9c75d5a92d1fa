"""Finding the lines and the files that a diff only moves."""

import re
from collections import defaultdict

from wakeline.core.diffs import lines_with

_LEAST_CHARACTERS = 20  # A shorter block, such as a closing bracket, is alike by chance.
_MOST_PLACES = 20  # A line that is added in more places than this begins no block.
_OF_A_WHOLE_FILE = re.compile(r"--- .*\n\+\+\+ .*\n@@ (?:(?P<created>-0,0 \S+)|\S+ \+0,0) @@")


def moved_files(diffs: list[str]) -> dict[int, int]:
    """Pair each file that is removed with one that is created with the same text. Each index leads to the other."""
    created: dict[tuple[str, ...], int] = {}
    removed: dict[tuple[str, ...], int] = {}
    for index, diff in enumerate(diffs):
        if whole := _OF_A_WHOLE_FILE.match(diff):
            if whole["created"]:
                created[tuple(lines_with("+", diff))] = index
            else:
                removed[tuple(lines_with("-", diff))] = index
    pairs = {removed[text]: created[text] for text in removed.keys() & created.keys()}
    return pairs | {new: old for old, new in pairs.items()}


def moved_lines(lines: list[str]) -> set[int]:
    """Return the indexes of the blocks that are removed in one place and added, unchanged, in another."""
    added_at = defaultdict(list)
    for index, line in enumerate(lines):
        if line.startswith("+"):
            added_at[line[1:]].append(index)
    moved: set[int] = set()

    def length_of_block(old: int, new: int) -> int:
        length = 0
        while max(old, new) + length < len(lines) and new + length not in moved:
            old_line = lines[old + length]
            if not old_line.startswith("-") or lines[new + length] != f"+{old_line[1:]}":
                break
            length += 1
        return length

    old = 0
    while old < len(lines):
        places = added_at.get(lines[old][1:], []) if lines[old].startswith("-") else []
        length, new = max(((length_of_block(old, new), new) for new in places[:_MOST_PLACES]), default=(0, 0))
        if sum(map(str.isalnum, "".join(lines[old : old + length]))) >= _LEAST_CHARACTERS:
            moved.update(range(old, old + length), range(new, new + length))
        old += max(length, 1)
    return moved
