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
    path: Path | None = None  # what is read or edited, or where a command runs
    command: str = ""
    host: str = ""
    code: str = ""  # the hash of a flow node's, by which it can be granted
    change: FileChange | None = None
    repeatable: bool = False  # harmless to do again after a crash
    # Set for a command while the sandbox is switched on.
    sandbox: Literal["inside", "leaves", "unavailable"] | None = None
    background: bool = False  # it goes on as a job
    irreversible: str = ""  # why a rewind could not take it back, though it runs in the sandbox
    remote: str = ""  # the executor on which it happens, where nothing here can look
    caution: str = ""  # why it is asked about in every mode but auto, whatever has been granted
    confirm: bool = False  # the caller wants the user to be asked, whatever the mode and the grants
    forms: tuple[Json, ...] = ()  # its arguments with the paths as they are there, for the rules
