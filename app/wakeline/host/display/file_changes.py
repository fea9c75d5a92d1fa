"""A change to one file, as a front end shows it."""

from dataclasses import dataclass

from wakeline.engine.rewind.changes import FileDiff


@dataclass(frozen=True, slots=True)
class FileChange:
    name: str
    heading: str  # a sentence
    diff: str = ""  # It is empty where there is no text to show.

    @classmethod
    def of(cls, diff: FileDiff) -> "FileChange":
        return cls(diff.name, diff.heading, diff.diff)

    def __str__(self) -> str:
        return f"{self.heading}\n{self.diff}".rstrip("\n")
