"""What a tool says about itself, as plain data that any layer can read.

`tools.traits` lists those of the built-in tools, and a layer that may not import that is handed them.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from enum import Enum, auto

from wakeline.core.values import Effect


class ToolKind(Enum):
    """The kind of thing that a tool does. What one call of it would do is in that call's `Intent`."""

    READ = auto()  # It reads the workspace's files.
    EDIT = auto()  # It changes them.
    SHELL = auto()  # It runs a command line.
    PYTHON = auto()  # It runs Python code.
    JOB = auto()  # It follows a command that runs in the background.
    WEB = auto()
    QUESTION = auto()  # It asks the user.
    PLAN = auto()  # It writes the plan.
    DELEGATION = auto()  # It starts sub-agents.
    OTHER = auto()


_EFFECTS_ON_AN_EXECUTOR: dict[ToolKind, Effect] = {
    ToolKind.READ: "read",
    ToolKind.EDIT: "edit",
    ToolKind.SHELL: "command",
    ToolKind.JOB: "session",
}


@dataclass(frozen=True, slots=True, kw_only=True)
class Audience:
    """The facts about a model and its conversation by which a tool decides whether to be offered."""

    small_window: bool
    plan_mode: bool
    acts_in_code: bool  # The agent calls tools as Python functions.
    has_jobs: bool  # The session has started a command in the background.
    has_skills: bool
    can_recall: bool  # There are saved notes, or conversation that has been summarised.


@dataclass(frozen=True, slots=True, kw_only=True)
class ToolTraits:
    kind: ToolKind = ToolKind.OTHER

    # Who may call it.
    opt_in: bool = False  # Only an agent that lists it in `own_tools` may.
    for_subagents: bool = True
    after_conclude: bool = False  # It may still be called once the user has asked for the answer now.

    # Who is told of it. Each tool costs tokens in every request, and a small model picks worse among many.
    offered_if: Callable[[Audience], bool] | None = None  # Without this, it is offered unless `function_only` applies.
    function_only: bool = False  # An agent that acts in code is told of it only as a Python function.
    listed_as_function_if: Callable[[Audience], bool] | None = None  # This can keep it off that agent's functions.

    # What others call it.
    aliases: tuple[str, ...] = ()  # Other assistants' names for it, which rules and hooks may use.
    argument_aliases: Mapping[str, tuple[str, ...]] = field(default_factory=dict)  # What models may call each argument.
    ignored_arguments: tuple[str, ...] = ()  # Models send these, which are accepted and have no effect.
    hook_arguments: Mapping[str, str] = field(default_factory=dict)  # What Claude Code's hooks call each argument.

    # The tool that changes part of a file and the one that writes a whole file, if it does the work of both. Their
    # rules, hooks and grants hold for it, and it is off while either of them is.
    stands_for: tuple[str, str] | tuple[()] = ()

    # How people are shown it.
    verb: str = ""  # It begins the line for a call that the gate has not yet described.
    subject: str = ""  # The argument that follows the verb there, if any does.
    approval_title: str = ""  # The question, without its question mark. If it is empty, the call's summary is asked.
    preview_language: str = ""  # For colouring the preview of a call.
    source_argument: str = ""  # The argument that holds code, which is shown under the call's title.

    # Its result holds instructions, or the only copy of a conclusion, so it is not dropped to make room.
    keeps_result: bool = False

    @property
    def runs_code(self) -> bool:
        return self.kind in (ToolKind.SHELL, ToolKind.PYTHON)

    @property
    def executor_effect(self) -> Effect | None:
        """Return what a call counts as on wakeline's own executor, or None for a tool that it does not serve."""
        return _EFFECTS_ON_AN_EXECUTOR.get(self.kind)

    @property
    def belongs_on_executor(self) -> bool:
        """Tell whether it works where the workspace is, and so may not run here while an executor is in use."""
        return self.executor_effect is not None or self.kind is ToolKind.PYTHON
