"""Events that record what can be taken back, and the rewinds that do so."""

from dataclasses import dataclass
from typing import Literal

from wakeline.core.events.base import Event
from wakeline.core.values import Delta, Statement


@dataclass(frozen=True, slots=True)
class FilesChanged(Event):
    """Files changed while a call ran."""

    call_id: str
    changes: tuple[Delta, ...]
    sealed: str | None = None  # The blob with the true changes, when a name in `changes` is masked.
    unrecorded: bool = False  # The workspace was too large to scan, so anything may have changed.
    recovered: bool = False  # The changes were found after a crash.


@dataclass(frozen=True, slots=True)
class Rewound(Event):
    """A rewind, a redo, a revert or the loading of a snapshot began.

    This record is on disk before any file is touched. The conversation goes back at once, and the files have gone back
    when `RewindFinished` follows.
    """

    cause: Literal["rewind", "redo", "load", "revert"]
    headline: str
    to: int | None  # The conversation becomes what it was after the record with this seq. None leaves it as it is.
    changes: tuple[Delta, ...] = ()  # What is to be done to the files.
    remarks: tuple[str, ...] = ()  # What the user is told of the things that stay as they are.
    note: str = ""  # What the model is told, if the files are not as the conversation left them.
    message: int = 0  # The seq of the message that it went back to, or 0.
    reverses: int = 0  # The seq of the rewind that it undoes, or 0.
    remembered: tuple[Statement, ...] = ()  # What returns to MemAct's memory.
    forgotten: tuple[Statement, ...] = ()  # What leaves it.
    sealed: str | None = None  # The blob with the true changes, when a name in `changes` is masked.


@dataclass(frozen=True, slots=True)
class RewindFinished(Event):
    """A rewind finished restoring the files."""

    rewind: int  # The seq of its `Rewound`.
    changes: tuple[Delta, ...]  # The changes that were in fact made.
    text: str  # The report for the user.
    reverses: int = 0  # The seq of the rewind that it undid, or 0.
    whole: bool = True  # Nothing had to stay as it was.
    sealed: str | None = None  # The blob with the true changes, when a name in `changes` is masked.


@dataclass(frozen=True, slots=True)
class SnapshotSaved(Event):
    """The user saved a snapshot. Its conversation, plan and memory are the session's at this record."""

    name: str
    checkpoint: str  # The blob that lists the workspace's files. It is empty if the workspace was too large.


@dataclass(frozen=True, slots=True)
class SnapshotDeleted(Event):
    """The user deleted a snapshot."""

    name: str
