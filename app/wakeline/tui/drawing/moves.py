"""Finding the lines that a diff only moves."""

from collections import defaultdict

_LEAST_CHARACTERS = 20  # A shorter block, such as a closing bracket, is alike by chance.
_MOST_PLACES = 20  # A line that is added in more places than this begins no block.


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
