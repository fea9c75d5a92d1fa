"""Events on a tool call's way through the gate, and those of the hooks and jobs that it starts."""

from dataclasses import dataclass
from typing import Literal

from wakeline.core.events.base import Event
from wakeline.core.values import CheckRun, Effect, FileChange, Grant, HookPoint, Image, Json, Outcome, ToolCall

CallEditor = Literal["user", "redirect"]


@dataclass(frozen=True, slots=True)
class CommandTyped(Event):
    """The user typed a `!command`. It becomes a call like the model's, but outside any turn.

    Between turns it is part of the conversation. Beside a turn it is on the shell's thread, and a note tells the model.
    """

    call: ToolCall
    check: bool = False  # It was not typed, but is the `check` command from config, run for a review.


@dataclass(frozen=True, slots=True)
class CallNested(Event):
    """A Python cell called a tool, and waits for the result."""

    cell: str  # The id of the call that runs the cell.
    call: ToolCall


@dataclass(frozen=True, slots=True)
class ApprovalRequested(Event):
    """The user was asked to allow a call."""

    call_id: str
    tool: str
    arguments: Json
    effect: Effect
    summary: str
    reason: str  # Why the user has to be asked.
    preview: str = ""  # The diff, the command or the address.
    change: FileChange | None = None  # Format 1 has this in place of `changes`.
    always: tuple[Grant, ...] = ()  # What "always allow" would grant.
    changes: tuple[FileChange, ...] = ()

    @property
    def file_changes(self) -> tuple[FileChange, ...]:
        return (self.change,) if self.change else self.changes


@dataclass(frozen=True, slots=True)
class QuestionAsked(Event):
    """A call asked the user a question, and waits for the answer."""

    call_id: str
    question: str
    choices: tuple[str, ...] = ()
    free_text: bool = True  # The answer need not be one of the choices.


@dataclass(frozen=True, slots=True)
class CallEdited(Event):
    """A call was given new arguments, and has to pass the gate again."""

    call: ToolCall
    by: CallEditor


@dataclass(frozen=True, slots=True)
class CallDecided(Event):
    """A call was allowed or refused."""

    call_id: str
    allowed: bool
    by: Literal["rule", "hook", "mode", "grant", "user"]
    detail: str
    call: ToolCall | None = None  # This is set for a read that wakeline makes by itself, which no other event records.

    @property
    def outcome(self) -> Outcome:
        """Return the outcome that the call has if this decision refuses it."""
        return "denied" if self.by == "user" else "blocked"


@dataclass(frozen=True, slots=True)
class GrantAdded(Event):
    """The user chose to always allow something."""

    grant: Grant


@dataclass(frozen=True, slots=True)
class GrantRevoked(Event):
    """The user withdrew an "always allow"."""

    grant: Grant


@dataclass(frozen=True, slots=True)
class CallStarted(Event):
    """A call was about to run. This record is on disk before the call has any effect."""

    call_id: str
    tool: str
    summary: str
    repeatable: bool = False  # It is harmless to run again after a crash.
    change: FileChange | None = None  # Format 1 has this in place of `changes`.
    folder: str = ""  # Where it works, if that is beneath the workspace's top.
    effect: Effect = "read"  # A command that is known only to read counts as a read.
    checkpoint: str = ""  # The blob that lists the workspace's files as the call found them.
    sandboxed: bool = False
    remote: str = ""  # The name of the executor that it runs on, if any.
    history: str = ""  # For a sandboxed call, the blob that lists the files of .git as it found them.
    changes: tuple[FileChange, ...] = ()  # For an edit, what it is about to do to each file.
    new_folders: tuple[str, ...] = ()  # The folders that an edit is about to make.
    other_folders: tuple[str, ...] = ()  # Where else it works, besides `folder`.

    @property
    def file_changes(self) -> tuple[FileChange, ...]:
        return (self.change,) if self.change else self.changes


@dataclass(frozen=True, slots=True)
class CallFinished(Event):
    """A call got its result. Every call gets one, even if it was refused or never ran."""

    call_id: str
    tool: str
    outcome: Outcome
    output: str  # What the model is told.
    duration_s: float = 0.0
    diff: str = ""
    images: tuple[Image, ...] = ()
    seen: tuple[str, str] | None = None  # The path and the SHA-256 of the file as the model now knows it.
    changed: str | None = None  # The path of the file that it changed, or of the first of several.
    exit_code: int | None = None
    checks: tuple[CheckRun, ...] = ()  # The test runners, linters and builds in its command line.
    ended_job: int | None = None  # The number of a job whose end it tells the model of.
    changes: tuple[FileChange, ...] = ()  # For an edit, what it did to each file. Format 1 lacks this.

    @property
    def changed_files(self) -> tuple[str, ...]:
        if self.changes:
            return tuple(change.path for change in self.changes)
        return (self.changed,) if self.changed else ()

    @property
    def seen_files(self) -> dict[str, str | None]:
        """Return the SHA-256 of each file as the model now knows it, with None for one that the call deleted."""
        hashes = {change.path: change.after for change in self.changes}
        return hashes | dict([self.seen] if self.seen else [])


@dataclass(frozen=True, slots=True)
class OutputKept(Event):
    """Output that was too long for its result was stored, masked, for the model and the user to read."""

    call_id: str
    blob: str


@dataclass(frozen=True, slots=True)
class HookStarted(Event):
    """One of the user's hooks began to run."""

    point: HookPoint
    command: str
    call_id: str = ""


@dataclass(frozen=True, slots=True)
class HookFinished(Event):
    """One of the user's hooks ended."""

    point: HookPoint
    command: str
    call_id: str
    ending: str  # How it ended, in words.
    ok: bool
    output: str
    duration_s: float = 0.0
    changed: tuple[str, ...] = ()  # The files that it changed.


@dataclass(frozen=True, slots=True)
class JobStarted(Event):
    """A command was left running in the background, as a job."""

    number: int
    command: str
    call_id: str


@dataclass(frozen=True, slots=True)
class JobEnded(Event):
    """A background job exited, or was stopped."""

    number: int
    exit_code: int | None  # This is None if it was stopped.
    checks: tuple[CheckRun, ...] = ()
    last_lines: str | None = None  # The end of its output, for the model. Release 0.1.0 told it nothing, and has None.
