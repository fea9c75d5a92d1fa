"""Events that mark the course of a turn, from the user's message to its end."""

from dataclasses import dataclass

from wakeline.core.events.base import Event
from wakeline.core.values import Attachment, Finding, FindingDecision, FlowRun, Image, Status, Step


@dataclass(frozen=True, slots=True)
class MessageSent(Event):
    """The user sent a message, which starts a turn."""

    text: str
    images: tuple[Image, ...] = ()
    files: tuple[Attachment, ...] = ()
    flow: FlowRun | None = None  # The flow that takes the turn, if an agent does not.


@dataclass(frozen=True, slots=True)
class MessageQueued(Event):
    """The user sent a message while the agent worked. The model sees nothing of it until it is delivered."""

    text: str
    images: tuple[Image, ...] = ()
    files: tuple[Attachment, ...] = ()


@dataclass(frozen=True, slots=True)
class MessageTakenBack(Event):
    """The user withdrew a queued message before it was delivered."""

    queued: int  # The seq of its `MessageQueued`.


@dataclass(frozen=True, slots=True)
class MessageDelivered(Event):
    """A queued message joined the turn, between two steps."""

    queued: int  # The seq of its `MessageQueued`.
    text: str
    images: tuple[Image, ...] = ()
    files: tuple[Attachment, ...] = ()


@dataclass(frozen=True, slots=True)
class PlanUpdated(Event):
    """The plan was replaced."""

    steps: tuple[Step, ...]  # The whole plan, and not only what changed.
    accepted: bool = False  # The plan was accepted, which in plan mode lets the work begin.
    design: str = ""  # The Markdown that goes with the steps.


@dataclass(frozen=True, slots=True)
class ReviewFinished(Event):
    """A review of the agent's work came to its findings."""

    findings: tuple[Finding, ...]  # All that are still open.
    round: int = 1  # This counts a turn's reviews from 1. It is 0 for a review that the user asked for.
    sent_back: bool = False  # The agent is to mend what was found.
    doubt: str = ""  # Why the work has not passed, even if there are no findings.
    first_number: int = 1  # The number of its first finding. A conversation's findings are numbered through.
    subject: str = ""  # For a review that the user asked for, what was reviewed and what was looked for.


@dataclass(frozen=True, slots=True)
class FindingDecided(Event):
    """The user sent one of a review's findings back to the agent, or dismissed it."""

    number: int
    finding: Finding
    decision: FindingDecision


@dataclass(frozen=True, slots=True)
class SubagentStarted(Event):
    """A sub-agent was given a task. This is the first record of its thread."""

    call_id: str  # The id of the `delegate` call that waits for it.
    label: str
    task: str


@dataclass(frozen=True, slots=True)
class TurnResumed(Event):
    """A turn that had stopped was taken up again."""


@dataclass(frozen=True, slots=True)
class TurnEnded(Event):
    """The turn stopped. Unless it was completed or cancelled, it can be resumed."""

    status: Status
    error: str | None = None
