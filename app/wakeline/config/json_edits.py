"""Changing what a JSON text holds, while its comments and its layout stay as they were written."""

import json
import re
from difflib import SequenceMatcher
from typing import Any

from wakeline.config.json_layout import COMMENT, Part, comments_in, layout_of

_COMMENTS_ON_THE_LINE = re.compile(rf"(?:[ \t]*(?:{COMMENT}))*")
_END_OF_LINE = re.compile(r"[ \t]*,?[ \t]*[\r\n]")

# A member or an item as it is to be: the part that it was, if any, its name, its old value and its new value.
_Planned = tuple[Part | None, str | None, Any, Any]


def edited(text: str, before: Any, after: Any) -> str:
    """Make `text`, which holds `before`, hold `after`. Comments stay even where their value is removed."""
    editor = _Editor(text)
    editor.change(layout_of(text), before, after)
    return editor.result()


def _plan_object(part: Part, before: dict[str, Any], after: dict[str, Any]) -> list[_Planned]:
    kept: list[_Planned] = [(x, x.name, before[x.name], after[x.name]) for x in part.parts if x.name in after]
    return [*kept, *((None, name, None, value) for name, value in after.items() if name not in before)]


def _plan_list(part: Part, before: list[Any], after: list[Any]) -> list[_Planned]:
    planned: list[_Planned] = [(None, None, None, value) for value in after]
    matcher = SequenceMatcher(None, [json.dumps(each) for each in before], [json.dumps(each) for each in after])
    for old_index, new_index, length in matcher.get_matching_blocks():
        for step in range(length):
            value = after[new_index + step]
            planned[new_index + step] = (part.parts[old_index + step], None, value, value)
    return planned


class _Editor:
    def __init__(self, text: str) -> None:
        self._text = text
        self._newline = "\r\n" if "\r\n" in text else "\n"
        first_indent = re.search(r'\n([ \t]+)["{]', text)
        self._step = first_indent[1] if first_indent else "  "
        self._edits: list[tuple[int, int, str]] = []  # each a start, an end and the text that takes their place

    def result(self) -> str:
        pieces, done = [], 0
        for start, end, replacement in sorted(self._edits, key=lambda edit: edit[:2]):
            pieces += [self._text[done:start], replacement]
            done = end
        return "".join([*pieces, self._text[done:]])

    def change(self, part: Part, before: Any, after: Any) -> None:
        if before == after:
            return
        has_layout = part.parts or comments_in(self._text[part.value_start : part.end])
        if has_layout and isinstance(before, dict) and isinstance(after, dict):
            self._rearrange(part, _plan_object(part, before, after))
        elif has_layout and isinstance(before, list) and isinstance(after, list):
            self._rearrange(part, _plan_list(part, before, after))
        else:
            value = self._written(after, self._indent_at(part.start))
            self._edits.append((part.value_start, part.end, self._comments_from(part.value_start, part.end) + value))

    def _rearrange(self, container: Part, planned: list[_Planned]) -> None:
        kept = {part.start for part, *_ in planned if part}
        for part in container.parts:
            if part.start not in kept:
                self._remove(part)
        ends_with_comma = bool(container.parts) and container.parts[-1].comma is not None
        indent = self._indent_inside(container)
        position = container.value_start + 1  # where the next new one goes
        for number, (old, name, before, after) in enumerate(planned, 1):
            needs_comma = number < len(planned) or ends_with_comma
            if old:
                self.change(old, before, after)
                self._set_comma(old, needs_comma)
                position = old.end if old.comma is None else old.comma + 1
            else:
                label = "" if name is None else f"{json.dumps(name, ensure_ascii=False)}: "
                comma = "," if needs_comma else ""
                self._insert(position, label + self._written(after, indent) + comma, indent)

    def _insert(self, position: int, member: str, indent: str | None) -> None:
        if indent is None:
            self._edits.append((position, position, f" {member}"))
            return
        comments = _COMMENTS_ON_THE_LINE.match(self._text, position)
        assert comments
        self._edits.append((comments.end(), comments.end(), self._newline + indent + member))

    def _set_comma(self, part: Part, needed: bool) -> None:
        if needed and part.comma is None:
            self._edits.append((part.end, part.end, ","))
        elif not needed and part.comma is not None:
            self._edits.append((part.comma, part.comma + 1, ""))

    def _remove(self, part: Part) -> None:
        comments = self._comments_from(part.start, part.end)
        start = part.start
        ends_its_line = _END_OF_LINE.match(self._text, part.end)
        if ends_its_line and comments:
            comments = comments.rstrip()
        elif ends_its_line:  # Leave no empty line behind.
            while self._text[start - 1] in " \t":
                start -= 1
            if self._text.endswith(self._newline, 0, start):
                start -= len(self._newline)
        self._edits.append((start, part.end, comments))
        self._set_comma(part, False)

    def _comments_from(self, start: int, end: int) -> str:
        comments = comments_in(self._text[start:end])
        return "".join(comment + self._newline + self._indent_at(start) for comment in comments)

    def _indent_at(self, position: int) -> str:
        line = self._text[self._text.rfind("\n", 0, position) + 1 : position]
        return line[: len(line) - len(line.lstrip(" \t"))]

    def _indent_inside(self, container: Part) -> str | None:
        """Give the indent of its members, or None if they share the line of its opening bracket."""
        if not container.parts:
            return self._indent_at(container.start) + self._step
        last = container.parts[-1]
        return self._indent_at(last.start) if "\n" in self._text[container.value_start : last.start] else None

    def _written(self, value: Any, indent: str | None) -> str:
        if indent is None:
            return json.dumps(value, ensure_ascii=False)
        return json.dumps(value, ensure_ascii=False, indent=self._step).replace("\n", self._newline + indent)
