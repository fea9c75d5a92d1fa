"""What a front end can say to the host about a pending call, and what the host can ask outside a turn."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Literal

from wakeline.core.values import Json


@dataclass(frozen=True, slots=True)
class Approve:
    call_id: str
    # "all" stops asking until /clear or exit; the other two keep the request's `always` grants.
    extent: Literal["once", "all", "session", "workspace"] = "once"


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
    """To a question from the model."""

    call_id: str
    text: str


Answer = Approve | Deny | EditArguments | Reply


@dataclass(frozen=True, slots=True)
class Offer:
    """A question for yes or no."""

    title: str
    detail: str
    yes: str
    no: str


Confirm = Callable[[Offer], Awaitable[bool]]
