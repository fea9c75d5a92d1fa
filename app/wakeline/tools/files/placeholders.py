"""Noticing a comment such as "the rest is unchanged" that stands where code used to be."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from wakeline.core.text import count, one_line, some_of

_PROSE_SUFFIXES = (".md", ".markdown", ".mdx", ".rst", ".txt", ".adoc")
_COMMENT = re.compile(
    r"""#(?![\w\[!{])|//|/\*|\{/\*|\*(?: (?!\{)|/)|<!--|--(?!\w)|;|%|\(\*|\{[-#]|<#"""
    r"""|' |! |(?i:rem )|"{3}|'{3}"""
)
_PROSE_COMMENT = re.compile(r"<!--|[*_]?[\[(][^\[\]()]*[\])][*_]?$")
_ASIDE = re.compile(r"\.\.\.|…|[\[(<]")  # how a note that is no comment begins
_TRAILING_COMMENT = re.compile(r"\s(?:#|//|/\*|--|<!--) .*")
_SAYS_IT_STANDS_IN = re.compile(
    r"^\W*(?:\.\.\.(?!\w)|…)|\b(?:unchanged|omitted|elided|for brevity|snip|ditto|as before|as above|no changes?"
    r"|(?:stays?|remains?) the same|go(?:es)? here|rest of (?:the |your )?(?:code|file|class|module|function|method)"
    r"|(?:existing|remaining|previous|original) (?:code|content|implementation|functions|methods|tests|imports))\b",
    re.IGNORECASE,
)
_EXPLAINS_A_DELETION = re.compile(
    r"\b(?:remov|delet|dropp|moved|replac|deprecat|obsolete|retired|no longer|not needed|unused"
    r"|now (?:in|lives?)|see )",
    re.IGNORECASE,
)
_DEFINITION = re.compile(
    r"(?:\w+(?:\(\w+\))? )*?(?:def|class|function|func|fn|fun|sub|struct|enum|interface|trait)\s+(?:\([^)]*\) )?(\w+)"
)
_MOST_NOTES = 200
_FEWEST_LINES = 3  # that must have gone, unless the comment's own words give it away


@dataclass(frozen=True, slots=True)
class _Gap:
    """What lies between two lines that the old and the new text share."""

    old: list[str]
    new: range  # of line indexes


def placeholder_warning(path: Path, old_text: str, new_text: str) -> str:
    """Say what was dropped, if new comments stand in for it. A deletion that leaves nothing behind is honest."""
    old, raw = [line.strip() for line in old_text.split("\n")], new_text.split("\n")
    new = [line.strip() for line in raw]
    comment = _PROSE_COMMENT if path.suffix.lower() in _PROSE_SUFFIXES else _COMMENT
    gone, added = Counter(old) - Counter(new), Counter(new) - Counter(old)
    placeholders: list[int] = []
    dropped: list[str] = []
    for gap in _gaps(old, new):
        fresh = [index for index in gap.new if new[index] and added[new[index]]]
        notes = {index for index in fresh if _is_a_note(new[index], comment, path)}
        commented_out = {re.sub(r"^\S+\s*", "", new[index]) for index in notes}
        missing = Counter(gap.old) - Counter(new[index] for index in gap.new)
        lost = [
            line
            for line in missing.elements()
            if line and gone[line] and not comment.match(line) and line not in commented_out
        ]
        if lost and (found := _placeholder_among(raw, fresh, notes, len(lost))) is not None:
            placeholders.append(found)
            dropped += lost
    if not placeholders:
        return ""
    kept = {match[1] for line in new if (match := _DEFINITION.match(line))}
    names = [match[1] for line in dropped if (match := _DEFINITION.match(line)) and match[1] not in kept]
    first_lines = [f"`{one_line(line, 60)}`" for line in dropped[:3]]
    what = f"among them {some_of(list(dict.fromkeys(names)) or first_lines, 20)}"
    more = f" (and {count(len(placeholders) - 1, 'more such line')})" if len(placeholders) > 1 else ""
    return (
        f"`{one_line(new[placeholders[0]], 80)}` on line {placeholders[0] + 1}{more} stands where "
        f"{count(len(dropped), 'line')} of the file went, {what}. It does not keep them. "
        "Unless you meant to delete them, write them back in full."
    )


def _is_a_note(line: str, comment: re.Pattern[str], path: Path) -> bool:
    if line == "...":
        return path.suffix != ".pyi"
    return bool(comment.match(line) or (_ASIDE.match(line) and _SAYS_IT_STANDS_IN.search(line)))


def _gaps(old: list[str], new: list[str]) -> Iterator[_Gap]:
    """Cut both texts at the lines that occur once in each, which takes linear time."""
    in_old, in_new = Counter(old), Counter(new)
    anchors = {line: index for index, line in enumerate(old) if line and in_old[line] == in_new[line] == 1}
    old_start = new_start = 0
    for index, line in enumerate(new):
        if line in anchors:
            if index > new_start:
                yield _Gap(old[old_start : anchors[line]], range(new_start, index))
            old_start, new_start = anchors[line] + 1, index + 1
    yield _Gap(old[old_start:], range(new_start, len(new)))


def _placeholder_among(lines: list[str], fresh: list[int], notes: set[int], lost: int) -> int | None:
    """Find the new line that stands in for the `lost` lines that went from around it."""
    code = [index for index in fresh if index not in notes]
    shrunk_by = lost - len(code)
    explained = any(_EXPLAINS_A_DELETION.search(lines[index]) for index in notes)
    for index in sorted(notes)[:_MOST_NOTES]:
        is_a_heading = index == 0 and lines[0].startswith(('"""', "'''", "/**", "//!"))
        stands_alone = _describes_nothing(lines, index, notes)
        if _SAYS_IT_STANDS_IN.search(lines[index]) and (not explained or "brevity" in lines[index]):
            if shrunk_by >= (1 if stands_alone else _FEWEST_LINES):
                return index
        elif stands_alone and not explained and not is_a_heading and shrunk_by >= max(_FEWEST_LINES, 2 * len(code)):
            return index
    for index in code:
        trailing = _TRAILING_COMMENT.search(lines[index])
        if trailing and _SAYS_IT_STANDS_IN.search(trailing[0]) and shrunk_by >= 1:
            return index
    return None


def _describes_nothing(lines: list[str], index: int, notes: set[int]) -> bool:
    """Tell whether a comment is followed by a blank line or the end of its block, and not by code that it is about."""
    after = index + 1
    while after in notes:
        after += 1
    following = lines[after] if after < len(lines) else ""
    is_further_out = len(following) - len(following.lstrip()) < len(lines[index]) - len(lines[index].lstrip())
    return not following.strip() or is_further_out or following.strip().startswith(("}", ")", "]", "</"))
