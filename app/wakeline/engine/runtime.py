"""What a session's turns work with."""

import asyncio
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from typing import Any

from wakeline.config import environment
from wakeline.config.workspace.workspace import Workspace
from wakeline.core import events as e
from wakeline.core.live import Live, ReplyGrew
from wakeline.core.state import State
from wakeline.core.terminal import Terminal
from wakeline.core.tool_traits import ToolKind
from wakeline.core.values import Brevity, Grant, Json, Settings
from wakeline.engine.agents import AGENTS, SUBAGENT, Agent
from wakeline.engine.session.services import Services
from wakeline.engine.session.setup import Setup
from wakeline.ledger.journal import Journal
from wakeline.policy.approval import Approver
from wakeline.policy.grants import readable_places
from wakeline.tools.registry import NODE_TOOLS, TOOLS
from wakeline.tools.tool import Tool
from wakeline.tools.traits import TRAITS, traits_of


def is_allowed(tool: str, settings: Settings) -> bool:
    """Tell whether the user's lists of tools let this one be called."""
    if not settings.disabled_tools and not settings.only_tools:  # The usual case, which each step asks many times.
        return True
    if any(_is_among(name, settings.disabled_tools) for name in (tool, *traits_of(tool).stands_for)):
        return False
    return not settings.only_tools or _is_among(tool, settings.only_tools)


def _is_among(tool: str, patterns: tuple[str, ...]) -> bool:
    return any(fnmatchcase(tool, pattern) for pattern in patterns)


@dataclass(slots=True)
class Controls:
    """What the user has said about the work under way. The ledger does not keep it, and all threads share it."""

    run_grants: list[Grant] = field(default_factory=list)
    all_approved: bool = False
    someone_to_ask: bool = False  # A person holds the session, and would see an approval.
    pause_wanted: bool = False
    terminals: dict[str, Terminal] = field(default_factory=dict)  # where each `!command` was typed, by its call's id
    # This is set when a thread gets its answer, or its event, while others work.
    answered: asyncio.Event = field(default_factory=asyncio.Event)


@dataclass(frozen=True, slots=True)
class CompactionRequest:
    """How the user has asked for the conversation to be compacted."""

    brevity: Brevity
    preserve: int  # This many of the latest messages stay as they are.
    focus: str


@dataclass(slots=True)
class ThreadLocal:
    """What one thread remembers between its steps, outside the ledger."""

    model_answered: bool = False  # Until the chosen model has answered, what we know of it may be a guess.
    compaction_wanted: CompactionRequest | None = None
    summary_failed_at_tokens: int = 0
    roles_checked: tuple[object, ...] = ()  # The roles and the model that were last checked against each other.


class Runtime:
    """One thread's view of a session. All that lasts is in the journal; the other parts are this process's."""

    thread = ""
    is_subagent = False  # Whether a `delegate` call started it.
    is_replay = False  # Whether it sends a recorded request again, which is no part of any turn.
    may_wait = True  # Whether a call of its may wait for approval. If not, one that would ask is refused.
    most_result_characters: int | None = None  # A tighter limit than the usual, for a thread that is never compacted.

    def __init__(self, journal: Journal, setup: Setup, services: Services, controls: Controls) -> None:
        self.journal = journal
        self.setup = setup
        self.services = services
        self.controls = controls
        self.local = ThreadLocal()

    @property
    def state(self) -> State:
        """Return this thread's state. The journal's is the whole session's."""
        return self.journal.state

    @property
    def workspace(self) -> Workspace:
        """Return the workspace, with the session's own mounts and blocked paths."""
        return self.setup.workspace_with(self.journal.state.settings, readable_places(self.grants))

    async def resolve_workspace(self) -> Workspace:
        """Return the workspace, for a caller that may be the first since its mounts or blocked paths changed."""
        return await asyncio.to_thread(lambda: self.workspace)

    @property
    def memory_key(self) -> str:
        """Return the key under which the notes and the memory that outlast this session are stored."""
        return self.setup.memory_key or self.journal.state.workspace

    @property
    def conversation(self) -> "Runtime":
        """Return the runtime that owns this state. That is this one, unless it serves a summary or a review."""
        return self

    @property
    def conversation_settings(self) -> Settings:
        """Return the settings of the conversation that this thread's requests reveal."""
        return self.state.settings

    @property
    def known(self) -> e.ModelPrepared | None:
        """Return the latest record of what this thread's model can do."""
        session = self.journal.state
        is_sessions_model = self.state.settings_in_use == session.settings_in_use
        return self.state.prepared or (session.prepared if is_sessions_model else None)

    @property
    def earlier(self) -> Sequence[Json]:
        """Return the messages that go ahead of this thread's own in a request."""
        return ()

    @property
    def sampling(self) -> Json:
        """Return further arguments for litellm, such as the temperature."""
        return {}

    def append(self, event: e.Event) -> e.Record:
        return self.journal.append(event, self.thread)

    def show(self, update: Live) -> None:
        """Pass a live update to the front ends. Only the main thread's replies are streamed."""
        if not (self.thread and isinstance(update, ReplyGrew)):
            self.journal.show(update)

    @property
    def agent(self) -> Agent:
        return SUBAGENT if self.is_subagent else AGENTS.get(self.state.settings.agent, AGENTS["react"])

    @property
    def all_tools(self) -> dict[str, Tool[Any]]:
        """Return every tool there is, less any that the executor lacks: what was meant for there may not run here."""
        executor = self.journal.state.settings.executor
        remote = self.services.servers.tools(executor)
        if not executor:
            return TOOLS | remote
        kept = {name: tool for name, tool in TOOLS.items() if name in remote or not tool.traits.belongs_on_executor}
        return kept | remote

    @property
    def tools(self) -> Mapping[str, Tool[Any]]:
        """Return the tools that this thread may call, which are more than a request offers."""
        settings = self.state.settings
        agent = self.agent
        return {name: tool for name, tool in self.all_tools.items() if self._may_call(name, settings, agent)}

    def _may_call(self, tool: str, settings: Settings, agent: Agent) -> bool:
        traits = traits_of(tool)
        if self.is_subagent and not traits.for_subagents:
            return False
        if traits.kind is ToolKind.PLAN:
            if settings.plan or self.state.has_plan_on_offer:  # Without it no plan could be accepted.
                return True
            if environment.variable("NO_PLAN"):
                return False
        if traits.opt_in and tool not in agent.own_tools:
            return False
        return is_allowed(tool, settings)

    @property
    def node_tools(self) -> Mapping[str, Tool[Any]]:
        """Return the tools that do a flow node's own work."""
        return NODE_TOOLS

    @property
    def grants(self) -> list[Grant]:
        return [*self.controls.run_grants, *self.journal.state.grants, *self.setup.permissions.grants]

    @property
    def approver(self) -> Approver:
        mode = self.journal.state.settings.approvals
        return Approver(
            mode,
            self.workspace,
            self.grants,
            revoked=self.setup.permissions.revoked,
            all_approved=self.controls.all_approved,
            unreadable=(*self.setup.config.unreadable, *self.setup.rules.unreadable),
            tools=TRAITS,
            rules=self.setup.rules,
        )


class ThreadRuntime(Runtime):
    """The runtime of a sub-agent, or of a call outside the conversation. It shares all but `local` with its lead."""

    is_subagent = True

    def __init__(self, lead: Runtime, thread: str) -> None:
        super().__init__(lead.journal, lead.setup, lead.services, lead.controls)
        self.thread = thread
        self.local.model_answered = lead.local.model_answered
        self._lead = lead

    @property
    def state(self) -> State:
        subagent = self.journal.state.subagent(self.thread)
        return subagent.state if subagent else self._lead.state

    @property
    def conversation(self) -> Runtime:
        return self if self.journal.state.subagent(self.thread) else self._lead
