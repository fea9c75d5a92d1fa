"""Replacing text in a file's contents so that nothing else changes: not a line ending, not a tab."""

import re
from bisect import bisect_right
from dataclasses import dataclass
from difflib import SequenceMatcher, get_close_matches
from itertools import accumulate

from wakeline.core.diffs import split_lines

_NUMBERED = re.compile(r"^ *\d+\t", re.MULTILINE)


@dataclass(frozen=True, slots=True)
class Place:
    start: int
    end: int
    new: str


def line_ending(text: str) -> str:
    return "\r\n" if text.count("\r\n") * 2 > text.count("\n") else "\n"


def with_ending(text: str, ending: str) -> str:
    return text.replace("\r\n", "\n").replace("\n", ending)


def apply(text: str, places: list[Place]) -> str:
    pieces, position = [], 0
    for place in places:
        pieces += [text[position : place.start], place.new]
        position = place.end
    return "".join([*pieces, text[position:]])


def without_overlaps(places: list[Place]) -> list[Place]:
    apart: list[Place] = []
    for place in places:
        if not apart or place.start >= apart[-1].end:
            apart.append(place)
    return apart


def after_applying(applied: list[Place], others: list[Place]) -> list[Place]:
    """Give where the `others` are once `applied` have been changed. Those that were changed with them drop out."""
    ends = [place.end for place in applied]
    shifts = [0, *accumulate(len(place.new) - (place.end - place.start) for place in applied)]
    moved = []
    for other in others:
        earlier = bisect_right(ends, other.start)
        if earlier == len(applied) or applied[earlier].start >= other.end:
            moved.append(Place(other.start + shifts[earlier], other.end + shifts[earlier], other.new))
    return moved


def find_places(text: str, old: str, new: str, *, flexible: bool = True, from_line_start: bool = False) -> list[Place]:
    """Find the exact matches if there are any, otherwise lines that differ only in the whitespace at their ends.

    Matches `from_line_start` may overlap, so that a line number can choose any of them.
    """
    old, new = (part.removeprefix("\ufeff").replace("\r\n", "\n") for part in (old, new))
    usual = line_ending(text)
    exact = r"\r?\n".join(map(re.escape, old.split("\n")))
    if from_line_start:
        spans = [match.span(1) for match in re.finditer(rf"(?m)^(?=({exact}))", text)]
    else:
        spans = [match.span() for match in re.finditer(exact, text)]
    places = [Place(start, end, _keep_unchanged(text[start:end], old, new, usual)) for start, end in spans]
    if places or not flexible:
        return places
    if len(_NUMBERED.findall(old)) == len(split_lines(old)):  # copied from read_file, numbers and all
        old, new = _NUMBERED.sub("", old), _NUMBERED.sub("", new)
        return find_places(text, old, new, from_line_start=True) if old else []
    return _loose_places(text, old, new, usual)


def _keep_unchanged(real: str, old: str, new: str, usual: str, styled: list[str] | None = None) -> str:
    """`new` in the file's style, where each line that the model did not change keeps its very bytes."""
    ending = line_ending(real) if "\n" in real else usual
    real_lines, new_lines = split_lines(real), split_lines(new)
    result = [with_ending(line, ending) for line in styled or new_lines]
    for at_old, at_new, length in SequenceMatcher(None, split_lines(old), new_lines).get_matching_blocks():
        result[at_new : at_new + length] = real_lines[at_old : at_old + length]
    return "".join(result)


def _loose_places(text: str, old: str, new: str, usual: str) -> list[Place]:
    old, new = _trim_blank_ends(old, new)
    wanted = [line.strip() for line in split_lines(old)]
    if not any(wanted):
        return []
    lines = split_lines(text)
    offsets = [0, *accumulate(map(len, lines))]
    stripped = [line.strip() for line in lines]
    places: list[Place] = []
    for index, line in enumerate(stripped):
        overlaps = places and offsets[index] < places[-1].end
        if line == wanted[0] and stripped[index : index + len(wanted)] == wanted and not overlaps:
            real = "".join(lines[index : index + len(wanted)])
            # The last line's break stays out of it, unless whole lines are being deleted.
            real = real.removesuffix("\n").removesuffix("\r") if new else real
            styled = _reindent(split_lines(real), split_lines(old), split_lines(new))
            if styled is None:
                return []
            places.append(
                Place(offsets[index], offsets[index] + len(real), _keep_unchanged(real, old, new, usual, styled))
            )
    return places


def _trim_blank_ends(old: str, new: str) -> tuple[str, str]:
    leading = len(old) - len(old.lstrip("\n"))
    trailing = len(old) - len(old.rstrip("\n"))
    return old.strip("\n"), re.sub(rf"\A\n{{0,{leading}}}|\n{{0,{trailing}}}\Z", "", new)


def _indent(line: str) -> str:
    return line[: len(line) - len(line.lstrip(" \t"))]


def _reindent(real: list[str], old: list[str], new: list[str]) -> list[str] | None:
    """`new` as the file would indent it, judging by how `old` differs from the file. None if that is unclear."""
    pairs = {(_indent(typed), _indent(true)) for typed, true in zip(old, real, strict=True) if typed.strip()}
    known = dict(pairs)
    if len(known) != len(pairs):
        return None
    result = []
    for line in new:
        typed = _indent(line)
        true = known.get(typed, _infer_indent(typed, known)) if line.strip() else typed
        if true is None:
            return None
        result.append(true + line[len(typed) :])
    return result


def _infer_indent(typed: str, known: dict[str, str]) -> str | None:
    if all(given == true for given, true in known.items()):
        return typed
    characters = set("".join(known.values())) or {" "}
    if len(characters) > 1:
        return None
    character = characters.pop()
    if set(typed + "".join(known)) <= {character} and len(shifts := {len(t) - len(g) for g, t in known.items()}) == 1:
        width = len(typed) + shifts.pop()
        return character * width if width >= 0 else None
    # Otherwise by scale: four spaces to a tab, or two spaces to four.
    scales = {len(true) / len(given) if given else None for given, true in known.items() if given or true}
    scale = scales.pop() if len(scales) == 1 else None
    if scale is None or len(set(typed + "".join(known))) > 1 or not (len(typed) * scale).is_integer():
        return None
    return character * int(len(typed) * scale)


def line_numbers(text: str, places: list[Place]) -> list[int]:
    offsets = [0, *accumulate(map(len, split_lines(text)))]
    return [bisect_right(offsets, place.start) for place in places]


def nearest_lines(text: str, old: str) -> str:
    """The part of the file that the model most likely meant, numbered, and what differs if it is hard to see."""
    lines = [line.rstrip("\r\n") for line in split_lines(text)]
    wanted = old.strip("\n").split("\n")
    places: dict[str, list[int]] = {}
    for index, line in enumerate(lines):
        places.setdefault(" ".join(line[:300].split()), []).append(index)
    votes: dict[int, int] = {}
    for offset, line in enumerate(wanted[:200]):
        key = " ".join(line[:300].split())
        for index in places.get(key, [])[:50] if key else []:
            votes[index - offset] = votes.get(index - offset, 0) + len(key)
    if not votes:
        offset, longest = max(enumerate(wanted), key=lambda pair: len(pair[1].strip()))
        key = " ".join(longest[:300].split())
        words = set(re.findall(r"\w+", key))
        likely = sorted(places, key=lambda line: -len(words.intersection(re.findall(r"\w+", line))))[:200]
        votes = {places[close][0] - offset: 1 for close in get_close_matches(key, likely, 1, 0.4)}
    if not votes and len(lines) > 12:
        return "No line is like it. Read the file, then copy the text exactly."
    first = max(votes, key=lambda start: votes[start], default=0)
    shown = range(max(first - 2, 0), min(first + (min(len(wanted), 30) + 2 if votes else 12), len(lines)))
    excerpt = "\n".join(f"{index + 1}\t{lines[index][:300]}" for index in shown)
    tabs = any("\t" in lines[index] for index in shown) and "\t" not in old
    hint = "\nThese lines hold tabs where your text has none: write each as \\t." if tabs else ""
    return f"The nearest lines are below. Copy from them exactly, without the numbers.\n{excerpt}{hint}"
