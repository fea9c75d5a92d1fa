"""The user's comments on lines of a diff, and the one message that they make."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from wakeline.core.diffs import numbered
from wakeline.core.file_changes import ChangedFile
from wakeline.core.text import fenced

_MOST_LINES_QUOTED = 12


@dataclass(frozen=True, slots=True, kw_only=True)
class Comment:
    name: str  # of the file
    quote: tuple[str, ...]  # The lines of the diff that it is about. With none, it is about the whole file.
    first_line: int
    last_line: int
    text: str = ""

    @property
    def place(self) -> str:
        if not self.quote:
            return self.name
        return f"{self.name}:{self.first_line}" + (f"-{self.last_line}" if self.last_line > self.first_line else "")


def comment_on(file: ChangedFile, rows: range) -> Comment:
    """Begin a comment on these of `file.lines`."""
    lines = file.lines
    numbers = numbered(lines)
    first_line, last_line = (numbers[rows[0]], numbers[rows[-1]]) if rows else (0, 0)
    return Comment(name=file.name, quote=tuple(lines[row] for row in rows), first_line=first_line, last_line=last_line)


def rows_of(comment: Comment, file: ChangedFile) -> range:
    """Find a comment's lines in a diff that may have changed since. The range is empty if they are gone."""
    lines = file.lines
    numbers = numbered(lines)
    length = len(comment.quote)
    starts = [row for row in range(len(lines)) if length and tuple(lines[row : row + length]) == comment.quote]
    if not starts:
        return range(0)
    start = min(starts, key=lambda row: abs(numbers[row] - comment.first_line))
    return range(start, start + length)


def moved_along(comment: Comment, files: Sequence[ChangedFile]) -> Comment:
    """Give a comment the numbers that its lines have now."""
    for file in files:
        if file.name == comment.name and (rows := rows_of(comment, file)):
            return replace(comment_on(file, rows), text=comment.text)
    return comment


def comments_message(comments: Sequence[Comment]) -> str:
    in_order = sorted(comments, key=lambda comment: (comment.name, comment.first_line))
    return "\n\n".join(["My comments on your changes:", *map(_written_out, in_order)])


def _written_out(comment: Comment) -> str:
    quote = list(comment.quote)
    if len(quote) > _MOST_LINES_QUOTED:
        half = _MOST_LINES_QUOTED // 2
        quote = [*quote[:half], " …", *quote[-half:]]
    lines = [comment.place, fenced("\n".join(quote), "diff") if quote else "", comment.text]
    return "\n".join(filter(None, lines))
