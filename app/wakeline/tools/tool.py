"""What a tool is."""

import re
from collections.abc import Awaitable, Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Annotated, Any, Generic, Protocol, TypeVar

from pydantic import BaseModel, ConfigDict, TypeAdapter, ValidationError
from pydantic.json_schema import SkipJsonSchema

from wakeline.config.network.search import SearchEndpoint
from wakeline.config.skills import Skill
from wakeline.core.checks import Check
from wakeline.core.errors import ToolError
from wakeline.core.events import Event
from wakeline.core.intent import Intent
from wakeline.core.state import State
from wakeline.core.tool_traits import ToolTraits
from wakeline.core.values import CheckRun, FileChange, Json, Outcome, Statement
from wakeline.tools.argument_names import SHARED_ALIASES
from wakeline.tools.argument_types import mend_arguments
from wakeline.tools.execution.context import ExecutionContext
from wakeline.tools.execution.interpreter import Interpreter
from wakeline.tools.execution.jobs import Jobs
from wakeline.tools.traits import traits_of

T = TypeVar("T")
Unlisted = Annotated[T, SkipJsonSchema()]  # Such an argument is accepted, but not worth its tokens in every request.
ESSENTIAL: Json = {"essential": True}  # This marks an optional argument that even a small model is told of.
_MARKED_NAME = re.compile(r"<(\w+)>")
_MOST_PROBLEMS_TOLD = 5


class Arguments(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, coerce_numbers_to_str=True, defer_build=True)


@dataclass(frozen=True, slots=True)
class SubagentTask:
    label: str
    text: str


class Engine(Protocol):
    """What a tool can ask of the session that runs it."""

    @property
    def interpreter(self) -> Interpreter: ...

    async def recall(self, query: str, span: int | None, offset: int, room: int) -> str: ...

    async def remember(self, added: list[Statement], removed: list[Statement]) -> None: ...

    async def delegate(self, call_id: str, tasks: list[SubagentTask]) -> str | None:
        """Give each task to a sub-agent. Return their reports, or None while any of them waits."""


@dataclass(frozen=True, slots=True)
class ToolContext(ExecutionContext):
    """What a tool is given to work with, for one call."""

    for_code: bool = False  # The result goes to a Python cell or a flow's node, and not to the model.
    vision: bool = True  # The model can see images.
    # This returns the hash that a file had when the model last saw it.
    seen_hash: Callable[[str], str | None] = lambda _file: None
    # This tells whether a file got the contents with this hash from one of the session's own commands or hooks.
    is_own_change: Callable[[str, str], bool] = lambda _file, _hash: False
    # This returns those of a file's lines that the model has never seen.
    unread: Callable[[str, Sequence[str]], list[str]] = lambda _file, _lines: []
    # This returns the arguments of a tool that the model was told of, or None if it cannot call that tool.
    offered: Callable[[str], Collection[str] | None] = lambda _tool: None
    # This finds the tests, linters and builds in a command line.
    find_checks: Callable[[str], list[Check]] = lambda _command: []
    # This tells whether a rule forbids reading a file. A tool that shows the text of files that it finds must ask it.
    is_forbidden: Callable[[str], bool] = lambda _path: False
    # This tells whether reading a path outside the workspace is granted, or could be. It is None where it never is.
    may_read_outside: Callable[[Path], bool] | None = None
    # This says where searches go, or raises UsageError.
    search_endpoint: Callable[[], SearchEndpoint] = lambda: SearchEndpoint("duckduckgo")
    jobs: Jobs | None = None
    state: State = field(default_factory=State)
    skills: Mapping[str, Skill] = field(default_factory=dict)
    tools: Mapping[str, "Tool[Any]"] = field(default_factory=dict)
    session: Engine | None = None  # This is None where a call is only judged, and on an executor.

    @property
    def engine(self) -> Engine:
        assert self.session
        return self.session

    def how_to_read_kept_output(self) -> str:
        return self.advice("", "Use <read_file> or <search_files>.", "Use <read_file>.", "Use <search_files>.")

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
class ResultImage:
    """An image that a tool returns, before it is stored."""

    data: bytes
    media_type: str
    name: str


@dataclass(frozen=True, slots=True)
class ToolResult:
    output: str
    outcome: Outcome = "ok"
    diff: str = ""
    images: tuple[ResultImage, ...] = ()
    seen: tuple[str, str] | None = None  # The name and hash of a file whose contents the model now knows.
    changes: tuple[FileChange, ...] = ()  # What an edit did to each file. The model knows their new contents.
    exit_code: int | None = None
    checks: tuple[CheckRun, ...] = ()
    ended_job: int | None = None  # The number of a job whose end this tells the model of.
    event: Event | None = None  # This is recorded ahead of the result.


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
    """A prepared call: what it means to do, for policy to judge and the user to see, and how to do it."""

    intent: Intent
    # When cancelled it may return what it has, with the outcome "interrupted", instead of raising.
    run: Callable[[], Awaitable[RunResult]]


@dataclass(frozen=True, slots=True)
class Question:
    """A prepared call whose result is the user's answer."""

    text: str
    choices: tuple[str, ...]
    free_text: bool = True


A = TypeVar("A", bound=Arguments)
# What a call does to one of its files, as the arguments of each other tool that could do it. The likeliest is first.
CallPart = Mapping[str, Json]


@dataclass(frozen=True, slots=True)
class Tool(Generic[A]):
    name: str
    description: str  # A model with a small window gets only the first sentence.
    arguments: type[A]
    # It may read, but must change nothing. Unless it is a coroutine function, it is called on a thread.
    prepare: Callable[[A, ToolContext], Action | Question | Awaitable[Action]]
    side_by_side: bool = False  # Several calls may run at once.
    in_stages: bool = False  # A started call may return without a result, and is then run again to go on.
    in_code: str = ""  # This is its description as a Python function, where that differs.
    # For a tool that `stands_for` others, this takes its arguments apart, so that rules and hooks see each file.
    parts: Callable[[Json], list[CallPart]] = lambda _arguments: []
    # For a call that can do what a command can, this gives the arguments of execute_command that it counts as.
    as_command: Callable[[A, ToolContext], Json | None] = lambda _arguments, _context: None

    @property
    def traits(self) -> ToolTraits:
        return traits_of(self.name)

    @property
    def true_name(self) -> str:
        """Return the name that rules and hooks are tried on."""
        return self.name

    @property
    def accepted_arguments(self) -> list[str]:
        """Return the names of all the arguments that a call may give, whether or not they are offered."""
        return [*self.arguments.model_fields, *self.traits.ignored_arguments]

    def parameters(self, *, brief: bool = False) -> Json:
        """Return the JSON schema of the arguments. A `brief` one has only those that are required or essential."""
        schema = _json_schema(self.arguments)
        required = list(schema.get("required", []))
        properties = {
            name: _trim_schema(entry, brief=brief)
            for name, entry in schema["properties"].items()
            if not brief or name in required or entry.get("essential")
        }
        return {"type": "object", "properties": properties, "required": required}

    def schema(self, *, brief: bool = False) -> Json:
        description = self.description.partition(". ")[0] if brief else self.description
        function = {"name": self.name, "description": description, "parameters": self.parameters(brief=brief)}
        return {"type": "function", "function": function}

    def normalise(self, given: Mapping[str, Any]) -> Json:
        """Return the arguments under our names and of our types, without nulls, which mean "the default"."""
        declared = self.arguments.model_fields
        aliases = {**SHARED_ALIASES, **self.traits.argument_aliases}
        missing = [name for name in declared if name not in given]
        our_names = {alias: name for name in missing for alias in aliases.get(name, ()) if alias not in declared}
        renamed = {our_names.get(name, name): value for name, value in given.items() if value is not None}
        return mend_arguments(renamed, _schema_with_unlisted(self.arguments))

    def parse(self, given: Mapping[str, Any], offered: Collection[str] | None = None) -> A:
        """Validate a call's arguments, or raise a ToolError that lists those which the model was `offered`."""
        ignored = self.traits.ignored_arguments
        arguments = {name: value for name, value in self.normalise(given).items() if name not in ignored}
        try:
            return self.arguments.model_validate(arguments)
        except ValidationError as error:
            problems = "; ".join(_describe_problem(dict(details)) for details in error.errors()[:_MOST_PROBLEMS_TOLD])
            parameters = self.parameters()
            names = offered or parameters["properties"]
            takes = (name if name in parameters["required"] else f"{name} (optional)" for name in names)
            raise ToolError(f"Wrong arguments: {problems}. {self.name} takes: {', '.join(takes)}.") from None


@cache
def _json_schema(arguments: type[Arguments]) -> Json:
    return arguments.model_json_schema()


@cache
def _schema_with_unlisted(arguments: type[Arguments]) -> Json:
    fields = arguments.model_fields
    types: dict[str, Any] = {name: declared.annotation for name, declared in fields.items()}
    properties = {name: TypeAdapter(kind).json_schema() for name, kind in types.items()}
    return {
        "properties": properties,
        "required": [name for name, declared in fields.items() if declared.is_required()],
        "$defs": {name: part for schema in properties.values() for name, part in schema.get("$defs", {}).items()},
    }


def _trim_schema(entry: Json, *, brief: bool) -> Json:
    """Keep only what a model needs of one argument's schema. That it may be null is left out."""
    if options := entry.get("anyOf"):
        entry = entry | next(option for option in options if option.get("type") != "null")
    kept = ("type", "enum", "items") if brief else ("type", "enum", "items", "description")
    return {key: entry[key] for key in kept if key in entry}


def _describe_problem(error: Json) -> str:
    name = ".".join(map(str, error["loc"]))
    if error["type"] == "missing":
        return f"{name} is missing"
    if error["type"] == "extra_forbidden":
        return f"there is no argument called {name}"
    return f"{name}: {error['msg']}"
