"""What a front end can say to the host about a pending call, and what the host can ask outside a turn."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import Literal
from urllib.parse import quote

from wakeline.core.errors import UsageError
from wakeline.core.events import QuestionAsked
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
    """To a question from the model or a flow."""

    call_id: str
    text: str


Answer = Approve | Deny | EditArguments | Reply


def chosen(question: QuestionAsked, text: str) -> str:
    """The choice that the text spells or numbers; else the text, if that will do."""
    numbered = {str(number): choice for number, choice in enumerate(question.choices, 1)}
    spelt = {each if question.free_text else each.casefold(): each for each in question.choices}
    key = text.strip() if question.free_text else text.strip().casefold()
    found = text if text in question.choices else (numbered | spelt).get(key)
    if found is None and not question.free_text:
        raise UsageError(f"Answer with one of the choices, or its number: {', '.join(question.choices)}")
    return text if found is None else found


@dataclass(frozen=True, slots=True)
class Offer:
    """A question for yes or no."""

    title: str
    detail: str
    yes: str
    no: str


Confirm = Callable[[Offer], Awaitable[bool]]


@dataclass(frozen=True, slots=True)
class Listening:
    """Where a gateway is to listen."""

    host: str = "127.0.0.1"
    port: int | None = None  # None leaves it to config
    tls_cert: str = ""
    tls_key: str = ""


@dataclass(frozen=True, slots=True)
class WebLink:
    url: str
    token: str = field(repr=False)
    session: str = ""
    reachable: bool = False  # from other machines
    token_is_ours: bool = True  # the user did not set it, and so has to be told it
    warnings: tuple[str, ...] = ()

    @property
    def whole(self) -> str:
        """It pairs a browser. What follows the # is never sent, so no log or proxy sees the token."""
        return f"{self.url}/#token={quote(self.token, safe='')}" + f"&session={self.session}" * bool(self.session)
