"""What a call would do, in the terms that policy judges and the user approves."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from wakeline.core.values import Effect, FileChange, Json


@dataclass(frozen=True, slots=True)
class Intent:
    effect: Effect
    summary: str
    preview: str = ""
    path: Path | None = None  # What is read or edited, or where a command runs.
    command: str = ""
    host: str = ""
    code: str = ""  # The hash of a flow node's code, by which it can be granted.
    change: FileChange | None = None
    repeatable: bool = False  # It is harmless to do again after a crash.
    # Set for a command while the sandbox is switched on.
    sandbox: Literal["inside", "leaves", "unavailable"] | None = None
    background: bool = False  # It goes on as a job.
    irreversible: str = ""  # Why a rewind could not take it back, though it runs in the sandbox.
    remote: str = ""  # The executor on which it happens, whose files cannot be seen from here.
    caution: str = ""  # Why it is asked about in every mode but auto, whatever has been granted.
    confirm: bool = False  # The caller wants the user to be asked, whatever the mode and the grants.
    # Its arguments with the paths as the executor has them, for matching against the rules.
    forms: tuple[Json, ...] = ()
