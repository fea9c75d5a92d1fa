"""What a tool is."""

import asyncio
import re
import threading
from collections.abc import Awaitable, Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import Annotated, Any, Generic, Protocol, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError
from pydantic.json_schema import SkipJsonSchema

from wakeline.config.skills import Skill
from wakeline.core.checks import Check
from wakeline.core.errors import ToolError
from wakeline.core.events import Event
from wakeline.core.intent import Intent
from wakeline.core.state import State
from wakeline.core.tool_traits import ToolTraits
from wakeline.core.values import CheckRun, Json, Outcome, Statement
from wakeline.tools.argument_names import IGNORED_ARGUMENTS, SHARED_ALIASES
from wakeline.tools.execution.context import ExecutionContext
from wakeline.tools.execution.interpreter import Interpreter
from wakeline.tools.execution.jobs import Jobs

T = TypeVar("T")
Unlisted = Annotated[T, SkipJsonSchema()]  # accepted, but not worth its tokens in every request
_MARKED_NAME = re.compile(r"<(\w+)>")


class Arguments(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, coerce_numbers_to_str=True, defer_build=True)


class Engine(Protocol):
    """What a tool can ask of the session that runs it."""

    @property
    def interpreter(self) -> Interpreter: ...

    async def recall(self, query: str, span: int | None, offset: int, room: int) -> str: ...

    async def remember(self, added: list[Statement], removed: list[Statement]) -> None: ...

    async def delegate(self, call_id: str, tasks: list[tuple[str, str]]) -> str | None:
        """Each task has a label. Gives the reports, or None while any sub-agent waits."""


@dataclass(frozen=True, slots=True)
class ToolContext(ExecutionContext):
    for_code: bool = False  # the result goes to a Python cell or a flow's node, and not to the model
    vision: bool = True
    seen_hash: Callable[[str], str | None] = lambda _: None  # of a file, when the model last saw it
    unread: Callable[[str, Sequence[str]], list[str]] = lambda _name, _lines: []  # which of a file's lines it never saw
    offered: Callable[[str], Collection[str] | None] = lambda _: None  # a tool's arguments as the model was sent them
    find_checks: Callable[[str], list[Check]] = lambda _: []  # in a command line
    searxng_url: str | None = None
    jobs: Jobs | None = None
    state: State = field(default_factory=State)
    skills: Mapping[str, Skill] = field(default_factory=dict)
    tools: Mapping[str, "Tool[Any]"] = field(default_factory=dict)
    session: Engine | None = None  # None where a call is only judged

    @property
    def engine(self) -> Engine:
        assert self.session
        return self.session

    def advice(self, tool: str, *wordings: str, given: Collection[str] = ()) -> str:
        """Give, after a space, the first wording that the model can follow. If it can follow none, give nothing.

        A wording marks each other tool, and each optional argument of `tool`, as <name>. `given` are the arguments
        that the model has just used, and so knows of.
        """
        known = {*(self.offered(tool) or ()), *given}
        for wording in wordings:
            names = _MARKED_NAME.findall(wording)
            if all(name in known or self.offered(name) is not None for name in names):
                return " " + _MARKED_NAME.sub(r"\1", wording)
        return ""


@dataclass(frozen=True, slots=True)
class ToolResult:
    output: str
    outcome: Outcome = "ok"
    diff: str = ""
    images: tuple[tuple[bytes, str, str], ...] = ()  # each the data, its media type and its name
    seen: tuple[str, str] | None = None
    changed: str | None = None
    exit_code: int | None = None
    checks: tuple[CheckRun, ...] = ()
    event: Event | None = None  # to be recorded ahead of the result


@dataclass(frozen=True, slots=True)
class Redirect:
    """The call is not over: these arguments must pass the gate in its place."""

    arguments: Json
    explanation: str  # The model is told this if there have been too many redirects.


@dataclass(frozen=True, slots=True)
class NestedCall:
    """The call is not over: it is run again once this other call has had its result."""

    tool: str
    arguments: Json


@dataclass(frozen=True, slots=True)
class Suspended:
    """The call is not over: it is run again once the user has answered, or resumed."""


RunResult = ToolResult | Redirect | NestedCall | Suspended


@dataclass(frozen=True, slots=True)
class Action:
    intent: Intent
    # When cancelled it may return what it has, with the outcome "interrupted", instead of raising.
    run: Callable[[], Awaitable[RunResult]]


@dataclass(frozen=True, slots=True)
class Question:
    text: str
    choices: tuple[str, ...]
    free_text: bool = True


A = TypeVar("A", bound=Arguments)


@dataclass(frozen=True, slots=True)
class Tool(Generic[A]):
    name: str
    description: str  # its first sentence stands alone for models with a small window
    arguments: type[A]
    prepare: Callable[[A, ToolContext], Action | Question | Awaitable[Action]]  # may read, and must change nothing
    side_by_side: bool = False
    in_stages: bool = False  # a started call may return without a result, and is then run again to go on
    in_code: str = ""  # its description as a Python function, where that differs
    traits: ToolTraits = field(default_factory=ToolTraits)

    @property
    def true_name(self) -> str:
        """The name that rules and hooks are tried on."""
        return self.name

    @property
    def accepted_arguments(self) -> list[str]:
        """The names of all the arguments that a call may give, whether or not they are offered."""
        return [*self.arguments.model_fields, *IGNORED_ARGUMENTS.get(self.name, ())]

    def parameters(self, *, brief: bool = False) -> Json:
        schema = _json_schema(self.arguments)
        required = list(schema.get("required", []))
        properties = {
            name: _lean(entry, brief)
            for name, entry in schema["properties"].items()
            if not brief or name in required or entry.get("essential")
        }
        return {"type": "object", "properties": properties, "required": required}

    def schema(self, *, brief: bool = False) -> Json:
        description = self.description.partition(". ")[0] if brief else self.description
        function = {"name": self.name, "description": description, "parameters": self.parameters(brief=brief)}
        return {"type": "function", "function": function}

    def normalise(self, given: Mapping[str, Any]) -> Json:
        """Return the arguments under our names, and without nulls, which models send to mean "the default"."""
        known = self.arguments.model_fields
        aliases = {**SHARED_ALIASES, **self.traits.argument_aliases}
        renamed = {alias: name for name in known if name not in given for alias in aliases.get(name, ())}
        return {
            name if name in known else renamed.get(name, name): value
            for name, value in given.items()
            if value is not None
        }

    def parse(self, given: Mapping[str, Any], offered: Collection[str] | None = None) -> A:
        ignored = IGNORED_ARGUMENTS.get(self.name, ())
        arguments = {name: value for name, value in self.normalise(given).items() if name not in ignored}
        try:
            return self.arguments.model_validate(arguments)
        except ValidationError as error:
            problems = "; ".join(_problem(dict(each)) for each in error.errors()[:5])
            parameters = self.parameters()
            names = offered or parameters["properties"]
            takes = (name if name in parameters["required"] else f"{name} (optional)" for name in names)
            raise ToolError(f"Wrong arguments: {problems}. {self.name} takes: {', '.join(takes)}.") from None


ESSENTIAL: Json = {"essential": True}  # marks an optional argument that even a small model is told of


@cache
def _json_schema(arguments: type[Arguments]) -> Json:
    return arguments.model_json_schema()


def _lean(entry: Json, brief: bool) -> Json:
    if options := entry.get("anyOf"):
        entry = entry | next(option for option in options if option.get("type") != "null")
    kept = ("type", "enum", "items") if brief else ("type", "enum", "items", "description")
    return {key: entry[key] for key in kept if key in entry}


def _problem(error: Json) -> str:
    name = ".".join(map(str, error["loc"]))
    sentences = {"missing": f"{name} is missing", "extra_forbidden": f"there is no argument called {name}"}
    return sentences.get(error["type"], f"{name}: {error['msg']}")


async def in_thread(work: Callable[[threading.Event], T]) -> T:
    """`work` is given an event that is set when nobody waits for it any more."""
    abandoned = threading.Event()
    try:
        return await asyncio.to_thread(work, abandoned)
    finally:
        abandoned.set()
