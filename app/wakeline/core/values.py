"""The values that events carry."""

from dataclasses import dataclass, field
from typing import Any, Literal

Json = dict[str, Any]
Approvals = Literal["strict", "ask", "edits", "auto"]
Effort = Literal["off", "low", "medium", "high"]
PromptCache = Literal["auto", "on", "off"]
# "session" changes only what wakeline keeps; "plan" asks for leave to start changing things.
Effect = Literal["read", "edit", "command", "web", "session", "plan", "mcp"]
HookPoint = Literal["beforeTool", "afterTool", "turnEnd"]
Brevity = Literal["light", "standard", "heavy"]
Outcome = Literal["ok", "failed", "denied", "blocked", "interrupted", "not_run", "may_have_run"]
Status = Literal["running", "waiting", "completed", "failed", "limit", "interrupted", "paused", "cancelled"]

BUILT_IN_AGENTS = ("react", "codeact", "memact")  # any other names a flow
PIPED = "standard input"  # the name of an attachment that is no file
SMALL_WINDOW = 8192  # tokens; a model with no more than this is taken for a small one


@dataclass(frozen=True, slots=True)
class Settings:
    """What a session remembers, so that resuming needs no flags. Never a key."""

    provider: str = ""
    model: str = ""
    base_url: str | None = None
    agent: str = "react"
    approvals: Approvals = "ask"
    effort: Effort | None = None
    prompt_cache: PromptCache = "auto"
    max_iterations: int = 200
    max_tokens: int = -1
    disabled_tools: tuple[str, ...] = ()
    only_tools: tuple[str, ...] = ()  # if there are any, no other is offered, not even one that comes later
    plan: bool = False
    review: bool = False
    review_max_rounds: int = 3
    max_messages: int = -1
    system_prompt: str = ""  # in place of ours
    files_keep: bool = False
    sandbox: bool = False
    executor: str = ""  # the MCP server on which the file and command tools run
    model_named: bool = False  # by a flag or /model, and so it takes the place of any that a flow names
    blocked: tuple[str, ...] = ()  # the paths of /blacklist, relative to the workspace where they are inside it
    mounts: tuple[tuple[str, str], ...] = ()  # the name and the folder of each mount from /whitelist
    flow_providers: tuple[str, ...] = ()  # those that the user has let flows use here, besides the session's

    @property
    def model_name(self) -> str:
        return f"{self.provider}/{self.model}" if self.provider else self.model


@dataclass(frozen=True, slots=True)
class KeptModes:
    """The modes that a session keeps for later runs, whatever a flag has loosened in this one."""

    approvals: Approvals = "ask"
    sandbox: bool = False
    chosen: tuple[str, ...] = ()  # which of the two the user set in the session, so that they hold against config
    flagged: tuple[str, ...] = ()  # which of the two a flag or a variable has set for this run
    provisional: bool = False  # the session began while config could not be read, and has yet to take that up


@dataclass(frozen=True, slots=True)
class Profile:
    """What a model can do, as far as anyone has said."""

    window: int
    native_tools: bool = True
    vision: bool = True
    reasoning: bool | None = None  # None: unknown
    is_ollama: bool = False  # The server is Ollama under another provider's name, so its native route is used.


@dataclass(frozen=True, slots=True)
class Usage:
    input_tokens: int = 0  # cached tokens included
    output_tokens: int = 0
    cached_tokens: int = 0
    cost_usd: float = 0.0
    estimated: bool = False  # the server sent no counts
    unpriced: bool = False  # no price is known, so `cost_usd` is too low

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(
            self.input_tokens + other.input_tokens,
            self.output_tokens + other.output_tokens,
            self.cached_tokens + other.cached_tokens,
            round(self.cost_usd + other.cost_usd, 10),
            self.estimated or other.estimated,
            self.unpriced or other.unpriced,
        )


@dataclass(frozen=True, slots=True)
class ToolCall:
    id: str  # ours, unique in the session
    name: str
    arguments: Json
    provider_id: str | None = None
    fault: str | None = None  # why the arguments could not be read
    signed: Json = field(default_factory=dict)  # goes back to the same model untouched
    sealed: str | None = None  # the blob with the true arguments, when these are masked
    written: bool = False  # read from the reply's own text, such as a fenced block, and so not sent back as a call


@dataclass(frozen=True, slots=True)
class Image:
    blob: str
    media_type: str
    name: str


@dataclass(frozen=True, slots=True)
class Attachment:
    """A file's text or a folder's listing, as it was when the user sent it."""

    name: str
    blob: str
    first_line: int = 1  # 0 for a folder
    seen: tuple[str, str] | None = None  # the file's path and SHA-256


@dataclass(frozen=True, slots=True)
class Artifact:
    """A file that a gateway's client has sent, or may fetch."""

    blob: str
    name: str
    media_type: str
    size: int = 0
    source_path: str = ""  # in the workspace


@dataclass(frozen=True, slots=True)
class Statement:
    """One entry of MemAct's memory."""

    block: str
    text: str


@dataclass(frozen=True, slots=True)
class Note:
    """What /memorize, or a flow's memory node, keeps."""

    text: str
    time: str
    tags: tuple[str, ...] = ()  # each key=value
    scope: Literal["session", "workspace", "global"] = "session"
    id: str = ""  # a later note with the same one takes its place
    run: str = ""  # the flow run that made it
    messages: tuple[Json, ...] = ()  # those that it archives


@dataclass(frozen=True, slots=True)
class Step:
    """One item of the plan."""

    content: str
    status: Literal["pending", "in_progress", "done"] = "pending"


@dataclass(frozen=True, slots=True)
class Finding:
    """Something that a review wants mended."""

    text: str
    place: str = ""  # path:line


@dataclass(frozen=True, slots=True)
class CheckRun:
    """A test runner, linter or build within a command line, with its own exit code and not that of the line."""

    command: str
    exit_code: int | None = None  # None: it is not known


@dataclass(frozen=True, slots=True)
class FileChange:
    """A file's SHA-256 before and after an edit, which settles after a crash whether the edit happened."""

    path: str
    before: str | None
    after: str


@dataclass(frozen=True, slots=True)
class Delta:
    """A path's version, as `versions` describes them, before and after a change."""

    path: str  # relative to the workspace, or absolute if it is in a mount
    before: str
    after: str
    name: str = ""  # what it is shown as, where that is not its path
    doubtful: bool = False  # it may not be the agent's to take back
    lines: tuple[int, ...] = ()  # added and removed since the turn began, for a text file
    doubt: str = ""  # why it is doubtful
    moved_to: str = ""  # where it went, for something that is not recorded and so can only be moved back
    inode: int = 0  # of what was moved, by which it is known again
    destroyed: Literal["", "deleted", "overwritten"] = ""  # what became of contents that are not recorded

    def __post_init__(self) -> None:
        if len(self.lines) not in (0, 2):
            raise ValueError(self.lines)

    @property
    def shown(self) -> str:
        return self.name or self.path


@dataclass(frozen=True, slots=True)
class Grant:
    """An "always allow"."""

    kind: Literal["command", "tool", "host", "code"]  # the pattern of the last is a hash
    pattern: str
    scope: Literal["run", "session", "workspace"] = "session"

    @property
    def subject(self) -> str:
        return "this exact code" if self.kind == "code" else self.pattern

    def __str__(self) -> str:
        return f"{self.kind} `{self.pattern}` ({self.scope})"


@dataclass(frozen=True, slots=True)
class Body:
    """A request's bytes, as their difference from those of an earlier request."""

    base: int | None  # the `seq` of that request; None when the middle is all of it
    head: int  # bytes kept from its start
    tail: int  # bytes kept from its end
    crc32: int
    middle: str = ""
    blob: str | None = None  # holds the middle when it is long


@dataclass(frozen=True, slots=True)
class FlowRun:
    """All that a run of a flow depends on, besides what its nodes get from outside."""

    id: str
    flow: str  # the id in its file
    name: str
    source: str  # the file or the bundle
    session: str  # the scope of its events
    program: str  # the blob with its flows and its true input
    input: Json
    seed: int  # of every random value
    outline: tuple[tuple[str, str], ...] = ()  # the id and label of each node that can run, in order
    is_agent: bool = False


@dataclass(frozen=True, slots=True)
class Place:
    """A step at which a node needs something from outside the flow."""

    step: int  # counted from 1 in its thread
    kind: str  # what it needs
    run: str
    flow: str
    node: str
    label: str


@dataclass(frozen=True, slots=True)
class Visit:
    flow: str
    node: str
    label: str
    times: int
    gave: Any = None  # the last time, cut short
