"""Diffs as lines of the screen, with the words that changed marked."""

import re
from difflib import SequenceMatcher
from itertools import accumulate, groupby, pairwise

from rich.segment import Segment
from textual.strip import Strip

from wakeline.core.diffs import NO_FILE, names_in, split_diffs
from wakeline.tui.drawing.colours import Palette
from wakeline.tui.drawing.hunk_colours import highlight_diff
from wakeline.tui.drawing.moves import moved_lines
from wakeline.tui.drawing.text import BOLD, PLAIN, explained, restyle
from wakeline.tui.drawing.wrapping import wrap, wrap_strip

_HUNK_HEADER = re.compile(r"@@ -(\d+)(?:,\d+)? \+(\d+)")
_WORD = re.compile(r"\w+|\W")
_MOVED_TIPS = {"-": "This line has moved away, unchanged.", "+": "This line has moved here, unchanged."}
_LEAST_SIMILARITY = 0.5  # In lines that are less alike than this, nearly every word would be marked.
# Comparing words is slow, so it has limits. A run is a series of lines with the same sign.
_MOST_RUNS_COMPARED = 400
_MOST_LINES_COMPARED_IN_A_RUN = 20
_MOST_WORDS_COMPARED_IN_A_LINE = 200


def draw_diff(diff: str, width: int, palette: Palette) -> list[Strip]:
    """Draw a unified diff. A file's name picks the colours, and is drawn only if there are several files."""
    parts = split_diffs(diff)
    strips: list[Strip] = []
    for part in parts:
        old_name, new_name = names_in(part)
        if strips:
            strips.append(Strip([]))
        if len(parts) > 1:
            strips += [Strip([Segment(row, BOLD)]) for row in wrap(_heading(old_name, new_name), width)]
        _old_header, _new_header, *lines = part.split("\n")
        strips += draw_changes(lines, width, palette, language=old_name)
    return strips


def _heading(old_name: str, new_name: str) -> str:
    if new_name == NO_FILE:
        return f"{old_name} (deleted)"
    return old_name if old_name == new_name else f"{old_name} → {new_name}"


def draw_changes(lines: list[str], width: int, palette: Palette, *, language: str = "") -> list[Strip]:
    """Draw lines that start with +, -, a space or @@. Those under a hunk's header are numbered."""
    return [row for rows in draw_each_change(lines, width, palette, language=language) for row in rows]


def draw_each_change(lines: list[str], width: int, palette: Palette, *, language: str) -> list[list[Strip]]:
    """Return the rows that each of those lines takes."""
    code = highlight_diff(lines, language, palette)
    moved = moved_lines(lines)
    _mark_changed_words([" " if index in moved else line for index, line in enumerate(lines)], code, palette)
    margin = _margin_for_numbers(lines)
    sign_styles = {"+": palette.good, "-": palette.bad, " ": palette.muted}
    backgrounds = {"+": palette.added, "-": palette.removed, " ": PLAIN}
    drawn: list[list[Strip]] = []
    old_number = new_number = 0
    for index, (line, highlighted) in enumerate(zip(lines, code, strict=True)):
        sign = line[:1]
        strips: list[Strip] = []
        if hunk := _HUNK_HEADER.match(line):
            old_number, new_number = map(int, hunk.groups())
            if drawn:
                strips.append(Strip([Segment("…".rjust(margin - 1), palette.muted)]))
        elif sign not in sign_styles:
            strips += [Strip([Segment(row, BOLD + palette.accent)]) for row in wrap(line.removeprefix("@@ "), width)]
        else:
            number = old_number if sign == "-" else new_number
            label = f"{number} " if margin else ""
            mark, background = Segment(f"{sign} ", sign_styles[sign]), backgrounds[sign]
            if index in moved:
                mark, background = explained(f"{sign}↕", palette.secondary, _MOVED_TIPS[sign]), palette.raised
            for row in wrap_strip(highlighted, width - margin - 2):
                lead = [Segment(label.rjust(margin), palette.muted), mark]
                strips.append(Strip([*lead, *row]).adjust_cell_length(width, PLAIN).apply_style(background))
                label = ""  # Only a line's first row has its number.
            if sign != "+":
                old_number += 1
            if sign != "-":
                new_number += 1
        drawn.append(strips)
    return drawn


def _margin_for_numbers(lines: list[str]) -> int:
    """Return a width that holds any of the line numbers, or 0 if there is no hunk to count from."""
    first_numbers: list[int] = []
    for line in lines:
        if hunk := _HUNK_HEADER.match(line):
            first_numbers += map(int, hunk.groups())
    if not first_numbers:
        return 0
    return len(str(max(first_numbers) + len(lines))) + 1


def _mark_changed_words(lines: list[str], code: list[Strip], palette: Palette) -> None:
    """Pair each removed line with the added one that takes its place, and mark in `code` where the two differ."""
    by_sign = groupby(range(len(lines)), key=lambda index: lines[index][:1])
    runs = [(sign, list(indexes)) for sign, indexes in by_sign]
    for (sign, removed), (next_sign, added) in pairwise(runs[:_MOST_RUNS_COMPARED]):
        if sign == "-" and next_sign == "+":
            for old, new in zip(removed[:_MOST_LINES_COMPARED_IN_A_RUN], added, strict=False):
                code[old], code[new] = _mark_pair(code[old], code[new], palette)


def _mark_pair(old: Strip, new: Strip, palette: Palette) -> tuple[Strip, Strip]:
    old_words = _WORD.findall(old.text)
    new_words = _WORD.findall(new.text)
    if max(len(old_words), len(new_words)) > _MOST_WORDS_COMPARED_IN_A_LINE:
        return old, new
    matcher = SequenceMatcher(None, old_words, new_words)
    if matcher.ratio() < _LEAST_SIMILARITY:
        return old, new
    old_offsets = [0, *accumulate(map(len, old_words))]
    new_offsets = [0, *accumulate(map(len, new_words))]
    for operation, old_start, old_end, new_start, new_end in matcher.get_opcodes():
        if operation != "equal":
            old = restyle(old, palette.removed_word, start=old_offsets[old_start], end=old_offsets[old_end])
            new = restyle(new, palette.added_word, start=new_offsets[new_start], end=new_offsets[new_end])
    return old, new
