"""What a conversation is made of, as a person reads it."""

from dataclasses import dataclass, field
from typing import Literal

from wakeline.core import events as e
from wakeline.core.checks import runs_implied, verdict_of
from wakeline.core.text import one_line, to_json
from wakeline.core.values import Image, Json, Outcome
from wakeline.policy.shell.checks import find_checks

Stage = Literal["queued", "waiting", "running", "no_verdict"] | Outcome

OUTCOME_WORDS = {"not_run": "never ran", "may_have_run": "may have run", "no_verdict": "no verdict"}


@dataclass(eq=False, slots=True)
class Message:
    text: str
    seq: int = 0  # here and below: the event that says most about it, or 0 for none
    images: tuple[Image, ...] = ()


@dataclass(eq=False, slots=True)
class Reply:
    text: str = ""
    reasoning: str = ""
    stage: Literal["streaming", "finished", "cut"] = "streaming"
    seq: int = 0


@dataclass(eq=False, slots=True)
class Call:
    tool: str
    summary: str
    arguments: Json = field(default_factory=dict)
    stage: Stage = "queued"
    output: str = ""
    diff: str = ""
    typed: bool = False
    seq: int = 0
    by: str = ""  # the sub-agent that made it
    nested: bool = False  # within a cell or a `delegate`
    call_id: str = ""  # It is empty for an item that is no tool call, such as a sub-agent or a summary.

    @property
    def title(self) -> str:
        return f"{self.by}: {self.summary}" if self.by else self.summary


@dataclass(eq=False, slots=True)
class Notice:
    text: str
    level: Literal["info", "warning", "error", "output"] = "info"
    seq: int = 0


@dataclass(eq=False, slots=True)
class Receipt:
    text: str
    turn: int  # the seq of the message that began it
    changed: bool  # whether it has a diff
    seq: int = 0


Item = Message | Reply | Call | Notice | Receipt


def describe_call(tool: str, arguments: Json) -> str:
    """For a call that the gate has not yet put into words."""
    main = next(iter(arguments.values()), "")
    return one_line(f"{tool} {main if isinstance(main, str) else to_json(main)}", 300)


def stage_of(finished: e.CallFinished, arguments: Json | None = None) -> Outcome | Literal["no_verdict"]:
    """Give the mark of a finished call. A line that holds checks earns its tick only if they passed."""
    if finished.outcome != "ok" or finished.exit_code is None:
        return finished.outcome
    checks, command = finished.checks, (arguments or {}).get("command")
    if not checks and isinstance(command, str):  # Older records have only the exit code of the line.
        checks = runs_implied(find_checks(command), finished.exit_code)
    match verdict_of(checks):
        case "failed":
            return "failed"
        case "unknown":
            return "no_verdict"
    return "ok"


def source_of(item: Item) -> str:
    """What copying it gives."""
    return item.diff or item.output if isinstance(item, Call) else item.text


def holds(item: Item, lower_case: str) -> bool:
    more = item.title if isinstance(item, Call) else item.reasoning if isinstance(item, Reply) else ""
    return lower_case in source_of(item).lower() or lower_case in more.lower()
