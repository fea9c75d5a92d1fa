"""Diffs as lines of the screen, with the words that changed marked."""

import re
from difflib import SequenceMatcher
from itertools import accumulate, groupby, pairwise

from rich.segment import Segment
from rich.style import Style
from textual.strip import Strip

from wakeline.tui.drawing.code import coloured, folded
from wakeline.tui.drawing.colours import Palette
from wakeline.tui.drawing.text import PLAIN, marked, wrap

_HUNK = re.compile(r"@@ -(\d+)(?:,\d+)? \+(\d+)")
_WORD = re.compile(r"\w+|\W")


def _mark_words(old: Strip, new: Strip, palette: Palette) -> tuple[Strip, Strip]:
    was, now = _WORD.findall(old.text), _WORD.findall(new.text)
    if max(len(was), len(now)) > 200 or (matcher := SequenceMatcher(None, was, now)).ratio() < 0.5:
        return old, new
    starts = [[0, *accumulate(map(len, words))] for words in (was, now)]
    for verb, old_start, old_end, new_start, new_end in matcher.get_opcodes():
        if verb != "equal":
            old = marked(old, starts[0][old_start], starts[0][old_end], palette.removed_word)
            new = marked(new, starts[1][new_start], starts[1][new_end], palette.added_word)
    return old, new


def draw_diff(diff: str, width: int, palette: Palette) -> list[Strip]:
    """A file's unified diff. Its name picks the colours, and is not drawn."""
    head, _, *body = diff.split("\n")
    return draw_changes(body, width, palette, head.removeprefix("--- "))


def draw_changes(body: list[str], width: int, palette: Palette, language: str = "") -> list[Strip]:
    """Lines that start with +, -, a space or @@. Those under a hunk's header are numbered."""
    code = coloured(
        "\n".join("" if line[:1] == "@" else line[1:].removesuffix("\r") for line in body), language, palette
    )
    runs = [(sign, [at for at, _ in run]) for sign, run in groupby(enumerate(body), lambda pair: pair[1][:1])]
    for (first, old), (second, new) in pairwise(runs[:400]):
        for was, now in zip(old[:20], new, strict=False) if first + second == "-+" else ():
            code[was], code[now] = _mark_words(code[was], code[now], palette)
    hunks = [int(number) for line in body if (hunk := _HUNK.match(line)) for number in hunk.groups()]
    margin = len(str(max(hunks) + len(body))) + 1 if hunks else 0
    looks = {"+": (palette.good, palette.added), "-": (palette.bad, palette.removed)}
    strips: list[Strip] = []
    old_number = new_number = 0
    for line, strip in zip(body, code, strict=False):
        sign = line[:1]
        if hunk := _HUNK.match(line):
            old_number, new_number = map(int, hunk.groups())
            strips += [Strip([Segment("…".rjust(margin - 1), palette.muted)])] * bool(strips)
        elif sign not in ("+", "-", " "):
            title = Style(bold=True) + palette.accent
            strips += [Strip([Segment(row, title)]) for row in wrap(line.removeprefix("@@ "), width)]
        else:
            ink, ground = looks.get(sign, (palette.muted, PLAIN))
            number = f"{old_number if sign == '-' else new_number} " if margin else ""
            for at, row in enumerate(folded(strip, width - margin - 2)):
                lead = [Segment(("" if at else number).rjust(margin), palette.muted), Segment(f"{sign} ", ink)]
                strips.append(Strip([*lead, *row]).adjust_cell_length(width, PLAIN).apply_style(ground))
            old_number, new_number = old_number + (sign != "+"), new_number + (sign != "-")
    return strips
