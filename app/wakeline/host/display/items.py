"""What a conversation is made of, as a person reads it."""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from wakeline.core import events as e
from wakeline.core.checks import runs_implied, verdict_of
from wakeline.core.text import one_line, to_json
from wakeline.core.tool_names import is_mcp
from wakeline.core.tool_traits import ToolKind, ToolTraits
from wakeline.core.values import Image, Json, Outcome
from wakeline.policy.shell.checks import find_checks
from wakeline.tools.traits import traits_of

Stage = Literal["queued", "waiting", "running", "no_verdict"] | Outcome

OUTCOME_WORDS = {"not_run": "never ran", "may_have_run": "may have run", "no_verdict": "no verdict"}
LONGEST_SUMMARY = 300  # characters
# These take the place of a tool's name in the items for a sub-agent and for a flow's node.
SUBAGENT = "sub-agent"
NODE = "node"


@dataclass(eq=False, slots=True)
class Message:
    text: str
    seq: int = 0  # In every item, this is the record that says most about it, or 0 for none.
    images: tuple[Image, ...] = ()


@dataclass(eq=False, slots=True)
class Reply:
    text: str = ""
    reasoning: str = ""
    stage: Literal["streaming", "finished", "cut"] = "streaming"
    seq: int = 0


class Button(NamedTuple):
    label: str
    command: str  # the slash command that it runs


@dataclass(eq=False, slots=True)
class Call:
    tool: str
    summary: str
    arguments: Json = field(default_factory=dict)
    stage: Stage = "queued"
    output: str = ""
    diff: str = ""
    typed: bool = False  # It is the user's own `!command`.
    seq: int = 0
    by: str = ""  # the sub-agent that made it
    nested: bool = False  # within a cell or a `delegate`
    call_id: str = ""  # It is empty for an item that is no tool call, such as a sub-agent or a summary.
    in_foreground: bool = False  # It waits for a command that could be sent to the background.
    kept_at: str = ""  # the path of its whole output, if that was too long for its result

    @property
    def button(self) -> Button | None:
        if self.stage == "running" and self.in_foreground:
            return Button("Background", f"/background {self.call_id}")
        if self.kept_at:
            return Button("Whole output", f"/output {self.kept_at}")
        return None

    @property
    def title(self) -> str:
        return f"{self.by}: {self.summary}" if self.by else self.summary

    @property
    def traits(self) -> ToolTraits:
        return traits_of(self.tool)

    @property
    def is_question(self) -> bool:
        return asks_the_user(self.tool)

    @property
    def is_delegated(self) -> bool:
        """Tell whether it stands for other agents' work, and so only waits for calls of theirs."""
        return self.tool in (SUBAGENT, NODE) or self.traits.kind is ToolKind.DELEGATION

    @property
    def main_argument(self) -> str:
        """Return the name of the argument that is shown in place of them all, or "" if there is none."""
        return "task" if self.tool in (SUBAGENT, NODE) else self.traits.source_argument


@dataclass(eq=False, slots=True)
class Notice:
    text: str
    level: Literal["info", "warning", "error", "output"] = "info"
    seq: int = 0
    buttons: tuple[Button, ...] = ()


@dataclass(eq=False, slots=True)
class Receipt:
    text: str
    turn: int  # the seq of the message that began it
    changed: bool  # whether it has a diff
    seq: int = 0


Item = Message | Reply | Call | Notice | Receipt


def asks_the_user(tool: str) -> bool:
    """Tell whether the tool's calls are questions, whose results are the user's answers."""
    return traits_of(tool).kind is ToolKind.QUESTION


def ends_with_status(tool: str) -> bool:
    """Tell whether the tool's output ends with how the call ended. Any other tool's output begins with that."""
    traits = traits_of(tool)
    return traits.runs_code or traits.kind is ToolKind.JOB


def name_call(tool: str, arguments: Json) -> str:
    """Name a call as the model and the rules do: by its tool, with its first argument."""
    first_argument = next(iter(arguments.values()), "")
    text = first_argument if isinstance(first_argument, str) else to_json(first_argument)
    return one_line(f"{tool} {text}", LONGEST_SUMMARY)


def describe_call(tool: str, arguments: Json) -> str:
    """Describe, in a person's words, a call that the gate has not yet summarised."""
    traits = traits_of(tool)
    if not traits.verb:
        server, separator, its_tool = tool.removeprefix("mcp__").partition("__")
        return name_call(f"{server}: {its_tool}" if is_mcp(tool) and separator else tool, arguments)
    plain_values = (value for value in arguments.values() if isinstance(value, str | int))
    subject = arguments.get(traits.subject, next(plain_values, "")) if traits.subject else ""  # It may be misnamed.
    return name_call(traits.verb, {traits.subject: subject})


def stage_of(finished: e.CallFinished, arguments: Json | None = None) -> Outcome | Literal["no_verdict"]:
    """Return the stage of a finished call. A command that holds checks is "ok" only if they passed."""
    if finished.outcome != "ok" or finished.exit_code is None:
        return finished.outcome
    checks = finished.checks
    command = arguments.get("command") if arguments else None
    if not checks and isinstance(command, str):  # Older records have only the exit code of the line.
        checks = runs_implied(find_checks(command), finished.exit_code)
    match verdict_of(checks):
        case "failed":
            return "failed"
        case "unknown":
            return "no_verdict"
    return "ok"


def text_to_copy(item: Item) -> str:
    """Return the text that copying the item gives."""
    if isinstance(item, Call):
        return item.diff or item.output
    return item.text


def matches_search(item: Item, lower_case: str) -> bool:
    """Tell whether a search for this text, which must be in lower case, finds the item."""
    texts = [text_to_copy(item)]
    if isinstance(item, Call):
        texts.append(item.title)
    elif isinstance(item, Reply):
        texts.append(item.reasoning)
    return any(lower_case in text.lower() for text in texts)
