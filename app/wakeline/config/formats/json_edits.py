"""Changing what a JSON text holds, while its comments and its layout stay as they were written."""

import json
import re
from dataclasses import dataclass
from difflib import SequenceMatcher
from typing import Any

from wakeline.config.formats.json_layout import COMMENT, Part, comments_in, layout_of

_COMMENTS_ON_THE_LINE = re.compile(rf"(?:[ \t]*(?:{COMMENT}))*")
_END_OF_LINE = re.compile(r"[ \t]*,?[ \t]*[\r\n]")


@dataclass(frozen=True, slots=True)
class _Planned:
    """A member of an object, or an item of a list, as it is to be."""

    value: Any
    name: str | None = None
    old_part: Part | None = None  # None if it is new
    old_value: Any = None


@dataclass(frozen=True, slots=True)
class _Edit:
    """Text that takes the place of what lies from `start` to `end`."""

    start: int
    end: int
    text: str


def edit_json(text: str, before: Any, after: Any) -> str:
    """Make `text`, which holds `before`, hold `after`. Comments stay even where their value is removed."""
    editor = _Editor(text)
    editor.change(layout_of(text), before, after)
    return editor.result()


def _plan_object(container: Part, before: dict[str, Any], after: dict[str, Any]) -> list[_Planned]:
    kept = [
        _Planned(after[part.name], part.name, old_part=part, old_value=before[part.name])
        for part in container.parts
        if part.name in after
    ]
    added = [_Planned(value, name) for name, value in after.items() if name not in before]
    return kept + added


def _plan_list(container: Part, before: list[Any], after: list[Any]) -> list[_Planned]:
    planned = [_Planned(value) for value in after]
    matcher = SequenceMatcher(None, [json.dumps(item) for item in before], [json.dumps(item) for item in after])
    for old_index, new_index, length in matcher.get_matching_blocks():
        for step in range(length):
            value = after[new_index + step]
            planned[new_index + step] = _Planned(value, old_part=container.parts[old_index + step], old_value=value)
    return planned


class _Editor:
    def __init__(self, text: str) -> None:
        self._text = text
        self._newline = "\r\n" if "\r\n" in text else "\n"
        first_indent = re.search(r'\n([ \t]+)["{]', text)
        self._indent_step = first_indent[1] if first_indent else "  "
        self._edits: list[_Edit] = []

    def result(self) -> str:
        pieces = []
        position = 0
        for edit in sorted(self._edits, key=lambda edit: (edit.start, edit.end)):
            pieces += [self._text[position : edit.start], edit.text]
            position = edit.end
        return "".join([*pieces, self._text[position:]])

    def change(self, part: Part, before: Any, after: Any) -> None:
        if before == after:
            return
        has_layout = part.parts or comments_in(self._text[part.value_start : part.end])
        if has_layout and isinstance(before, dict) and isinstance(after, dict):
            self._rearrange(part, _plan_object(part, before, after))
        elif has_layout and isinstance(before, list) and isinstance(after, list):
            self._rearrange(part, _plan_list(part, before, after))
        else:
            value = self._format(after, self._indent_at(part.start))
            self._edits.append(
                _Edit(part.value_start, part.end, self._comments_from(part.value_start, part.end) + value)
            )

    def _rearrange(self, container: Part, planned: list[_Planned]) -> None:
        kept_starts = {member.old_part.start for member in planned if member.old_part}
        for part in container.parts:
            if part.start not in kept_starts:
                self._remove(part)
        ends_with_comma = bool(container.parts) and container.parts[-1].comma is not None
        indent = self._indent_inside(container)
        position = container.value_start + 1  # where the next new one goes
        for number, member in enumerate(planned, 1):
            needs_comma = number < len(planned) or ends_with_comma
            if part_kept := member.old_part:
                self.change(part_kept, member.old_value, member.value)
                self._set_comma(part_kept, needed=needs_comma)
                position = part_kept.end if part_kept.comma is None else part_kept.comma + 1
            else:
                label = "" if member.name is None else f"{json.dumps(member.name, ensure_ascii=False)}: "
                comma = "," if needs_comma else ""
                self._insert(position, label + self._format(member.value, indent) + comma, indent)

    def _insert(self, position: int, member: str, indent: str | None) -> None:
        if indent is None:
            self._edits.append(_Edit(position, position, f" {member}"))
            return
        comments = _COMMENTS_ON_THE_LINE.match(self._text, position)
        assert comments
        self._edits.append(_Edit(comments.end(), comments.end(), self._newline + indent + member))

    def _set_comma(self, part: Part, *, needed: bool) -> None:
        if needed and part.comma is None:
            self._edits.append(_Edit(part.end, part.end, ","))
        elif not needed and part.comma is not None:
            self._edits.append(_Edit(part.comma, part.comma + 1, ""))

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
        self._edits.append(_Edit(start, part.end, comments))
        self._set_comma(part, needed=False)

    def _comments_from(self, start: int, end: int) -> str:
        comments = comments_in(self._text[start:end])
        return "".join(comment + self._newline + self._indent_at(start) for comment in comments)

    def _indent_at(self, position: int) -> str:
        line = self._text[self._text.rfind("\n", 0, position) + 1 : position]
        return line[: len(line) - len(line.lstrip(" \t"))]

    def _indent_inside(self, container: Part) -> str | None:
        """Return the indent of its members, or None if they share the line of its opening bracket."""
        if not container.parts:
            return self._indent_at(container.start) + self._indent_step
        last = container.parts[-1]
        return self._indent_at(last.start) if "\n" in self._text[container.value_start : last.start] else None

    def _format(self, value: Any, indent: str | None) -> str:
        if indent is None:
            return json.dumps(value, ensure_ascii=False)
        return json.dumps(value, ensure_ascii=False, indent=self._indent_step).replace("\n", self._newline + indent)
