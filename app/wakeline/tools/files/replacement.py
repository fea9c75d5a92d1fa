"""Replacing text in a file's contents so that nothing else changes: not a line ending, not a tab."""

import re
from bisect import bisect_right
from collections import Counter
from dataclasses import dataclass
from difflib import SequenceMatcher, get_close_matches
from itertools import accumulate

from wakeline.core.diffs import split_lines
from wakeline.tools.files.indentation import reindent

_LINE_NUMBER = re.compile(r"^ *\d+\t", re.MULTILINE)

# These limit the search for the lines that the model meant, and how many of them it is shown.
_LONGEST_LINE_CHARACTERS = 300
_MOST_LINES_COMPARED = 200
_MOST_REPEATS_OF_A_LINE = 50
_LEAST_SIMILARITY = 0.4
_MOST_LINES_SHOWN = 30
_CONTEXT_LINES = 2
_SHORT_FILE_LINES = 12  # A file of no more is shown whole if nothing in it is similar.


@dataclass(frozen=True, slots=True)
class Replacement:
    """A range of a text, and what is to replace it."""

    start: int
    end: int
    new: str


def line_ending(text: str) -> str:
    """Return the line ending that most of the text has."""
    return "\r\n" if text.count("\r\n") * 2 > text.count("\n") else "\n"


def with_ending(text: str, ending: str) -> str:
    return text.replace("\r\n", "\n").replace("\n", ending)


def apply(text: str, places: list[Replacement]) -> str:
    pieces = []
    position = 0
    for place in places:
        pieces += [text[position : place.start], place.new]
        position = place.end
    return "".join([*pieces, text[position:]])


def without_overlaps(places: list[Replacement]) -> list[Replacement]:
    apart: list[Replacement] = []
    for place in places:
        if not apart or place.start >= apart[-1].end:
            apart.append(place)
    return apart


def after_applying(applied: list[Replacement], others: list[Replacement]) -> list[Replacement]:
    """Return where the `others` are once `applied` have been changed. Those that were changed with them drop out."""
    ends = [place.end for place in applied]
    shifts = [0, *accumulate(len(place.new) - (place.end - place.start) for place in applied)]
    moved = []
    for other in others:
        earlier = bisect_right(ends, other.start)
        if earlier == len(applied) or applied[earlier].start >= other.end:
            moved.append(Replacement(other.start + shifts[earlier], other.end + shifts[earlier], other.new))
    return moved


def find_places(
    text: str, old: str, new: str, *, flexible: bool = True, from_line_start: bool = False
) -> list[Replacement]:
    """Find the exact matches if there are any, otherwise lines that differ only in the whitespace at their ends.

    Matches `from_line_start` may overlap, so that a line number can choose any of them.
    """
    old, new = (part.removeprefix("\ufeff").replace("\r\n", "\n") for part in (old, new))
    usual_ending = line_ending(text)
    exact = r"\r?\n".join(map(re.escape, old.split("\n")))
    if from_line_start:
        spans = [match.span(1) for match in re.finditer(rf"(?m)^(?=({exact}))", text)]
    else:
        spans = [match.span() for match in re.finditer(exact, text)]
    places = [
        Replacement(start, end, _in_file_style(text[start:end], old=old, new=new, usual_ending=usual_ending))
        for start, end in spans
    ]
    if places or not flexible:
        return places
    if len(_LINE_NUMBER.findall(old)) == len(split_lines(old)):  # It was copied from read_file, numbers and all.
        old, new = _LINE_NUMBER.sub("", old), _LINE_NUMBER.sub("", new)
        return find_places(text, old, new, from_line_start=True) if old else []
    return _loose_places(text, old, new, usual_ending)


def _in_file_style(actual: str, *, old: str, new: str, usual_ending: str, reindented: list[str] | None = None) -> str:
    """Return `new` with the file's line endings. Each line that the model did not change keeps its very bytes.

    `actual` is what the file has where the model wrote `old`.
    """
    ending = line_ending(actual) if "\n" in actual else usual_ending
    actual_lines = split_lines(actual)
    new_lines = split_lines(new)
    result = [with_ending(line, ending) for line in reindented or new_lines]
    for old_start, new_start, length in SequenceMatcher(None, split_lines(old), new_lines).get_matching_blocks():
        result[new_start : new_start + length] = actual_lines[old_start : old_start + length]
    return "".join(result)


def _loose_places(text: str, old: str, new: str, usual_ending: str) -> list[Replacement]:
    """Find the runs of lines that equal `old` but for the whitespace at each line's ends."""
    old, new = _trim_blank_ends(old, new)
    wanted = [line.strip() for line in split_lines(old)]
    if not any(wanted):
        return []
    lines = split_lines(text)
    offsets = [0, *accumulate(map(len, lines))]
    stripped = [line.strip() for line in lines]
    places: list[Replacement] = []
    for index, line in enumerate(stripped):
        if line != wanted[0] or stripped[index : index + len(wanted)] != wanted:
            continue
        start = offsets[index]
        if places and start < places[-1].end:
            continue
        actual = "".join(lines[index : index + len(wanted)])
        if new:  # The last line's break stays out of it, unless whole lines are being deleted.
            actual = actual.removesuffix("\n").removesuffix("\r")
        reindented = reindent(split_lines(new), typed=split_lines(old), actual=split_lines(actual))
        if reindented is None:
            return []
        styled = _in_file_style(actual, old=old, new=new, usual_ending=usual_ending, reindented=reindented)
        places.append(Replacement(start, start + len(actual), styled))
    return places


def _trim_blank_ends(old: str, new: str) -> tuple[str, str]:
    """Remove the line breaks at the ends of `old`, and no more than as many from the ends of `new`."""
    leading = len(old) - len(old.lstrip("\n"))
    trailing = len(old) - len(old.rstrip("\n"))
    return old.strip("\n"), re.sub(rf"\A\n{{0,{leading}}}|\n{{0,{trailing}}}\Z", "", new)


def line_numbers(text: str, places: list[Replacement]) -> list[int]:
    offsets = [0, *accumulate(map(len, split_lines(text)))]
    return [bisect_right(offsets, place.start) for place in places]


def nearest_lines(text: str, old: str) -> str:
    """Return the numbered lines that the model most likely meant, with a hint if the difference is hard to see."""
    lines = [line.rstrip("\r\n") for line in split_lines(text)]
    wanted = old.strip("\n").split("\n")
    start = _likeliest_start(lines, wanted)
    if start is not None:
        end = start + min(len(wanted), _MOST_LINES_SHOWN) + _CONTEXT_LINES
        shown = range(max(start - _CONTEXT_LINES, 0), min(end, len(lines)))
    elif len(lines) <= _SHORT_FILE_LINES:
        shown = range(len(lines))
    else:
        return "No line is like it. Read the file, then copy the text exactly."

    excerpt = "\n".join(f"{index + 1}\t{lines[index][:_LONGEST_LINE_CHARACTERS]}" for index in shown)
    if "\t" not in old and any("\t" in lines[index] for index in shown):
        excerpt += "\nThese lines hold tabs where your text has none: write each as \\t."
    return f"The nearest lines are below. Copy from them exactly, without the numbers.\n{excerpt}"


def _likeliest_start(lines: list[str], wanted: list[str]) -> int | None:
    """Return the index at which `wanted` fits the file's lines best, or None if no line is like any of it."""
    indexes: dict[str, list[int]] = {}
    for index, line in enumerate(lines):
        indexes.setdefault(_normalise(line), []).append(index)

    # Each line that the two share votes for a start. A longer line counts for more.
    votes: Counter[int] = Counter()
    for offset, line in enumerate(wanted[:_MOST_LINES_COMPARED]):
        if key := _normalise(line):
            for index in indexes.get(key, [])[:_MOST_REPEATS_OF_A_LINE]:
                votes[index - offset] += len(key)
    if votes:
        return max(votes, key=lambda start: votes[start])

    longest = max(wanted, key=lambda line: len(line.strip()))
    similar = _most_similar(_normalise(longest), list(indexes))
    if similar is None:
        return None
    return indexes[similar][0] - wanted.index(longest)


def _most_similar(line: str, candidates: list[str]) -> str | None:
    words = set(re.findall(r"\w+", line))

    def count_shared_words(candidate: str) -> int:
        return len(words.intersection(re.findall(r"\w+", candidate)))

    # A close comparison is slow, so only the likeliest get one.
    likeliest = sorted(candidates, key=count_shared_words, reverse=True)[:_MOST_LINES_COMPARED]
    matches = get_close_matches(line, likeliest, n=1, cutoff=_LEAST_SIMILARITY)
    return matches[0] if matches else None


def _normalise(line: str) -> str:
    return " ".join(line[:_LONGEST_LINE_CHARACTERS].split())
