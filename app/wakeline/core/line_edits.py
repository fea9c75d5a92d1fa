"""Following the agent's edits to a file through later changes, whoever makes them."""

from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import compress, groupby
from typing import Literal, NamedTuple

from wakeline.core.differences import differences, unique_pairs
from wakeline.core.diffs import split_lines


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

    def stretches_beside(self, other: Sequence[str]) -> Iterator[tuple["EditedText", Sequence[str]]]:
        """Cut this text and another version at the lines that they surely share. Yield each piece that has edits."""
        edited = {line for edit in self.edits for line in (*edit.old, *edit.new)}
        shared = (pair for pair in unique_pairs(self.lines, other) if self.lines[pair[0]] not in edited)
        cuts = [(-1, -1), *shared, (len(self.lines), len(other))]
        for index, edits in groupby(self.edits, key=lambda edit: bisect_left(cuts, (edit.start,))):
            (above, above_in_other), (below, below_in_other) = cuts[index - 1], cuts[index]
            shifted = tuple(replace(edit, start=edit.start - above - 1) for edit in edits)
            yield EditedText(self.lines[above + 1 : below], shifted), other[above_in_other + 1 : below_in_other]

    def edits_undone_in(self, other: Sequence[str]) -> tuple[bool, ...] | None:
        """Tell of each edit whether another version lacks it. Return None if that differs in any other way too.

        Among repeated lines a diff could not tell, as it may put a change beside its true place.
        """
        ways: dict[int, tuple[bool, ...]] = {0: ()}  # Each is under the number of the other's lines that it explains.
        position = 0
        for edit in self.edits:
            above = self.lines[position : edit.start]
            ways = {
                explained + len(lines): (*way, is_undone)
                for is_undone, lines in ((True, above + edit.old), (False, above + edit.new))
                for explained, way in ways.items()
                if tuple(other[explained : explained + len(lines)]) == lines
            }
            position = edit.end
        rest = self.lines[position:]
        explained = len(other) - len(rest)
        return ways.get(explained) if tuple(other[explained:]) == rest else None


class _Line(NamedTuple):
    """A line of a diff whose context is the whole file."""

    sign: Literal[" ", "+", "-"]
    text: str
    is_mixed: bool = False
    doubt: str = ""


def follow_edits(first_text: str, revisions: Iterable[Revision]) -> EditedText:
    lines = _unchanged(split_lines(first_text))
    for revision in revisions:
        next_lines = split_lines(revision.text)
        lines = _revised(_without_undone_edits(lines, next_lines), next_lines, revision)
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


def _without_undone_edits(lines: list[_Line], next_lines: list[str]) -> list[_Line]:
    """Drop the edits that the next version undoes exactly."""
    runs = _runs(lines)
    edits = {}  # by the index of their run
    position = 0
    for index, run in enumerate(runs):
        new = _new_side(run)
        if run[0].sign != " ":
            edits[index] = LineEdit(position, tuple(_old_side(run)), tuple(new))
        position += len(new)
    if not edits:
        return lines

    undone: list[bool] = []
    for stretch, following in EditedText(tuple(_new_side(lines)), tuple(edits.values())).stretches_beside(next_lines):
        undone += stretch.edits_undone_in(following) or [False] * len(stretch.edits)
    for index, edit in compress(edits.items(), undone):
        runs[index] = _unchanged(edit.old)
    return [line for run in runs for line in run]


def _revised(lines: list[_Line], next_lines: list[str], revision: Revision) -> list[_Line]:
    places = [index for index, line in enumerate(lines) if line.sign != "-"]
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
