"""Carrying the author of each of a file's lines from one version to the next."""

from typing import NamedTuple

from wakeline.core.differences import differences
from wakeline.core.diffs import split_lines
from wakeline.core.versions import blob_of
from wakeline.engine.rewind.changes import text_of
from wakeline.ledger.blobs import Blobs


class Origin(NamedTuple):
    session_id: str
    seq: int  # of the record of the change


Authors = list[Origin | None]  # There is one for each line.


class Lineage:
    """A file's lines with their authors, as it goes from one version to the next."""

    def __init__(self, blobs: Blobs) -> None:
        self.authors: Authors = []
        self._blobs = blobs
        self._blob = ""
        self._lines: list[str] = []
        self._earlier: dict[str, Authors] = {}  # by blob
        self._removed: dict[str, set[Origin | None]] = {}  # The authors of the lines that have gone, by their text.

    def disown(self, lines: set[str]) -> None:
        """Name nobody for these lines if they are added."""
        for line in lines:
            self._removed.setdefault(line, set()).add(None)

    def go_to(self, version: str, *, author: Origin | None, restores: bool = False) -> None:
        blob = blob_of(version)
        if blob == self._blob:
            return
        lines = split_lines(text_of(version, self._blobs) or "")
        authors = self._carried_over(lines, author, restores=restores)
        if blob in self._earlier and not author:  # It is exactly as it once was, by a rewind or by git.
            authors = self._earlier[blob]
        self._blob, self._lines, self.authors = blob, lines, authors
        self._earlier[blob] = authors

    def _carried_over(self, lines: list[str], author: Origin | None, *, restores: bool) -> Authors:
        changes = differences(_without_endings(self._lines), _without_endings(lines))
        moved: dict[str, set[Origin | None]] = {}  # The authors of the lines that this change takes out.
        for change in changes:
            for index in range(change.old_start, change.old_end):
                moved.setdefault(self._lines[index], set()).add(self.authors[index])
                self._removed.setdefault(self._lines[index].strip(), set()).add(self.authors[index])
        authors: Authors = []
        position = 0
        for change in changes:
            authors += self.authors[position : change.old_start]
            for line in lines[change.new_start : change.new_end]:
                if author and line in moved and _says_something(line):
                    authors.append(_only_one(moved[line]))
                else:
                    authors.append(self._author_of_added(line, author, restores=restores))
            position = change.old_end
        return authors + self.authors[position:]

    def _author_of_added(self, line: str, author: Origin | None, *, restores: bool) -> Origin | None:
        earlier_authors = self._removed.get(line.strip(), set())
        if restores:
            return _only_one(earlier_authors)
        was_someone_elses = None in earlier_authors and _says_something(line)  # The step may only have moved it.
        return None if was_someone_elses else author


def _only_one(authors: set[Origin | None]) -> Origin | None:
    return next(iter(authors)) if len(authors) == 1 else None


def _says_something(line: str) -> bool:
    return any(map(str.isalnum, line))


def _without_endings(lines: list[str]) -> list[str]:
    return [line.rstrip("\r\n") for line in lines]
