"""What a call would do, in the terms that policy judges and the user approves."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from wakeline.core.values import Effect, FileChange, Json

# How an edit says what it replaces in a file: by text that is there only once, by a position, or not at all.
LocatedBy = Literal["unique text", "position", "nothing"]


@dataclass(frozen=True, slots=True)
class Intent:
    effect: Effect
    summary: str
    preview: str = ""
    path: Path | None = None  # What is read, or where a command runs.
    files: tuple[Path, ...] = ()  # What an edit works on. Its `changes`, if it has any, are in the same order.
    command: str = ""
    host: str = ""
    code: str = ""  # The hash of a flow node's code, by which it can be granted.
    changes: tuple[FileChange, ...] = ()
    located_by: Mapping[str, LocatedBy] = field(default_factory=dict)  # For each of the changes, by its path.
    repeatable: bool = False  # It is harmless to do again after a crash.
    # Set for a command while the sandbox is switched on.
    sandbox: Literal["inside", "leaves", "unavailable"] | None = None
    background: bool = False  # It goes on as a job.
    job: int | None = None  # The job that `command` is typed into. What it means there cannot be known.
    irreversible: str = ""  # Why a rewind could not take it back, though it runs in the sandbox.
    remote: str = ""  # The executor on which it happens, whose files cannot be seen from here.
    caution: str = ""  # Why it is asked about in every mode but auto, whatever has been granted.
    confirm: bool = False  # The caller wants the user to be asked, whatever the mode and the grants.
    # More for the rules to match: its arguments with an executor's paths, or the commands that a job's input may be.
    forms: tuple[Json, ...] = ()

    @property
    def is_shell_line(self) -> bool:
        return self.effect == "command" and not self.code

    @property
    def paths(self) -> tuple[Path, ...]:
        """Return every path on this machine that the call works on."""
        return (self.path,) if self.path else self.files
