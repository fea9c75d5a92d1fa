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
_BARE_NOTE = re.compile(r"\.\.\.|…|[\[(<]")  # how a note begins that is not written as a comment
_TRAILING_COMMENT = re.compile(r"\s(?:#|//|/\*|--|<!--) .*")
_PLACEHOLDER_WORDS = re.compile(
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
_FEWEST_LINES = 3  # This many must have gone, unless the comment's own words give it away.
_MOST_LINES_QUOTED = 3
_MOST_NAMES_LISTED = 20


@dataclass(frozen=True, slots=True)
class _Gap:
    """What lies between two lines that the old and the new text share."""

    old: list[str]
    new: range  # of line indexes


def placeholder_warning(path: Path, old_text: str, new_text: str) -> str:
    """Return a warning if new comments have taken the place of code. A deletion that leaves nothing gets none."""
    indented = new_text.split("\n")
    new = [line.strip() for line in indented]
    old = [line.strip() for line in old_text.split("\n")]
    comment = _PROSE_COMMENT if path.suffix.lower() in _PROSE_SUFFIXES else _COMMENT
    removed = Counter(old) - Counter(new)
    added = Counter(new) - Counter(old)

    placeholders: list[int] = []
    dropped: list[str] = []
    for gap in _gaps(old, new):
        added_here = [index for index in gap.new if new[index] and added[new[index]]]
        notes = {index for index in added_here if _is_a_note(new[index], comment, path)}
        commented_out = {re.sub(r"^\S+\s*", "", new[index]) for index in notes}
        missing = Counter(gap.old) - Counter(new[index] for index in gap.new)
        lost = [
            line
            for line in missing.elements()
            if line and removed[line] and not comment.match(line) and line not in commented_out
        ]
        if not lost:
            continue
        placeholder = _find_placeholder(indented, added=added_here, notes=notes, lost_count=len(lost))
        if placeholder is not None:
            placeholders.append(placeholder)
            dropped += lost
    return _describe(new, placeholders, dropped) if placeholders else ""


def _describe(lines: list[str], placeholders: list[int], dropped: list[str]) -> str:
    first, *others = placeholders
    where = f"`{one_line(lines[first], limit=80)}` on line {first + 1}"
    if others:
        where += f" (and {count(len(others), 'more such line')})"
    kept_names = set(_defined_names(lines))
    lost_names = [name for name in _defined_names(dropped) if name not in kept_names]
    examples = lost_names or [f"`{one_line(line, limit=60)}`" for line in dropped[:_MOST_LINES_QUOTED]]
    return (
        f"{where} stands where {count(len(dropped), 'line')} of the file went, "
        f"among them {some_of(examples, _MOST_NAMES_LISTED)}. It does not keep them. "
        "Unless you meant to delete them, write them back in full."
    )


def _defined_names(lines: list[str]) -> list[str]:
    """Return the names of the functions and types that these lines define, each once."""
    matches = (_DEFINITION.match(line) for line in lines)
    return list(dict.fromkeys(match[1] for match in matches if match))


def _is_a_note(line: str, comment: re.Pattern[str], path: Path) -> bool:
    """Tell whether a line speaks to the reader: a comment, or something like `[rest unchanged]`."""
    if line == "...":
        return path.suffix != ".pyi"
    return bool(comment.match(line) or (_BARE_NOTE.match(line) and _PLACEHOLDER_WORDS.search(line)))


def _gaps(old: list[str], new: list[str]) -> Iterator[_Gap]:
    """Cut both texts at the lines that occur once in each, which takes linear time."""
    in_old, in_new = Counter(old), Counter(new)
    anchors = {line: index for index, line in enumerate(old) if line and in_old[line] == in_new[line] == 1}
    old_start = new_start = 0
    for index, line in enumerate(new):
        if line in anchors:
            if index > new_start:
                yield _Gap(old[old_start : anchors[line]], range(new_start, index))
            old_start = anchors[line] + 1
            new_start = index + 1
    yield _Gap(old[old_start:], range(new_start, len(new)))


def _find_placeholder(lines: list[str], *, added: list[int], notes: set[int], lost_count: int) -> int | None:
    """Return the index of the added line that has taken the place of the lines lost around it, if one has."""
    code = [index for index in added if index not in notes]
    shrunk_by = lost_count - len(code)
    has_shrunk_much = shrunk_by >= max(_FEWEST_LINES, 2 * len(code))
    is_explained = any(_EXPLAINS_A_DELETION.search(lines[index]) for index in notes)
    for index in sorted(notes)[:_MOST_NOTES]:
        note = lines[index]
        is_file_heading = index == 0 and note.startswith(('"""', "'''", "/**", "//!"))
        stands_alone = _describes_nothing(lines, index, notes)
        if _PLACEHOLDER_WORDS.search(note) and (not is_explained or "brevity" in note):
            fewest_lines = 1 if stands_alone else _FEWEST_LINES
            if shrunk_by >= fewest_lines:
                return index
        elif stands_alone and has_shrunk_much and not is_explained and not is_file_heading:
            return index
    for index in code:
        trailing = _TRAILING_COMMENT.search(lines[index])
        if trailing and _PLACEHOLDER_WORDS.search(trailing[0]) and shrunk_by >= 1:
            return index
    return None


def _describes_nothing(lines: list[str], index: int, notes: set[int]) -> bool:
    """Tell whether a comment is followed by a blank line or the end of its block, and not by code that it is about."""
    after = index + 1
    while after in notes:
        after += 1
    if after == len(lines) or not lines[after].strip():
        return True
    following = lines[after]
    closes_a_block = following.lstrip().startswith(("}", ")", "]", "</"))
    return closes_a_block or _indent_width(following) < _indent_width(lines[index])


def _indent_width(line: str) -> int:
    return len(line) - len(line.lstrip())
