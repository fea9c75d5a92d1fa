"""The values that the engine and the front ends exchange about changed files. No ledger stores them."""

from dataclasses import dataclass
from typing import Literal

from wakeline.core.diffs import with_names

# What a rewind does with a file that may hold someone else's work: leave it as it is, take back only the agent's
# changes, or put back the whole earlier version.
ConflictChoice = Literal["keep", "merge", "restore"]


@dataclass(frozen=True, slots=True)
class FileDiff:
    """One file's change, ready to be shown."""

    name: str
    heading: str  # A sentence that says what happened to the file.
    diff: str = ""  # This is empty where there is no text to show.

    def __str__(self) -> str:
        return f"{self.heading}\n{self.diff}".rstrip("\n")


@dataclass(frozen=True, slots=True)
class Hunk:
    number: int  # It counts from 1 in its file. With 0, the hunk holds the whole of the file's change.
    lines: tuple[str, ...]  # The header, and then lines that begin with +, - or a space.
    caution: str = ""  # Why it may not be the agent's alone.


@dataclass(frozen=True, slots=True, kw_only=True)
class ChangedFile:
    """What still stands of the agent's changes to a file, ready to be reviewed."""

    path: str
    name: str  # This is masked, as is all that follows.
    old_name: str  # It is empty unless the file was renamed.
    verb: str
    heading: str
    added: int  # lines
    removed: int
    hunks: tuple[Hunk, ...]
    key: str  # It differs whenever the change or the file does.

    @property
    def lines(self) -> list[str]:
        return [line for hunk in self.hunks for line in hunk.lines]

    @property
    def as_diff(self) -> FileDiff:
        diff = with_names(self.old_name or self.name, self.name, self.lines) if self.hunks else ""
        return FileDiff(self.name, self.heading, diff)


@dataclass(frozen=True, slots=True)
class Author:
    """The step that wrote a line."""

    session_id: str
    seq: int  # of the model's reply that made the call
    time: str
    request: str  # The user's latest message at that time.
    model: str  # It is empty for a flow's own call.
