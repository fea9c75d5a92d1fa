"""The values that events carry. Ledgers hold the names of their fields, so none can be renamed."""

from dataclasses import dataclass, field, replace
from typing import Any, Literal

Json = dict[str, Any]
Approvals = Literal["strict", "ask", "edits", "auto"]
Effort = Literal["off", "low", "medium", "high", "xhigh", "max"]
PromptCache = Literal["auto", "on", "off"]
# What a call does. "session" changes only what wakeline keeps, and "plan" asks for permission to start changing things.
Effect = Literal["read", "edit", "command", "web", "session", "plan", "mcp"]
HookPoint = Literal["beforeTool", "afterTool", "turnEnd"]
Severity = Literal["high", "medium", "low"]
FindingDecision = Literal["sent_back", "dismissed"]
Brevity = Literal["light", "standard", "heavy"]
Outcome = Literal["ok", "failed", "denied", "blocked", "interrupted", "not_run", "may_have_run"]
Status = Literal["running", "waiting", "completed", "failed", "limit", "interrupted", "paused", "cancelled"]

BUILT_IN_AGENTS = ("react", "codeact", "memact")  # Any other agent's name is that of a flow.
PIPED = "standard input"  # This is the name of an attachment that was piped in, and so is no file.
SMALL_WINDOW = 8192  # A model whose window has no more tokens than this is taken for a small one.


@dataclass(frozen=True, slots=True)
class ModelChoice:
    """This names one model at one address. It never includes a key."""

    provider: str
    model: str
    base_url: str | None = None

    @property
    def name(self) -> str:
        return f"{self.provider}/{self.model}"


@dataclass(frozen=True, slots=True)
class Settings:
    """A session remembers these, so that resuming it needs no flags. They never include a key."""

    provider: str = ""
    model: str = ""
    base_url: str | None = None
    agent: str = "react"
    approvals: Approvals = "ask"
    effort: Effort | None = None
    prompt_cache: PromptCache = "auto"
    max_iterations: int = 200
    max_tokens: int = -1  # The size of the model's window. With -1, wakeline finds it out.
    disabled_tools: tuple[str, ...] = ()
    only_tools: tuple[str, ...] = ()  # If there are any, no other tool is offered, not even one that appears later.
    plan: bool = False  # Plan mode is on.
    review: bool = False  # Review mode is on.
    review_max_rounds: int = 3
    max_messages: int = -1  # The most messages that the model is sent. With -1 there is no limit.
    system_prompt: str = ""  # The user's own, which replaces wakeline's.
    files_keep: bool = False  # Attached files stay attached for later messages.
    sandbox: bool = False
    executor: str = ""  # The MCP server on which the file and command tools run.
    model_named: bool = False  # A flag or /model chose the model, so it replaces any that a flow names.
    blocked: tuple[str, ...] = ()  # The paths of /blacklist. Those inside the workspace are relative to it.
    mounts: tuple[tuple[str, str], ...] = ()  # The name and the folder of each mount from /whitelist.
    flow_providers: tuple[str, ...] = ()  # The providers, besides the session's, that the user has let flows use.

    @property
    def model_name(self) -> str:
        return f"{self.provider}/{self.model}" if self.provider else self.model

    def with_model(self, choice: ModelChoice) -> "Settings":
        """Return these settings for another model, which has its own address and its own window."""
        return replace(self, provider=choice.provider, model=choice.model, base_url=choice.base_url, max_tokens=-1)


@dataclass(frozen=True, slots=True)
class KeptModes:
    """A session keeps these modes for later runs, whatever a flag has loosened in this one."""

    approvals: Approvals = "ask"
    sandbox: bool = False
    chosen: tuple[str, ...] = ()  # Which of the two the user set in the session. Those hold against config.
    flagged: tuple[str, ...] = ()  # Which of the two a flag or a variable has set for this run.
    provisional: bool = False  # The session began while config could not be read, and has yet to take its modes.


@dataclass(frozen=True, slots=True)
class Profile:
    """A profile says what a model can do, as far as that is known."""

    window: int  # In tokens.
    native_tools: bool = True
    vision: bool = True
    reasoning: bool | None = None  # This is None if it is not known.
    is_ollama: bool = False  # The server is Ollama under another provider's name, so its native route is used.
    window_is_guess: bool = False
    # The provider's own list of models gives these two, for a model that litellm's table lacks.
    most_output_tokens: int | None = None
    price: tuple[tuple[str, float], ...] = ()  # Each kind of token, with the dollars for a million.
    short_prompt: bool | None = None  # Config or the model's size has decided this. With None, the window decides.

    @property
    def is_small(self) -> bool:
        """Tell whether the model gets the prompt and the tools for small models."""
        if self.short_prompt is None:
            return self.window <= SMALL_WINDOW
        return self.short_prompt


@dataclass(frozen=True, slots=True)
class Usage:
    """This counts the tokens and the cost of one or more requests."""

    input_tokens: int = 0  # This includes the cached tokens.
    output_tokens: int = 0
    cached_tokens: int = 0
    cost_usd: float = 0.0
    estimated: bool = False  # The server sent no counts.
    unpriced: bool = False  # Some of the cost is not known, so `cost_usd` is too low.

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(
            input_tokens=self.input_tokens + other.input_tokens,
            output_tokens=self.output_tokens + other.output_tokens,
            cached_tokens=self.cached_tokens + other.cached_tokens,
            cost_usd=round(self.cost_usd + other.cost_usd, 10),
            estimated=self.estimated or other.estimated,
            unpriced=self.unpriced or other.unpriced,
        )


@dataclass(frozen=True, slots=True)
class ToolCall:
    id: str  # wakeline's own id for the call, which is unique in the session.
    name: str
    arguments: Json
    provider_id: str | None = None  # The id that the provider gave it.
    fault: str | None = None  # Why the arguments could not be read.
    # Data that the provider signed, which goes back to the same model untouched.
    signed: Json = field(default_factory=dict)
    sealed: str | None = None  # The blob with the true arguments, when `arguments` is masked.
    # It was read from the reply's text, as from a fenced block, so it is not sent back as a call.
    written: bool = False


@dataclass(frozen=True, slots=True)
class Image:
    blob: str
    media_type: str
    name: str
    note: str = ""  # This tells the model how an attached image was changed.
    original: str = ""  # This is the blob of the upload that it was made from, if that is another.


@dataclass(frozen=True, slots=True)
class Attachment:
    """An attachment is a file's text or a folder's listing, as it was when the user sent it."""

    name: str
    blob: str
    first_line: int = 1  # This is 0 for a folder.
    seen: tuple[str, str] | None = None  # The file's path and SHA-256.
    kind: Literal["text", "pdf", "notebook"] = "text"  # This is what the text was taken from.
    original: str = ""  # This is the blob of the upload that it was made from, if that is another.

    @property
    def path(self) -> str:
        """Return the file's path, or the name of an attachment that is no file."""
        return self.seen[0] if self.seen else self.name


@dataclass(frozen=True, slots=True)
class Artifact:
    """An artifact is a file that a gateway's client has sent, or may fetch."""

    blob: str
    name: str
    media_type: str
    size: int = 0  # In bytes.
    source_path: str = ""  # Where it lies in the workspace, if it came from there.


@dataclass(frozen=True, slots=True)
class Statement:
    """A statement is one entry of MemAct's memory."""

    block: str  # One of `memory.BLOCKS`.
    text: str


@dataclass(frozen=True, slots=True)
class Note:
    """A note is a text that /memorize, or a flow's memory node, has saved."""

    text: str
    time: str
    tags: tuple[str, ...] = ()  # Each is written as key=value.
    scope: Literal["session", "workspace", "global"] = "session"
    id: str = ""  # A later note with the same id replaces this one.
    run: str = ""  # The id of the flow run that made it.
    messages: tuple[Json, ...] = ()  # The messages that it archives.


@dataclass(frozen=True, slots=True)
class Step:
    """A step is one item of the plan."""

    content: str
    status: Literal["pending", "in_progress", "done"] = "pending"


@dataclass(frozen=True, slots=True)
class Finding:
    """A finding is something that a review wants mended."""

    text: str
    place: str = ""  # This is written as path, path:line or path:line-line.
    severity: Severity | None = None  # It is None if the reviewer gave none.

    def __str__(self) -> str:
        severity = f"[{self.severity}] " if self.severity else ""
        return f"{severity}{self.place}: {self.text}" if self.place else f"{severity}{self.text}"


@dataclass(frozen=True, slots=True)
class CheckRun:
    """A test runner, linter or build ran within a command line."""

    command: str
    exit_code: int | None = None  # Its own exit code, and not that of the line. It is None if that is not known.


@dataclass(frozen=True, slots=True)
class FileChange:
    """These are a file's SHA-256 before and after an edit. After a crash they show whether the edit happened."""

    path: str
    before: str | None  # This is None if the edit creates the file.
    after: str | None  # This is None if it deletes the file.
    # The permission bits are given only where the edit sets them, or removes the file that has them.
    mode_before: int | None = None
    mode_after: int | None = None


@dataclass(frozen=True, slots=True)
class Delta:
    """A delta is a change to one path. `before` and `after` are versions, which `core.versions` explains."""

    path: str  # This is relative to the workspace, or absolute if it is in a mount.
    before: str
    after: str
    name: str = ""  # What it is shown as, if that is not its path.
    doubtful: bool = False  # Someone other than the agent may have made the change.
    lines: tuple[int, ...] = ()  # For a text file, how many lines were added and how many removed since the turn began.
    doubt: str = ""  # Why it is doubtful.
    moved_to: str = ""  # Where it went, for something that is not recorded and so can only be moved back.
    inode: int = 0  # The inode of what was moved, by which it is recognised again.
    destroyed: Literal["", "deleted", "overwritten"] = ""  # What became of contents that are not recorded.

    def __post_init__(self) -> None:
        if len(self.lines) not in (0, 2):
            raise ValueError(self.lines)

    @property
    def shown(self) -> str:
        return self.name or self.path


@dataclass(frozen=True, slots=True)
class Grant:
    """A grant is something that the user has chosen to always allow."""

    kind: Literal["command", "tool", "host", "code", "read"]
    pattern: str  # For "code", this is a hash of the code. For "read", it is the real path of a folder or a file.
    scope: Literal["run", "session", "workspace"] = "session"

    @property
    def subject(self) -> str:
        if self.kind == "read":
            return f"reading {self.pattern}"
        return "this exact code" if self.kind == "code" else self.pattern

    def __str__(self) -> str:
        return f"{self.kind} `{self.pattern}` ({self.scope})"


@dataclass(frozen=True, slots=True)
class Body:
    """A request's bytes are stored as their difference from those of an earlier request, the base."""

    base: int | None  # The seq of that request. It is None when the middle is the whole body.
    head: int  # How many bytes are kept from the base's start.
    tail: int  # How many bytes are kept from its end.
    crc32: int
    middle: str = ""  # What lies between those.
    blob: str | None = None  # This holds the middle when that is long.


@dataclass(frozen=True, slots=True)
class FlowRun:
    """This holds all that a run of a flow depends on, besides what its nodes get from outside."""

    id: str
    flow: str  # The flow's id, as its file gives it.
    name: str
    source: str  # The file or the bundle that it came from.
    session: str  # The scope of its events.
    program: str  # The blob with its flows and its unmasked input.
    input: Json
    seed: int  # Every random value in the run follows from this.
    outline: tuple[tuple[str, str], ...] = ()  # The id and the label of each node that can run, in order.
    is_agent: bool = False


@dataclass(frozen=True, slots=True)
class Place:
    """A place identifies a step of a flow's run at which a node needs something from outside the flow."""

    step: int  # This is counted from 1 in its thread.
    kind: str  # What the node needs, such as "model" or "agent".
    run: str
    flow: str
    node: str
    label: str


@dataclass(frozen=True, slots=True)
class Visit:
    """A flow's node ran, once or several times."""

    flow: str
    node: str
    label: str
    times: int
    gave: Any = None  # Its output the last time, cut short.
