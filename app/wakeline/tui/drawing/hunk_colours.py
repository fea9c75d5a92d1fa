"""Syntax colours for a diff, whose hunks are fragments of two texts and may begin inside a string or a comment."""

import re
from itertools import pairwise

from textual.strip import Strip

from wakeline.tui.drawing.code import MOST_HIGHLIGHTED_CHARACTERS, highlight, language_name
from wakeline.tui.drawing.colours import Palette

_TRIPLE_QUOTES = re.compile("\"\"\"|'''")
_BACKTICK = re.compile(r"(?<!\\)`")
_LONG_STRING_MARKS = {
    **dict.fromkeys(("python", "cython", "toml", "java", "kotlin", "scala", "swift", "csharp"), _TRIPLE_QUOTES),
    **dict.fromkeys(("dart", "groovy", "elixir", "julia", "graphql"), _TRIPLE_QUOTES),
    **dict.fromkeys(("javascript", "typescript", "jsx", "tsx", "go"), _BACKTICK),
}
_LEADS_TO_A_STRING = re.compile(r"([=(\[{,:+]|\breturn)\s*\w{0,4}$")
_FOLLOWS_A_STRING = re.compile(r"\s*([)\]},;%]|\.\w+\()")
_LOOKED_AT_CHARACTERS = 200
_HEADER_AT_THE_START = re.compile(r"@@ -[01]\b\S* \+[01]\b")


def highlight_diff(lines: list[str], language: str, palette: Palette) -> list[Strip]:
    """Return the code of each line of a diff in its colours. Each hunk is read alone, and so is each of its sides."""
    code = ["" if line.startswith("@") else line[1:].removesuffix("\r") for line in lines]
    if not language or sum(map(len, code)) > MOST_HIGHLIGHTED_CHARACTERS:
        return highlight("\n".join(code), "", palette)
    coloured: dict[int, Strip] = {}
    starts = {0, *(index for index, line in enumerate(lines) if line.startswith("@"))}
    for start, end in pairwise([*sorted(starts), len(lines)]):
        hunk = range(start, end)
        sides = [[index for index in hunk if not lines[index].startswith("-")]]
        if len(sides[0]) < len(hunk):  # The old side comes first, so that the new one decides on shared lines.
            sides.insert(0, [index for index in hunk if not lines[index].startswith("+")])
        for side in filter(None, sides):
            text = "\n".join(code[index] for index in side)
            opening = "" if _HEADER_AT_THE_START.match(lines[start]) else _missing_opening(text, language)
            _, *strips = highlight(f"{opening}\n{text}", language, palette)
            coloured.update(zip(side, strips, strict=False))
    return [coloured[index] for index in range(len(lines))]


def _missing_opening(text: str, language: str) -> str:
    """Return the mark that opened the string or comment in which a fragment seems to begin, or else ""."""
    name = language_name(language)
    before_comment_end, comment_end, _ = text.partition("*/")
    ends_a_comment = comment_end and before_comment_end[-1:] in (" ", "\n", "\t")
    if ends_a_comment and "/*" not in before_comment_end:
        return "/*"
    marks = _LONG_STRING_MARKS.get(name)
    first = marks.search(text) if marks else None
    if first and _closes_a_string(first[0], before=text[: first.start()], after=text[first.end() :]):
        return first[0]
    return ""


def _closes_a_string(mark: str, *, before: str, after: str) -> bool:
    """Judge a quotation mark by what stands beside it, since the same mark opens a string and closes it."""
    rest_of_line = after.partition("\n")[0]
    if mark in rest_of_line:
        return False
    if _FOLLOWS_A_STRING.match(rest_of_line):
        return True
    if rest_of_line.strip():
        return False
    code_before = before.rstrip()[-_LOOKED_AT_CHARACTERS:]
    return bool(code_before) and not _LEADS_TO_A_STRING.search(code_before)
