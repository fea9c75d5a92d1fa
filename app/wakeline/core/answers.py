"""What a front end can say to the host about a pending call."""

import re
from dataclasses import dataclass
from string import ascii_lowercase
from typing import Literal

from wakeline.core.errors import UsageError
from wakeline.core.events import ApprovalRequested, QuestionAsked
from wakeline.core.values import Json, Settings

_LONE_LETTER = re.compile(r"^\W*[a-z]\b|\b[A-Z]\b")  # as in "b)" or "Plan B"


@dataclass(frozen=True, slots=True)
class Approve:
    call_id: str
    # "all" stops asking until /clear or exit; the other two keep the request's `always` grants.
    extent: Literal["once", "all", "session", "workspace"] = "once"


@dataclass(frozen=True, slots=True)
class AcceptPlan:
    """The acceptance of a plan, with more to say than `Approve` has, which accepts one too."""

    call_id: str
    allow_edits: bool = False  # The session goes into edits mode, unless it is in a looser one.
    leave_plan_mode: bool = False
    edited: str | None = None  # The plan's Markdown, if the user has changed it.


@dataclass(frozen=True, slots=True)
class Deny:
    call_id: str
    reason: str = ""


@dataclass(frozen=True, slots=True)
class EditArguments:
    call_id: str
    arguments: Json


@dataclass(frozen=True, slots=True)
class Reply:
    """The answer to a question from the model or a flow. Its text is never taken for a choice's position."""

    call_id: str
    text: str


Asked = ApprovalRequested | QuestionAsked
Answer = Approve | AcceptPlan | Deny | EditArguments | Reply


def asks_before_edits(settings: Settings) -> bool:
    """Tell whether `AcceptPlan.allow_edits` would change anything, and so is worth offering."""
    return settings.approvals in ("strict", "ask")


def match_choice(question: QuestionAsked, text: str) -> str:
    """Return the choice that the text spells, or else the text itself, if the question takes any answer."""
    if text in question.choices:
        return text
    if text.strip() in question.choices:
        return text.strip()
    if question.free_text:
        return text
    for choice in question.choices:
        if choice.casefold() == text.strip().casefold():
            return choice
    raise UsageError(f"Answer with one of the choices: {', '.join(question.choices)}")


def label_choices(question: QuestionAsked) -> dict[str, str]:
    """Return the choices by the labels that a terminal shows beside them, and that can be typed in their place.

    A label must not be mistaken for an answer. They are numbers, or letters if a choice has a digit in it. If letters
    could be mistaken too, there are none.
    """
    choices = question.choices
    if not any(re.search(r"\d", choice) for choice in choices):
        return {str(number): choice for number, choice in enumerate(choices, 1)}
    if len(choices) <= len(ascii_lowercase) and not any(map(_LONE_LETTER.search, choices)):
        return dict(zip(ascii_lowercase, choices, strict=False))
    return {}


def choice_lines(question: QuestionAsked) -> list[str]:
    lines = [f"  {label}. {choice}" for label, choice in label_choices(question).items()]
    return lines or [f"  - {choice}" for choice in question.choices]


def reply_to(question: QuestionAsked, text: str) -> Reply:
    """Make the reply for text that was typed where the labels were shown."""
    return Reply(question.call_id, label_choices(question).get(text.strip(), text))
