"""Finding the one place in a file where each hunk belongs, and applying them there."""

import re
from bisect import bisect_right
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, pairwise

from wakeline.core.diffs import split_lines
from wakeline.core.errors import TextNotFoundError
from wakeline.core.intent import LocatedBy
from wakeline.core.text import one_line, some_of
from wakeline.tools.files import replacement as matching
from wakeline.tools.files.hunks import place_at
from wakeline.tools.files.lookalikes import folded
from wakeline.tools.files.misses import explain_miss, explain_repeat
from wakeline.tools.files.replacement import Replacement
from wakeline.tools.patches.sections import UNCLEAR_LINE, PatchHunk

_MOST_LINES_LISTED = 20


class MissError(TextNotFoundError):
    """A hunk has no place in the file, or several. The message may quote the file."""


@dataclass(frozen=True, slots=True)
class Patched:
    text: str
    located_by: LocatedBy


def apply_hunks(text: str, hunks: Sequence[PatchHunk], mask: Callable[[str], str]) -> Patched:
    """Return the text with every hunk applied, or raise MissError. `mask` hides secrets in what that quotes."""
    ending = matching.line_ending(text)
    lacks_last_break = bool(text) and not text.endswith("\n")
    placer = _Placer(text + ending if lacks_last_break else text, hunks, mask)
    result = matching.apply(placer.text, placer.place_all())
    last_breaks = {hunk.last_break for hunk in hunks}
    if "remove" in last_breaks or (lacks_last_break and "add" not in last_breaks):
        result = re.sub(r"\r?\n\Z", "", result)
    return Patched(result, placer.located_by)


class _Placer:
    """Each hunk's text, anchors and line number give it candidates. The order of the hunks then has to leave one."""

    def __init__(self, text: str, hunks: Sequence[PatchHunk], mask: Callable[[str], str]) -> None:
        self.text = text
        self.located_by: LocatedBy = "unique text"
        self._hunks = hunks
        self._mask = mask
        self._lines = split_lines(text)
        self._offsets = [0, *accumulate(map(len, self._lines))]

    def place_all(self) -> list[Replacement]:
        """Return the changes to make, in the order of the text."""
        candidates = []
        misses = []
        for index, hunk in enumerate(self._hunks):
            try:
                candidates.append(self._matches(hunk) if hunk.old else [self._insertion(index)])
            except MissError as miss:
                misses.append(f"{self._title(index)} {miss}")
        if misses:
            raise MissError("\n".join(misses))
        for index, (previous, hunk) in enumerate(pairwise(self._hunks), start=1):
            if previous.old == previous.new and hunk.line is None and hunk.old:
                candidates[index] = self._after_context(index, candidates[index - 1], candidates[index])
        chosen = zip(self._hunks, self._choose(candidates), strict=True)
        changes = [self._without_context(place) for hunk, place in chosen if hunk.old != hunk.new]
        changes.sort(key=lambda change: (change.start, change.end))
        for earlier, later in pairwise(changes):
            if later.start < earlier.end or (earlier.start, earlier.end) == (later.start, later.end):
                raise MissError(f"Two hunks change line {self._line_at(later.start) + 1}. Make them one.")
        return changes

    def _title(self, index: int) -> str:
        return f"Hunk {index + 1}" if len(self._hunks) > 1 else "The hunk"

    def _line_at(self, position: int) -> int:
        return bisect_right(self._offsets, position) - 1

    def _insertion(self, index: int) -> Replacement:
        """Place a hunk that quotes no line of the file."""
        hunk = self._hunks[index]
        follows_context = index > 0 and self._hunks[index - 1].old == self._hunks[index - 1].new
        # With nothing to place it by, the last hunk of a `*** Begin Patch` adds to the end.
        is_unplaced = hunk.line is None and not hunk.anchors and not follows_context
        if hunk.at_end or not self.text or (is_unplaced and index == len(self._hunks) - 1):
            position = len(self.text)
        elif hunk.line is not None and UNCLEAR_LINE < hunk.line <= len(self._offsets):
            position = self._offsets[hunk.line - 1]
        else:
            raise MissError("only adds lines, and does not show where. Put the unchanged line before them in it.")
        self.located_by = "position"
        new = hunk.new if "\r\n" in hunk.new else matching.with_ending(hunk.new, matching.line_ending(self.text))
        return Replacement(position, position, new)

    def _matches(self, hunk: PatchHunk) -> list[Replacement]:
        places = self._verbatim_matches(hunk) or matching.find_places(
            self.text, hunk.old, hunk.new, from_line_start=True
        )
        if not places:
            miss = explain_miss(self._mask(self.text), self._mask(hunk.old), self._mask(hunk.new))
            raise MissError(f"does not match. {miss}")
        if hunk.line is None and (repeat := explain_repeat(self.text, places)):
            raise MissError(f"is not needed. {repeat}")
        if hunk.at_end:
            places = self._at_end(hunk, places)
        if hunk.line is not None and len(places) > 1:
            places = self._by_line_number(hunk.line, hunk.hint, places)
        return self._after_anchors(hunk.anchors, places)

    def _by_line_number(self, line: int, hint: str, places: list[Replacement]) -> list[Replacement]:
        """Keep the match at that line. Failing that, keep one that is near it and those under the line in `hint`."""
        near = place_at(line, self.text, places)
        first_lines = [self._line_at(place.start) for place in places]
        hinted = self._under(self._lines_like(hint), first_lines) if hint else []
        if near:
            self.located_by = "position"
            near_line = self._line_at(near.start)
            if near_line + 1 == line or near_line in hinted:
                return [near]
        kept = [place for place, first in zip(places, first_lines, strict=True) if place is near or first in hinted]
        return kept or places

    def _after_context(self, index: int, contexts: list[Replacement], places: list[Replacement]) -> list[Replacement]:
        """Keep the matches that follow a hunk which changes nothing. GPT models quote a function's first line so."""
        later = [place for place in places if place.end > contexts[0].end]
        if not later:
            raise MissError(f"{self._title(index)} matches only before the lines of hunk {index}, which come first.")
        openers = [self._outermost_line(context) for context in contexts]
        blocks = [range(opener, self._end_of_block(opener)) for opener in openers]
        return [place for place in later if any(self._line_at(place.start) in block for block in blocks)] or later

    def _outermost_line(self, place: Replacement) -> int:
        """Return the last of the lines of a match that are indented least."""
        lines = range(self._line_at(place.end - 1), self._line_at(place.start) - 1, -1)
        return min(lines, key=lambda line: (not self._lines[line].strip(), _indentation(self._lines[line])))

    def _verbatim_matches(self, hunk: PatchHunk) -> list[Replacement]:
        """Find a hunk that spells out its line endings, as git's do for a Windows file. They may be the change."""
        if "\r\n" not in hunk.old + hunk.new:
            return []
        matches = re.finditer(rf"(?m)^(?={re.escape(hunk.old)})", self.text)
        return [Replacement(match.start(), match.start() + len(hunk.old), hunk.new) for match in matches]

    def _at_end(self, hunk: PatchHunk, places: list[Replacement]) -> list[Replacement]:
        if not self.text[places[-1].end :].strip():
            return places[-1:]
        if hunk.last_break != "keep":
            raise MissError("says that the file ends with its lines, but more follow them.")
        return places  # Models also write `*** End of File` for the end of a file's hunks.

    def _after_anchors(self, anchors: Sequence[str], places: list[Replacement]) -> list[Replacement]:
        """Keep, for each line that the last anchor may mean, the first match after it and any others in its block."""
        anchor_lines: list[int] = []
        for anchor in anchors:
            found = self._lines_like(anchor)
            if not found:  # Models also put a description there, and the hunk's own lines may be enough.
                continue
            anchor_lines = self._under(anchor_lines, found) if anchor_lines else found
            if not anchor_lines:
                raise MissError(f"has the header `@@ {one_line(anchor)}`, which does not follow the one above it.")
        if not anchor_lines:
            return places
        last_lines = [self._line_at(place.end - 1) for place in places]
        kept = set(self._under(anchor_lines, last_lines))
        if not kept:
            raise MissError(f"matches only before `{one_line(anchors[-1])}`, which its header says it comes after.")
        return [place for place, line in zip(places, last_lines, strict=True) if line in kept]

    def _lines_like(self, anchor: str) -> list[int]:
        """Return the lines that are the anchor, or else those that have it as whole words."""
        wanted = folded(anchor)
        holders = [(index, line) for index, line in enumerate(self._plain_lines) if wanted in line]
        part = re.compile(rf"(?<!\w){re.escape(wanted)}(?!\w)")
        whole = [index for index, line in holders if line == wanted]
        starting = [index for index, line in holders if part.match(line)]
        return whole or starting or [index for index, line in holders if part.search(line)]

    @cached_property
    def _plain_lines(self) -> list[str]:
        return [folded(line).strip() for line in self._lines]

    def _under(self, anchor_lines: Sequence[int], lines: Sequence[int]) -> list[int]:
        """Return those of the lines that are in an anchor's block. If no block has any, return the next after each."""
        inside: set[int] = set()
        following: set[int] = set()
        for anchor_line in anchor_lines:
            later = [line for line in lines if line >= anchor_line]
            if later:
                block_end = self._end_of_block(anchor_line)
                inside.update(line for line in later if line < block_end)
                following.add(later[0])
        return sorted(inside or following)

    def _end_of_block(self, first: int) -> int:
        """Return the next line that is indented no deeper than this one, and so starts something else."""
        depth = _indentation(self._lines[first])
        for index in range(first + 1, len(self._lines)):
            line = self._lines[index]
            is_a_bracket = line.lstrip().startswith(("{", "}", ")"))
            if line.strip() and not is_a_bracket and _indentation(line) <= depth:
                return index
        return len(self._lines)

    def _choose(self, candidates: list[list[Replacement]]) -> list[Replacement]:
        """Return the one way to place the hunks in their order, or else in any order."""
        earliest = _earliest_in_order(candidates)
        if earliest is not None:
            mirrored = [[_mirrored(place) for place in reversed(places)] for places in reversed(candidates)]
            latest = [_mirrored(place) for place in reversed(_earliest_in_order(mirrored) or [])]
            candidates = [
                [place for place in places if first.start <= place.start <= last.start]
                for places, first, last in zip(candidates, earliest, latest, strict=True)
            ]
        for index, (hunk, places) in enumerate(zip(self._hunks, candidates, strict=True)):
            if len(places) > 1 and hunk.old != hunk.new:
                lines = some_of([str(self._line_at(place.start) + 1) for place in places], _MOST_LINES_LISTED)
                raise MissError(
                    f"{self._title(index)} matches {len(places)} places, on lines {lines}. Add unchanged lines around "
                    "it, or put the line that opens its function or class after its `@@`."
                )
        return [places[0] for places in candidates]

    def _without_context(self, place: Replacement) -> Replacement:
        """Narrow a replacement to the lines that it changes, since neighbouring hunks may share their context."""
        old = split_lines(self.text[place.start : place.end])
        new = split_lines(place.new)
        start, end = place.start, place.end
        while old and new and old[-1] == new[-1]:
            new.pop()
            end -= len(old.pop())
        while old and new and old[0] == new[0]:
            new.pop(0)
            start += len(old.pop(0))
        return Replacement(start, end, "".join(new))


def _indentation(line: str) -> int:
    return len(line) - len(line.lstrip())


def _earliest_in_order(candidates: Sequence[Sequence[Replacement]]) -> list[Replacement] | None:
    """Give each hunk its first place after that of the one before. Return None if one is left with none."""
    chosen: list[Replacement] = []
    for places in candidates:
        place = next((place for place in places if not chosen or place.start >= chosen[-1].end), None)
        if place is None:
            return None
        chosen.append(place)
    return chosen


def _mirrored(place: Replacement) -> Replacement:
    """Return a place as it is when the text is read backwards, in which the earliest is the latest."""
    return Replacement(-place.end, -place.start, place.new)
