"""A session's state. It is made only by folding the ledger, and so is the same live, resumed and replayed."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from typing import Literal

from wakeline.core import events as e
from wakeline.core.findings import Findings
from wakeline.core.flow_state import FlowState
from wakeline.core.history import History
from wakeline.core.plans import Plan
from wakeline.core.values import (
    Attachment,
    Delta,
    Grant,
    KeptModes,
    ModelChoice,
    Note,
    Settings,
    Statement,
    Status,
    Step,
    ToolCall,
    Usage,
)
from wakeline.core.versions import is_of_a_file

SHELL_THREAD = "shell"  # It holds the `!commands` that the user runs beside a turn.
REPLAY_THREAD = "replay"  # It holds the requests that the user has had tried again. They belong to no turn.


class CallOrigin(Enum):
    """This says who made a call."""

    AGENT = auto()  # The model did, or a flow that calls one of an agent's tools.
    CELL = auto()  # A Python cell did.
    NODE = auto()  # It is a flow node's own work.
    USER = auto()  # The user typed it, as `!command`.
    CHECK = auto()  # It is the command that the user's config gives for reviews.


@dataclass(frozen=True, slots=True)
class OpenCall:
    """An open call is one that has no result yet."""

    call: ToolCall
    origin: CallOrigin = CallOrigin.AGENT
    phase: Literal["proposed", "asking", "allowed", "started"] = "proposed"
    asked: e.ApprovalRequested | e.QuestionAsked | None = None
    started: e.CallStarted | None = None
    started_at: int = 0  # The seq of `started`.
    edits: tuple[e.CallEditor, ...] = ()  # Who changed its arguments, in order.
    refusal: e.CallDecided | None = None  # It was refused, and its result is still to be written.
    hooks_passed: tuple[str, ...] = ()  # The commands of the hooks that have let these arguments by.
    doubtful: bool = False  # Records about it were lost.
    cell: str = ""  # The id of the Python cell that made it.
    nested_result: e.CallFinished | None = None  # For a cell, the result of the latest call that it made.
    offers_plan: bool = False  # The user has been asked to accept it as a plan, which it stays if plan mode ends.

    @property
    def typed(self) -> bool:
        """Tell whether the user wrote the command, at the prompt or in config."""
        return self.origin in (CallOrigin.USER, CallOrigin.CHECK)

    @property
    def of_node(self) -> bool:
        return self.origin is CallOrigin.NODE

    @property
    def is_agents(self) -> bool:
        """Tell whether its changes count as the agent's. Those of a `!command` do not, so no rewind undoes them."""
        return self.origin is not CallOrigin.USER


@dataclass(frozen=True, slots=True)
class Spent:
    """This is what a turn has spent against its limits. Resuming after a limit starts the count again."""

    steps: int = 0
    usage: Usage = field(default_factory=Usage)
    seconds: float = 0.0  # Time at work, without any spent waiting for the user.
    nudged: bool = False  # The model has been told that the budget is running out.
    continues: int = 0  # How many times the count of input tokens has begun again.


@dataclass(frozen=True, slots=True)
class Turn:
    """A turn is the work on one message of the user's."""

    began: int = 0  # The seq of its message.
    request: str = ""  # The text of that message.
    work_began: int = 0  # The same as `began`, or that of the unfinished turn whose work it carries on.
    status: Status = "running"
    usage: Usage = field(default_factory=Usage)
    spent: Spent = field(default_factory=Spent)
    # The model's latest reply, unless the model has since been sent something to respond to.
    reply: e.Record | None = None
    response: str = ""  # The text of the answer, once there is one.
    files: Mapping[str, Delta] = field(default_factory=dict)  # The net change to each path.
    error: str | None = None
    plan_accepted: bool = False
    concluding: int = 0  # The step at which the user asked for the answer now, counted from 1. Otherwise it is 0.
    checked: bool = False  # The `check` command has been started since the latest reply.
    reviewed: bool = False  # The latest reply has had its review.
    reviews: int = 0
    flow: FlowState | None = None
    steered_remotely: bool = False  # A gateway's client has sent it a command, so a gateway that starts carries it on.

    @property
    def unfinished(self) -> bool:
        return self.status not in ("completed", "cancelled")

    @property
    def files_changed(self) -> set[str]:
        return {delta.shown for delta in self.files.values() if is_of_a_file(delta)}


@dataclass(frozen=True, slots=True)
class Snapshot:
    name: str
    seq: int
    time: str
    turns: int
    checkpoint: str


@dataclass(frozen=True, slots=True)
class EndedJob:
    started: e.JobStarted
    ended: e.JobEnded


@dataclass(frozen=True, slots=True)
class EndedCommand:
    call: ToolCall
    result: e.CallFinished


@dataclass(frozen=True, slots=True)
class Subagent:
    """This is an open thread with a conversation of its own: a sub-agent's, or that of a flow's step."""

    thread: str
    started: e.SubagentStarted
    state: "State"
    step: int = 0  # For a flow's step, its number.

    @property
    def is_node(self) -> bool:
        """Tell whether it is a flow's step, for which no `delegate` call waits."""
        return not self.started.call_id

    @property
    def name(self) -> str:
        return f"{'node' if self.is_node else 'sub-agent'} {self.started.label}"


@dataclass(frozen=True, slots=True)
class State:
    id: str = ""
    workspace: str = ""
    name: str = ""  # The user's name for the session, if any.
    title: str = ""  # The start of the first message.
    created: str = ""
    updated: str = ""
    last_used: str = ""  # The same as `updated`, or later if the clock has been set back.
    seq: int = 0  # That of the latest record.
    settings: Settings = field(default_factory=Settings)
    kept_modes: KeptModes | None = None
    prepared: e.ModelPrepared | None = None
    fallback: ModelChoice | None = None  # The model that stands in for that of `settings`.
    outages: tuple[e.ModelFellBack, ...] = ()  # The models that any thread has left since the last message.
    history: History = field(default_factory=History)  # The records that the model's messages are made from.
    archived: tuple[e.Record, ...] = ()  # The last few records that compaction took from the history.
    turn: Turn | None = None
    turns: int = 0
    calls: tuple[OpenCall, ...] = ()  # Those that are open in this thread.
    grants: tuple[Grant, ...] = ()
    usage: Usage = field(default_factory=Usage)
    context_tokens: int = 0  # How full the window was at the latest reply or compaction.
    queued: tuple[tuple[int, e.MessageQueued], ...] = ()  # Each waiting message, after its seq.
    plan: tuple[Step, ...] = ()
    design: str = ""  # The Markdown that goes with the plan's steps.
    review: e.ReviewFinished | None = None  # The latest since the user's last message.
    findings: Findings = field(default_factory=Findings)
    cleared_at: int = 0  # The seq of the latest /clear.
    spans: int = 0  # How many spans have been archived since then.
    dropped: frozenset[str] = frozenset()  # The calls in `history` whose results the model no longer sees.
    unshown: tuple[Attachment, ...] = ()  # The attachments that the model has yet to be shown.
    folders: tuple[str, ...] = ()  # The latest folders that the agent has worked in.
    last_cell: str = ""  # The id of the latest call that ran Python.
    memory: tuple[Statement, ...] = ()
    memory_corrected: int = 0  # The seq of the latest change to the memory that the model did not see being made.
    notes: tuple[Note, ...] = ()
    subagents: tuple[Subagent, ...] = ()  # Those of the `delegate` call that is open, or a flow's open steps.
    snapshots: tuple[Snapshot, ...] = ()
    rewinding: e.Record | None = None  # A rewind whose files are not yet all restored.
    jobs: tuple[e.JobStarted, ...] = ()  # Those that are running.
    jobs_started: int = 0
    unreported_jobs: tuple[EndedJob, ...] = ()  # No model has been told that these have ended.
    side_calls: tuple[OpenCall, ...] = ()  # The `!commands` that are open beside the turn.
    unreported_commands: tuple[EndedCommand, ...] = ()  # Those that have ended, and that the model has yet to hear of.

    @property
    def settings_in_use(self) -> Settings:
        """Return the settings that requests are made with, which name the fallback while there is one."""
        return self.settings.with_model(self.fallback) if self.fallback else self.settings

    @property
    def pending(self) -> e.ApprovalRequested | e.QuestionAsked | None:
        """Return what the user is being asked, if anything."""
        return next((call.asked for call in self.all_calls if call.phase == "asking"), None)

    @property
    def all_calls(self) -> tuple[OpenCall, ...]:
        return (*self.calls, *(call for subagent in self.subagents for call in subagent.state.calls))

    @property
    def planning(self) -> bool:
        """Tell whether plan mode still forbids changes."""
        return self.settings.plan and not (self.turn and self.turn.plan_accepted)

    @property
    def has_plan_on_offer(self) -> bool:
        """Tell whether a plan has been put to the user, and its call is still open."""
        return any(call.offers_plan for call in self.all_calls)

    @property
    def flow(self) -> FlowState | None:
        return self.turn.flow if self.turn else None

    @property
    def shown_plan(self) -> Plan:
        """Return what a plan pane shows: a flow's nodes, or else the plan."""
        return Plan(self.flow.progress) if self.flow else Plan(self.plan, self.design)

    @property
    def context_share(self) -> float:
        return self.context_tokens / self.prepared.profile.window if self.prepared else 0

    @property
    def window_is_guess(self) -> bool:
        return bool(self.prepared and self.prepared.profile.window_is_guess)

    @property
    def waits(self) -> bool:
        """Tell whether the turn waits for the user, or for a flow's event or timer."""
        return bool(self.pending or (self.flow and self.flow.awaited and not self.subagents))

    @property
    def status(self) -> Status | None:
        return self.turn.status if self.turn else None

    def open_call(self, call_id: str) -> OpenCall | None:
        return next((call for call in self.all_calls if call.call.id == call_id), None)

    def of_side_calls(self, only: str = "") -> "State":
        """Return this state as the shell's thread has it: its open calls are the side calls, or `only` one of them."""
        calls = tuple(open_call for open_call in self.side_calls if only in ("", open_call.call.id))
        return replace(self, calls=calls, subagents=())

    def subagent(self, thread: str) -> Subagent | None:
        return next((subagent for subagent in self.subagents if subagent.thread == thread), None)

    def subagent_with(self, call_id: str) -> Subagent | None:
        return next((subagent for subagent in self.subagents if subagent.state.open_call(call_id)), None)
