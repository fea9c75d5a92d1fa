"""Finding where two lists of lines differ, for code that has to know whose each line is.

difflib will not do for that. It passes over lines that are common, and takes quadratic time for many small changes.
"""

from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import count
from typing import NamedTuple

# The search for the fewest changes is given up after so many steps.
_STEPS_A_LINE = 50
_SPARE_STEPS = 10_000

Pair = tuple[int, int]  # The indexes of an old line and of the new line that it has become.


class Difference(NamedTuple):
    """A range of the new lines stands in place of a range of the old. Either may be empty."""

    old_start: int
    old_end: int
    new_start: int
    new_end: int


class _Match(NamedTuple):
    """A run of lines that are alike, which is linked to the run before it."""

    old_start: int
    new_start: int
    length: int
    earlier: "_Match | None"


def differences(old: Sequence[str], new: Sequence[str]) -> list[Difference]:
    """Compare two lists of lines. A stretch that would take too long to compare is one difference."""
    found = []
    pending = [Difference(0, len(old), 0, len(new))]
    while pending:
        rest = _trimmed(pending.pop(), old, new)
        old_lines, new_lines = old[rest.old_start : rest.old_end], new[rest.new_start : rest.new_end]
        if pairs := _pairs(old_lines, new_lines):
            pending += _between(pairs, rest)
        elif old_lines or new_lines:
            found.append(rest)
    return sorted(found)


def unique_pairs(old: Sequence[str], new: Sequence[str]) -> list[Pair]:
    """Pair the lines that each list has once, or as many of them as are in the same order in both."""
    old_counts, new_counts = Counter(old), Counter(new)
    places = {line: index for index, line in enumerate(new) if new_counts[line] == 1}
    pairs = [(index, places[line]) for index, line in enumerate(old) if old_counts[line] == 1 and line in places]
    ends: list[_Match] = []  # For each length, the chain of that many pairs that ends earliest.
    for old_index, new_index in pairs:
        length = bisect_left(ends, new_index, key=lambda match: match.new_start)
        ends[length : length + 1] = [_Match(old_index, new_index, 1, ends[length - 1] if length else None)]
    return _pairs_in(ends[-1] if ends else None)


def _trimmed(ranges: Difference, old: Sequence[str], new: Sequence[str]) -> Difference:
    old_start, old_end, new_start, new_end = ranges
    while old_start < old_end and new_start < new_end and old[old_start] == new[new_start]:
        old_start, new_start = old_start + 1, new_start + 1
    while old_start < old_end and new_start < new_end and old[old_end - 1] == new[new_end - 1]:
        old_end, new_end = old_end - 1, new_end - 1
    return Difference(old_start, old_end, new_start, new_end)


def _between(pairs: list[Pair], ranges: Difference) -> Iterator[Difference]:
    """Yield what the pairs leave of the ranges. Their indexes count from where those start."""
    old_start, new_start = ranges.old_start, ranges.new_start
    ends = [(old_start + old_index, new_start + new_index) for old_index, new_index in pairs]
    for old_end, new_end in [*ends, (ranges.old_end, ranges.new_end)]:
        if old_start < old_end or new_start < new_end:
            yield Difference(old_start, old_end, new_start, new_end)
        old_start, new_start = old_end + 1, new_end + 1


def _pairs(old: Sequence[str], new: Sequence[str]) -> list[Pair]:
    """Pair some of the lines. Those that occur once are the best guide, unless they are few among many repeats."""
    shared = set(old).intersection(new)
    if not shared:
        return []
    old_indexes = [index for index, line in enumerate(old) if line in shared]
    new_indexes = [index for index, line in enumerate(new) if line in shared]
    unique = unique_pairs(old, new)
    if 4 * len(unique) >= min(len(old_indexes), len(new_indexes)):
        return unique
    most = _most_pairs([old[index] for index in old_indexes], [new[index] for index in new_indexes])
    return [(old_indexes[old_index], new_indexes[new_index]) for old_index, new_index in most] or unique


def _most_pairs(old: Sequence[str], new: Sequence[str]) -> list[Pair]:
    """Pair as many lines as can be, by Myers's algorithm. Return none if that takes too long."""
    steps_left = _SPARE_STEPS + _STEPS_A_LINE * (len(old) + len(new))
    # For each lead of the old index over the new, this has how far the old one has got, and the way there.
    furthest: dict[int, tuple[int, _Match | None]] = {1: (0, None)}
    for changes in count():
        for lead in range(-changes, changes + 1, 2):
            if lead == -changes or (lead != changes and furthest[lead - 1][0] < furthest[lead + 1][0]):
                start, way = furthest[lead + 1]  # A line is added.
            else:
                start, way = furthest[lead - 1]  # A line is removed.
                start += 1
            end = start
            while end < len(old) and end - lead < len(new) and old[end] == new[end - lead]:
                end += 1
            if end > start:
                way = _Match(start, start - lead, end - start, way)
            if end >= len(old) and end - lead >= len(new):
                return _pairs_in(way)
            furthest[lead] = end, way
            steps_left -= 1 + end - start
        if steps_left < 0:
            break
    return []


def _pairs_in(match: _Match | None) -> list[Pair]:
    pairs: list[Pair] = []
    while match:
        pairs += [(match.old_start + offset, match.new_start + offset) for offset in range(match.length)]
        match = match.earlier
    return sorted(pairs)
