"""Following the agent's edits to a file through later changes, whoever makes them."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Literal, NamedTuple

from wakeline.core.diffs import differences, split_lines

_CONTEXT_LINES = 2  # So many lines on either side of an edit show that it has been undone.
_EDGE = "\0\n"  # This stands for the start or the end of a text, which holds no NUL.


class Revision(NamedTuple):
    """What a file held after a change."""

    text: str
    is_agents: bool
    doubt: str = ""  # Why a change that is taken for the agent's may be someone else's.


@dataclass(frozen=True, slots=True)
class LineEdit:
    """The agent has put the `new` lines in place of the `old`."""

    start: int  # The index of the first new line in the present text.
    old: tuple[str, ...]
    new: tuple[str, ...]
    is_mixed: bool = False  # Someone else has changed these lines since, so `new` holds their work too.
    doubt: str = ""

    @property
    def end(self) -> int:
        return self.start + len(self.new)


@dataclass(frozen=True, slots=True)
class EditedText:
    """A file's present lines, and those of the agent's edits that still stand in them."""

    lines: tuple[str, ...]
    edits: tuple[LineEdit, ...]

    def without(self, edits: Iterable[LineEdit]) -> list[str]:
        """Return the lines with these edits, which are in order, taken back."""
        lines: list[str] = []
        position = 0
        for edit in edits:
            lines += self.lines[position : edit.start]
            lines += edit.old
            position = edit.end
        return [*lines, *self.lines[position:]]


class _Line(NamedTuple):
    """A line of a diff whose context is the whole file."""

    sign: Literal[" ", "+", "-"]
    text: str
    is_mixed: bool = False
    doubt: str = ""


def follow_edits(first_text: str, revisions: Iterable[Revision]) -> EditedText:
    lines = _unchanged(split_lines(first_text))
    for revision in revisions:
        lines = _revised(_without_undone_edits(lines, revision.text), revision)
    return EditedText(tuple(_new_side(lines)), tuple(_edits_in(lines)))


def join_lines(lines: Sequence[str]) -> str:
    """Join lines into a text. One that was the last, and had no ending, gets one if another now follows it."""
    ending = "\r\n" if any(line.endswith("\r\n") for line in lines) else "\n"
    ended = [line if line.endswith("\n") else line + ending for line in lines[:-1]]
    return "".join([*ended, *lines[-1:]])


def _unchanged(texts: Iterable[str]) -> list[_Line]:
    return [_Line(" ", text) for text in texts]


def _old_side(lines: list[_Line]) -> list[str]:
    return [line.text for line in lines if line.sign != "+"]


def _new_side(lines: list[_Line]) -> list[str]:
    return [line.text for line in lines if line.sign != "-"]


def _runs(lines: list[_Line]) -> list[list[_Line]]:
    """Split the lines into runs that are changed and unchanged by turns."""
    return [list(run) for _, run in groupby(lines, key=lambda line: line.sign == " ")]


def _without_undone_edits(lines: list[_Line], next_text: str) -> list[_Line]:
    """Drop the edits that the next text undoes exactly. Among repeated lines, a diff may pair them up otherwise."""
    runs = _runs([_Line(" ", _EDGE), *lines, _Line(" ", _EDGE)])
    present = "".join(["\n", _EDGE, *_new_side(lines), _EDGE])
    following = "".join(["\n", _EDGE, next_text, _EDGE])
    gone = Counter(_new_side(lines)) - Counter(split_lines(next_text))
    for index in range(1, len(runs), 2):
        old_lines, new_lines = _old_side(runs[index]), _new_side(runs[index])
        above = _new_side(runs[index - 1][-_CONTEXT_LINES:])
        below = _new_side(runs[index + 1][:_CONTEXT_LINES])
        old = "".join(["\n", *above, *old_lines, *below])
        new = "".join(["\n", *above, *new_lines, *below])
        if old not in following:
            continue
        # The context by itself may be there all along, as when a function is added between blank lines.
        old_is_back = following.count(old) > present.count(old) or (not old_lines and gone >= Counter(new_lines))
        if old_is_back and (not new_lines or following.count(new) < present.count(new)):
            runs[index] = _unchanged(old_lines)
    return [line for run in runs for line in run][1:-1]


def _revised(lines: list[_Line], revision: Revision) -> list[_Line]:
    places = [index for index, line in enumerate(lines) if line.sign != "-"]
    next_lines = split_lines(revision.text)
    revised: list[_Line] = []
    position = 0
    for difference in differences(_new_side(lines), next_lines):
        end = places[difference.old_end - 1] + 1 if difference.old_end else 0
        start = places[difference.old_start] if difference.old_start < difference.old_end else end
        revised += lines[position:start]
        revised += _replaced(lines[start:end], next_lines[difference.new_start : difference.new_end], revision)
        position = end
    return revised + lines[position:]


def _replaced(lines: list[_Line], new_texts: list[str], revision: Revision) -> list[_Line]:
    """Return what these lines become when a revision puts others in their place."""
    signs = {line.sign for line in lines}
    rewrites_agents_lines = "+" in signs and bool(new_texts)
    if not revision.is_agents and not rewrites_agents_lines:
        # What the agent removed from among these lines has no place to go back to once they are gone.
        removed = [] if " " in signs else [line for line in lines if line.sign == "-"]
        return removed + _unchanged(new_texts)
    is_mixed = not revision.is_agents or any(line.is_mixed for line in lines)
    doubt = revision.doubt or _first_doubt(lines)
    removed = [_Line("-", text, is_mixed, doubt) for text in _old_side(lines)]
    return removed + [_Line("+", text, is_mixed, doubt) for text in new_texts]


def _first_doubt(lines: list[_Line]) -> str:
    return next((line.doubt for line in lines if line.doubt), "")


def _edits_in(lines: list[_Line]) -> Iterator[LineEdit]:
    position = 0
    for run in _runs(lines):
        old, new = _old_side(run), _new_side(run)
        is_mixed = any(line.is_mixed for line in run)
        doubt = _first_doubt(run)
        for difference in differences(old, new):
            yield LineEdit(
                start=position + difference.new_start,
                old=tuple(old[difference.old_start : difference.old_end]),
                new=tuple(new[difference.new_start : difference.new_end]),
                is_mixed=is_mixed,
                doubt=doubt,
            )
        position += len(new)
