"""The values that the engine and the front ends exchange about changed files. No ledger stores them."""

from dataclasses import dataclass
from typing import Literal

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
