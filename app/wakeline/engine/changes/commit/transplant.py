"""Making the agent's edits in another version of the file: the one in HEAD, or the one in git's index."""

from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import compress
from typing import NamedTuple

from wakeline.core.differences import Difference, differences
from wakeline.core.line_edits import EditedText, LineEdit


@dataclass(frozen=True, slots=True)
class Part:
    """A stretch of the other version that the agent's edits would replace."""

    start: int  # The index of its first line in that version.
    old: tuple[str, ...]
    new: tuple[str, ...]  # The file's present lines in that place.
    line: int  # Where they now begin, counted from 1.
    edits: tuple[LineEdit, ...]
    overlaps: bool  # Someone else's changes lie there too, so `new` is not the agent's work alone.


class _Change(NamedTuple):
    """A change to the text as it would be without the agent's edits."""

    start: int
    end: int
    growth: int  # How many more lines it puts there.
    edit: LineEdit | None  # It is None for a change that the other version has.


def parts_for(text: EditedText, target: Sequence[str]) -> list[Part]:
    """Work out what the edits would do to the target's lines. Those that it has already are passed over."""
    edits = _edits_missing_from(target, text)
    theirs = [
        _Change(old_start, old_end, (new_end - new_start) - (old_end - old_start), None)
        for old_start, old_end, new_start, new_end in differences(text.without(edits), target)
    ]
    parts = []
    our_growth = their_growth = 0
    for group in _overlapping([*_as_changes(edits), *theirs]):
        start, end = group[0].start, max(change.end for change in group)
        target_start, present_start = start + their_growth, start + our_growth
        our_growth += sum(change.growth for change in group if change.edit)
        their_growth += sum(change.growth for change in group if not change.edit)
        part = Part(
            start=target_start,
            old=tuple(target[target_start : end + their_growth]),
            new=text.lines[present_start : end + our_growth],
            line=present_start + 1,
            edits=tuple(change.edit for change in group if change.edit),
            overlaps=not all(change.edit for change in group),
        )
        if part.edits and part.old != part.new:
            parts.append(part)
    return parts


def with_parts(target: Sequence[str], parts: Sequence[Part]) -> list[str]:
    lines: list[str] = []
    position = 0
    for part in parts:
        lines += target[position : part.start]
        lines += part.new
        position = part.start + len(part.old)
    return [*lines, *target[position:]]


def _as_changes(edits: list[LineEdit]) -> Iterator[_Change]:
    growth_above = 0
    for edit in edits:
        start = edit.start - growth_above
        growth = len(edit.new) - len(edit.old)
        yield _Change(start, start + len(edit.old), growth, edit)
        growth_above += growth


def _overlapping(changes: list[_Change]) -> list[list[_Change]]:
    """Group the changes that have a line in common, and those that add lines in the same place."""
    groups: list[list[_Change]] = []
    end = -1
    previous_place = None
    for change in sorted(changes, key=lambda change: (change.start, change.end)):
        if change.start < end or (change.start, change.end) == previous_place:
            groups[-1].append(change)
        else:
            groups.append([change])
        end = max(end, change.end)
        previous_place = change.start, change.end
    return groups


def _edits_missing_from(target: Sequence[str], text: EditedText) -> list[LineEdit]:
    missing: list[bool] = []
    for stretch, lines in text.stretches_beside(target):
        missing += stretch.edits_undone_in(lines) or _judge_missing(stretch, lines)
    return list(compress(text.edits, missing))


def _judge_missing(text: EditedText, target: Sequence[str]) -> list[bool]:
    """Tell of each edit whether a target that differs in other ways too lacks its new lines, or has its old ones."""
    changes = differences(text.lines, target)
    # Among repeated lines a diff may put a change beside its true place, so the lines are counted too.
    surplus = Counter(text.lines)
    surplus.subtract(target)
    missing = []
    for edit in text.edits:
        first = bisect_left(changes, edit.start, key=lambda change: change.old_end)
        last = bisect_right(changes, edit.end, key=lambda change: change.old_start)
        is_opposed = any(_goes_against(edit, change, target) for change in changes[first:last])
        missing.append(is_opposed or _counts_against(edit, surplus))
    # An edit that is taken to be there is left out without a word, so that has to explain the target better.
    if _distance(text.without(compress(text.edits, missing)), target) < _distance(text.without(text.edits), target):
        return missing
    return [True] * len(missing)


def _distance(old: Sequence[str], new: Sequence[str]) -> int:
    return sum(end - start + new_end - new_start for start, end, new_start, new_end in differences(old, new))


def _goes_against(edit: LineEdit, change: Difference, target: Sequence[str]) -> bool:
    lacks_new_lines = bool(edit.new) and change.old_start < edit.end and edit.start < change.old_end
    has_old_lines = not set(edit.old).isdisjoint(target[change.new_start : change.new_end])
    return lacks_new_lines or has_old_lines


def _counts_against(edit: LineEdit, surplus: Counter[str]) -> bool:
    if edit.new:
        return all(surplus[line] > 0 for line in edit.new)
    return all(surplus[line] < 0 for line in edit.old)
