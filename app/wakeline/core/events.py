"""Everything that can happen in a session. Old ledgers outlive the code, so a new field needs a default."""

from dataclasses import dataclass, field
from typing import Literal, NewType

from wakeline.core.values import (
    Artifact,
    Attachment,
    Body,
    CheckRun,
    Delta,
    Effect,
    FileChange,
    Finding,
    FlowRun,
    Grant,
    HookPoint,
    Image,
    Json,
    KeptModes,
    Note,
    Outcome,
    Place,
    Profile,
    Settings,
    Statement,
    Status,
    Step,
    ToolCall,
    Usage,
    Visit,
)

ENDLESS = "repetition"  # the finish reason of a reply that was stopped because it only repeated itself


# What a note for the model is about. Ledgers hold these words, so none can be changed.
NoteKind = Literal[
    # Each of these stands until the next of its kind.
    "surroundings",
    "instructions",
    "skills",
    "memory",
    "variables",
    "sandbox",
    "review",
    "plan",
    "cue",
    # These steer the turn.
    "budget",
    "continue",
    "conclude",
    "try_again",
    "repetition",
    "cut_off",
    # These give it something from outside the conversation.
    "earlier",
    "recalled",
    "rewound",
    # These guide a small model.
    "files",
    "request",
    "rewrite",
]
# A kind that is not in that list: one for a nested AGENTS.md, which holds its path, or one from another release.
OtherNoteKind = NewType("OtherNoteKind", str)

CallEditor = Literal["user", "redirect"]


class Event:
    __slots__ = ()


@dataclass(frozen=True, slots=True)
class Record:
    """An event in its place in a ledger."""

    seq: int
    time: str  # ISO 8601, in UTC
    event: Event
    thread: str = ""  # a sub-agent's, a flow's, or that of a call made on the side; empty for the conversation itself


@dataclass(frozen=True, slots=True)
class SessionStarted(Event):
    session_id: str
    workspace: str
    wakeline: str


@dataclass(frozen=True, slots=True)
class SessionForked(Event):
    """The records before this are a copy of another session's."""

    parent: str


@dataclass(frozen=True, slots=True)
class SessionRenamed(Event):
    name: str


@dataclass(frozen=True, slots=True)
class WorkspaceMoved(Event):
    workspace: str


@dataclass(frozen=True, slots=True)
class SettingsChanged(Event):
    settings: Settings
    kept: KeptModes | None = None  # None leaves them as they were.


@dataclass(frozen=True, slots=True)
class ConversationCleared(Event):
    pass


@dataclass(frozen=True, slots=True)
class RecordsLost(Event):
    """Damage was found on opening the ledger."""

    seqs: tuple[int, ...]
    text: str
    torn_end: bool = False  # the last of `seqs` was being written when the process ended


@dataclass(frozen=True, slots=True)
class ClockLagged(Event):
    """The clock is behind what other sessions recorded, so time alone would not make this one the newest."""

    place: str  # the time that this session counts as last used at


@dataclass(frozen=True, slots=True)
class NoticeShown(Event):
    """For the user; the model does not see it."""

    text: str
    level: Literal["info", "warning"] = "info"


@dataclass(frozen=True, slots=True)
class ModelPrepared(Event):
    """The start of every request from here on: the only event that replaces the system prompt or the tools."""

    profile: Profile
    system: str
    tools: tuple[str, ...]
    surroundings: str = ""  # the date and branch that `system` gives
    instructions: str = ""  # a hash of the AGENTS.md text that `system` gives
    skills: str = ""  # a hash of the list of skills that `system` gives
    voice: str = ""  # a hash of the agent's name and the user's own system prompt, with the executor and `foreign`
    foreign: tuple[Json, ...] = ()  # the schemas of those tools that MCP servers describe


@dataclass(frozen=True, slots=True)
class NoteAdded(Event):
    """For the model, from wakeline."""

    kind: NoteKind | OtherNoteKind
    text: str
    basis: str = ""  # for a note that stands until the next of its kind: what it was made from


@dataclass(frozen=True, slots=True)
class MessageSent(Event):
    """The user's message, which starts a turn."""

    text: str
    images: tuple[Image, ...] = ()
    files: tuple[Attachment, ...] = ()
    flow: FlowRun | None = None  # it takes the turn, in place of an agent


@dataclass(frozen=True, slots=True)
class MessageQueued(Event):
    """Sent while the agent worked. The model sees nothing of it until it is delivered."""

    text: str
    images: tuple[Image, ...] = ()
    files: tuple[Attachment, ...] = ()


@dataclass(frozen=True, slots=True)
class MessageTakenBack(Event):
    queued: int  # the `seq` at which it was queued


@dataclass(frozen=True, slots=True)
class MessageDelivered(Event):
    """A queued message joins the turn, between two steps."""

    queued: int
    text: str
    images: tuple[Image, ...] = ()
    files: tuple[Attachment, ...] = ()


@dataclass(frozen=True, slots=True)
class FileShown(Event):
    """As much of an attachment as the model's window has room for."""

    file: Attachment
    text: str


@dataclass(frozen=True, slots=True)
class CommandTyped(Event):
    """The user's own `!command`. It is a call like the model's, but outside any turn."""

    call: ToolCall
    check: bool = False  # it is the `check` command from config, run for a review


@dataclass(frozen=True, slots=True)
class CallNested(Event):
    """A Python cell called a tool, and waits for the result."""

    cell: str  # its call's id
    call: ToolCall


@dataclass(frozen=True, slots=True)
class PlanUpdated(Event):
    steps: tuple[Step, ...]  # the whole plan
    accepted: bool = False  # which, in plan mode, lets the work begin


@dataclass(frozen=True, slots=True)
class ReviewFinished(Event):
    findings: tuple[Finding, ...]  # all that are open
    round: int = 1  # 0 for one on demand
    sent_back: bool = False  # the agent is to mend them
    doubt: str = ""  # why this is no pass, even with no findings


@dataclass(frozen=True, slots=True)
class UserWords:
    """One thing that the user said, word for word."""

    text: str
    occasion: str = ""  # the question, call or plan that it responds to; empty for a message


@dataclass(frozen=True, slots=True)
class ConversationCompacted(Event):
    """The model sees this in place of the conversation up to `last`. Those records, a span, stay in the ledger."""

    span: int
    first: int
    last: int
    summary: str
    cause: Literal["asked", "size", "refusal", "budget", "messages"]
    said: tuple[str, ...] = ()  # some of the user's messages, which release 0.1.0 stored in place of `words`
    plan: tuple[Step, ...] = ()
    messages: int = 0
    tokens_before: int = 0
    tokens_after: int = 0
    words: tuple[UserWords, ...] = ()  # all that the user said in this span and earlier ones
    work_done: str = ""  # the files changed and the commands run in them, by the ledger


@dataclass(frozen=True, slots=True)
class ResultsDropped(Event):
    """The model sees a short line in place of each of these calls' results. They stay in the ledger, as a span."""

    span: int
    first: int
    last: int
    calls: tuple[str, ...]
    tokens_before: int = 0
    tokens_after: int = 0

    @property
    def messages(self) -> int:
        return len(self.calls)

    @property
    def summary(self) -> str:
        return f"Span {self.span} holds old tool results, and has no summary."


@dataclass(frozen=True, slots=True)
class MemoryUpdated(Event):
    added: tuple[Statement, ...]
    removed: tuple[Statement, ...]
    by: Literal["model", "user", "turn", "workspace"]  # the last: it came from other sessions


@dataclass(frozen=True, slots=True)
class NoteMemorized(Event):
    note: Note


@dataclass(frozen=True, slots=True)
class SubagentStarted(Event):
    """The first record of its thread."""

    call_id: str  # of the `delegate` call that waits for it
    label: str
    task: str


@dataclass(frozen=True, slots=True)
class NodesPassed(Event):
    """The way that a flow has come. It is only an account: running the flow again gives the same."""

    visits: tuple[Visit, ...]  # the latest last
    total: int  # of the nodes that have run in this thread


@dataclass(frozen=True, slots=True)
class NodeStarted(Event):
    """A step that calls a model or a tool. Until it is finished, its thread is a conversation of its own."""

    place: Place
    task: str = ""
    images: tuple[Image, ...] = ()
    files: tuple[Attachment, ...] = ()


@dataclass(frozen=True, slots=True)
class NodeCalled(Event):
    call: ToolCall
    own: bool = False  # it is the node's own work, such as its code, and not a call of an agent's tool


@dataclass(frozen=True, slots=True)
class NodeWaited(Event):
    place: Place
    key: str = ""  # of the event that it waits for
    until: str = ""  # or the time
    idle: bool = False  # it is a listener, which keeps no run from ending


@dataclass(frozen=True, slots=True)
class NodeFinished(Event):
    """What a step gave. A resumed run is given this again, and does not repeat the step."""

    place: Place
    result: Json


@dataclass(frozen=True, slots=True)
class EventEmitted(Event):
    """It is the result of the step that emits it and of every wait that it ends, so a crash cannot part them."""

    place: Place | None  # None: it came from outside the run
    event: Json
    woke: tuple[tuple[str, str], ...] = ()  # each a thread, and the run that waited in it
    elsewhere: tuple[str, ...] = ()  # the other sessions that it was sent to


@dataclass(frozen=True, slots=True)
class FlowFinished(Event):
    output: Json
    answer: str
    success: bool = True


@dataclass(frozen=True, slots=True)
class ModelRequested(Event):
    model: str
    url: str
    body: Body


@dataclass(frozen=True, slots=True)
class ModelReplied(Event):
    """A reply that the provider finished, or an endless one without its repeats."""

    model: str
    text: str
    calls: tuple[ToolCall, ...] = ()
    reasoning: str = ""
    reasoning_returns: bool = False  # it came as a field of its own, and goes back as one
    signed: Json = field(default_factory=dict)  # goes back to the same model untouched
    finish_reason: str = "stop"
    usage: Usage = field(default_factory=Usage)
    duration_s: float = 0.0
    final: bool = False  # `text` is the answer although there are calls
    announces: str = ""  # the file that a small model will write out in its next reply

    @property
    def is_answer(self) -> bool:
        return self.final or not (self.calls or self.announces)

    @property
    def was_cut_off(self) -> bool:
        return self.finish_reason in ("length", "content_filter", ENDLESS)


@dataclass(frozen=True, slots=True)
class ModelFailed(Event):
    error: str
    attempt: int
    retry_in_s: float | None = None
    partial: str = ""
    usage: Usage = field(default_factory=Usage)  # what the reply had cost by then


@dataclass(frozen=True, slots=True)
class ContentWithheld(Event):
    """The provider refused some of what came before this, so none of that kind is sent again."""

    kind: Literal["reasoning", "images"]


@dataclass(frozen=True, slots=True)
class ReplyCut(Event):
    text: str
    reasoning: str = ""
    usage: Usage = field(default_factory=Usage)  # what the reply had cost by then


@dataclass(frozen=True, slots=True)
class ApprovalRequested(Event):
    call_id: str
    tool: str
    arguments: Json
    effect: Effect
    summary: str
    reason: str
    preview: str = ""  # the diff, the command or the address
    change: FileChange | None = None
    always: tuple[Grant, ...] = ()  # what "always allow" would grant


@dataclass(frozen=True, slots=True)
class QuestionAsked(Event):
    call_id: str
    question: str
    choices: tuple[str, ...] = ()
    free_text: bool = True  # the answer need not be one of them


@dataclass(frozen=True, slots=True)
class CallEdited(Event):
    """A call got new arguments, and passes the gate again."""

    call: ToolCall
    by: CallEditor


@dataclass(frozen=True, slots=True)
class CallDecided(Event):
    call_id: str
    allowed: bool
    by: Literal["rule", "hook", "mode", "grant", "user"]
    detail: str
    call: ToolCall | None = None  # for a read that wakeline makes by itself, which no other event tells of

    @property
    def outcome(self) -> Outcome:
        """Of the call, when this refuses it."""
        return "denied" if self.by == "user" else "blocked"


@dataclass(frozen=True, slots=True)
class CallStarted(Event):
    """On disk before the effect begins."""

    call_id: str
    tool: str
    summary: str
    repeatable: bool = False
    change: FileChange | None = None
    folder: str = ""  # where it works, if that is beneath the workspace's top
    effect: Effect = "read"  # a command that is known only to read counts as a read
    checkpoint: str = ""  # the blob that lists the workspace's files as the call found them
    sandboxed: bool = False
    remote: str = ""  # the executor
    history: str = ""  # for a sandboxed call, the blob that lists the files of .git as it found them


@dataclass(frozen=True, slots=True)
class CallFinished(Event):
    call_id: str
    tool: str
    outcome: Outcome
    output: str  # what the model is told
    duration_s: float = 0.0
    diff: str = ""
    images: tuple[Image, ...] = ()
    seen: tuple[str, str] | None = None  # the path and SHA-256 of the file as the model now knows it
    changed: str | None = None  # the path of the file that it changed
    exit_code: int | None = None
    checks: tuple[CheckRun, ...] = ()


@dataclass(frozen=True, slots=True)
class FilesChanged(Event):
    """While a call ran."""

    call_id: str
    changes: tuple[Delta, ...]
    sealed: str | None = None  # the blob with the true changes, when a name in these is masked
    unrecorded: bool = False  # the workspace was too large to look at, so anything may have changed
    recovered: bool = False  # they were found after a crash


@dataclass(frozen=True, slots=True)
class Rewound(Event):
    """On disk before any file is touched. The conversation goes back at once, and the files by `RewindFinished`."""

    cause: Literal["rewind", "redo", "load"]
    headline: str
    to: int | None  # the conversation becomes what it was after the record with this seq
    changes: tuple[Delta, ...] = ()
    remarks: tuple[str, ...] = ()  # on what stays as it is
    note: str = ""  # for the model, where the files are not as the conversation left them
    message: int = 0  # the seq of the message that it went back to
    reverses: int = 0  # the seq of the rewind that it undoes
    remembered: tuple[Statement, ...] = ()
    forgotten: tuple[Statement, ...] = ()
    sealed: str | None = None


@dataclass(frozen=True, slots=True)
class RewindFinished(Event):
    rewind: int  # its seq
    changes: tuple[Delta, ...]  # those that were made
    text: str
    reverses: int = 0
    whole: bool = True  # nothing had to stay as it is
    sealed: str | None = None


@dataclass(frozen=True, slots=True)
class SnapshotSaved(Event):
    """Its conversation, plan and memory are the session's at this record."""

    name: str
    checkpoint: str  # empty if the workspace was too large


@dataclass(frozen=True, slots=True)
class SnapshotDeleted(Event):
    name: str


@dataclass(frozen=True, slots=True)
class JobStarted(Event):
    """A command goes on in the background."""

    number: int
    command: str
    call_id: str


@dataclass(frozen=True, slots=True)
class JobEnded(Event):
    number: int
    exit_code: int | None  # None: it was stopped
    checks: tuple[CheckRun, ...] = ()


@dataclass(frozen=True, slots=True)
class HookStarted(Event):
    point: HookPoint
    command: str
    call_id: str = ""


@dataclass(frozen=True, slots=True)
class HookFinished(Event):
    point: HookPoint
    command: str
    call_id: str
    ending: str  # in words
    ok: bool
    output: str
    duration_s: float = 0.0
    changed: tuple[str, ...] = ()  # files


@dataclass(frozen=True, slots=True)
class CommandReceived(Event):
    """From a gateway's client. It follows the events that it caused, and keeps a repeat from causing them again."""

    command_id: str
    kind: str
    payload: Json
    applied: bool = True  # or it came too late


@dataclass(frozen=True, slots=True)
class ArtifactStored(Event):
    artifact: Artifact


@dataclass(frozen=True, slots=True)
class GrantAdded(Event):
    grant: Grant


@dataclass(frozen=True, slots=True)
class GrantRevoked(Event):
    grant: Grant


@dataclass(frozen=True, slots=True)
class TurnResumed(Event):
    pass


@dataclass(frozen=True, slots=True)
class TurnEnded(Event):
    status: Status
    error: str | None = None


# Every event. A `match` that must be complete casts to this and ends in `assert_never`, so that mypy points to it when
# an event is added. A test fails until a new event is listed here.
AnyEvent = (
    SessionStarted
    | SessionForked
    | SessionRenamed
    | WorkspaceMoved
    | SettingsChanged
    | ConversationCleared
    | RecordsLost
    | ClockLagged
    | NoticeShown
    | ModelPrepared
    | NoteAdded
    | MessageSent
    | MessageQueued
    | MessageTakenBack
    | MessageDelivered
    | FileShown
    | CommandTyped
    | CallNested
    | PlanUpdated
    | ReviewFinished
    | ConversationCompacted
    | ResultsDropped
    | MemoryUpdated
    | NoteMemorized
    | SubagentStarted
    | NodesPassed
    | NodeStarted
    | NodeCalled
    | NodeWaited
    | NodeFinished
    | EventEmitted
    | FlowFinished
    | ModelRequested
    | ModelReplied
    | ModelFailed
    | ContentWithheld
    | ReplyCut
    | ApprovalRequested
    | QuestionAsked
    | CallEdited
    | CallDecided
    | CallStarted
    | CallFinished
    | FilesChanged
    | Rewound
    | RewindFinished
    | SnapshotSaved
    | SnapshotDeleted
    | JobStarted
    | JobEnded
    | HookStarted
    | HookFinished
    | CommandReceived
    | ArtifactStored
    | GrantAdded
    | GrantRevoked
    | TurnResumed
    | TurnEnded
)
