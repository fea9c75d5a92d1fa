"""How one request differs from another, part by part."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher, unified_diff

from wakeline.core.text import count
from wakeline.host.display.request_parts import Part

_MOST_COMPARED_LINES = 3000  # Comparing takes quadratic time at worst.
_DIFF_HEADER_LINES = 3  # These are the two file names and the first hunk's range.
# Under a cost cap this limit is another in each request, and it breaks no cache.
_REPLY_LIMIT = re.compile(r'\b(max_?(?:completion_|output_?)?tokens|num_predict)"?: ?\d+', re.IGNORECASE)


@dataclass(frozen=True)
class Comparison:
    verdict: str
    appends_only: bool
    lines: list[str]  # a diff, from the first change on


def count_shared(before: list[Part], after: list[Part]) -> int:
    """Return how many parts the two requests have in common at their start."""
    return _common_prefix_length([_identity(part) for part in before], [_identity(part) for part in after])


def _identity(part: Part) -> tuple[str, str]:
    return part.title, _REPLY_LIMIT.sub(r"\1", part.text) if part.kind == "parameters" else part.text


def describe_first_change(before: list[Part], after: list[Part]) -> str:
    """Say where `after` first departs from `before`, or return "" if it only adds to it."""
    index = count_shared(before, after)
    if index == len(before):
        return ""
    old = before[index]
    place = f"“{old.title}”"
    if index < len(after) and after[index].title == old.title:
        line_number = _common_prefix_length(old.text.splitlines(), after[index].text.splitlines()) + 1
        place += f", line {line_number}"
    unchanged_tokens = sum(part.tokens for part in after[:index])
    share = unchanged_tokens / max(sum(part.tokens for part in after), 1)
    return f"The first change is in {place}, {share:.0%} of the way in."


def diff_lines(before: list[Part], after: list[Part]) -> list[str]:
    shared = count_shared(before, after)
    return list(_diff(before[shared:], after[shared:]))


def _common_prefix_length(old: Sequence[object], new: Sequence[object]) -> int:
    for index, (old_item, new_item) in enumerate(zip(old, new, strict=False)):
        if old_item != new_item:
            return index
    return min(len(old), len(new))


def _diff(before: list[Part], after: list[Part]) -> Iterator[str]:
    # Titles are left out of the matching, since dropping one message renumbers all that follow.
    old_keys = [(part.kind, part.text) for part in before]
    new_keys = [(part.kind, part.text) for part in after]
    for operation, old_start, old_end, new_start, new_end in SequenceMatcher(None, old_keys, new_keys).get_opcodes():
        old_parts = before[old_start:old_end]
        new_parts = after[new_start:new_end]
        if operation == "equal":
            yield f"@@ {count(len(new_parts), 'part')} unchanged"
            continue
        while old_parts and new_parts and old_parts[0].kind == new_parts[0].kind:
            yield from _diff_one_part(old_parts.pop(0), new_parts.pop(0))
        for part in old_parts:
            yield f"@@ dropped: {part.title}"
            yield from _signed("-", part.text.split("\n"))
        for part in new_parts:
            yield f"@@ added: {part.title}"
            yield from _signed("+", part.text.split("\n"))


def _diff_one_part(old: Part, new: Part) -> Iterator[str]:
    yield f"@@ changed: {new.title}"
    old_lines = old.text.split("\n")
    new_lines = new.text.split("\n")
    if max(len(old_lines), len(new_lines)) > _MOST_COMPARED_LINES:
        shared = _common_prefix_length(old_lines, new_lines)
        yield from _signed("-", old_lines[shared:])
        yield from _signed("+", new_lines[shared:])
        return
    for line in list(unified_diff(old_lines, new_lines, n=2))[_DIFF_HEADER_LINES:]:
        yield " …" if line.startswith("@") else line


def _signed(sign: str, lines: list[str]) -> list[str]:
    return [sign + line for line in lines]
