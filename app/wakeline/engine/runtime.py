"""What a session's turns work with."""

import asyncio
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from typing import Any

from wakeline.config import environment
from wakeline.config.workspace import Workspace
from wakeline.core import events as e
from wakeline.core.live import Live, ReplyGrew
from wakeline.core.state import State
from wakeline.core.values import Brevity, Grant, Json, Settings
from wakeline.engine.agents import AGENTS, OWNED_TOOLS, SUBAGENT, Agent
from wakeline.engine.services import Services
from wakeline.engine.setup import Setup
from wakeline.ledger.journal import Journal
from wakeline.policy.approval import Approver
from wakeline.tools.mcp.executor_tools import ON_THE_EXECUTOR
from wakeline.tools.registry import NODE_TOOLS, TOOLS
from wakeline.tools.tool import Tool

_LEADS_ALONE = {"delegate", "ask_user", "update_plan"}


def is_allowed(tool: str, settings: Settings) -> bool:
    def is_among(patterns: tuple[str, ...]) -> bool:
        return any(fnmatchcase(tool, pattern) for pattern in patterns)

    return not is_among(settings.disabled_tools) and (not settings.only_tools or is_among(settings.only_tools))


@dataclass(slots=True)
class Controls:
    """What the user has said about the work under way. The ledger does not keep it, and all threads share it."""

    run_grants: list[Grant] = field(default_factory=list)
    all_approved: bool = False
    pause_wanted: bool = False
    # This is set when a thread gets its answer, or its event, while others work.
    answered: asyncio.Event = field(default_factory=asyncio.Event)


@dataclass(slots=True)
class ThreadLocal:
    """What one thread remembers between its steps, outside the ledger."""

    model_answered: bool = False  # Until the chosen model has answered, what we know of it may be a guess.
    compaction_wanted: tuple[Brevity, int, str] | None = None  # With the messages to keep, and the focus.
    summary_failed_at_tokens: int = 0


class Runtime:
    """One thread's view of a session. All that lasts is in the journal; the other parts are this process's."""

    thread = ""
    is_subagent = False  # Whether a `delegate` call started it.

    def __init__(self, journal: Journal, setup: Setup, services: Services, controls: Controls) -> None:
        self.journal = journal
        self.setup = setup
        self.services = services
        self.controls = controls
        self.local = ThreadLocal()

    @property
    def state(self) -> State:
        """This thread's state. The journal's is the whole session's."""
        return self.journal.state

    @property
    def workspace(self) -> Workspace:
        """The workspace, with the session's own mounts and blocked paths."""
        return self.setup.workspace_with(self.journal.state.settings)

    @property
    def conversation(self) -> "Runtime":
        """The one whose state this has: itself, unless it is for a call on the side."""
        return self

    @property
    def known(self) -> e.ModelPrepared | None:
        """The latest word on what this thread's model can do."""
        return self.state.prepared or self.journal.state.prepared

    @property
    def earlier(self) -> Sequence[Json]:
        """Messages that go ahead of its own."""
        return ()

    @property
    def sampling(self) -> Json:
        """Arguments for litellm, such as the temperature."""
        return {}

    def append(self, event: e.Event) -> e.Record:
        return self.journal.append(event, self.thread)

    def show(self, update: Live) -> None:
        if not (self.thread and isinstance(update, ReplyGrew)):
            self.journal.show(update)

    @property
    def agent(self) -> Agent:
        return SUBAGENT if self.is_subagent else AGENTS.get(self.state.settings.agent, AGENTS["react"])

    @property
    def all_tools(self) -> dict[str, Tool[Any]]:
        """With an executor, what it lacks is dropped: nothing that was meant for there may run here."""
        executor = self.journal.state.settings.executor
        remote = self.services.servers.tools(executor)
        return {
            name: tool for name, tool in TOOLS.items() if name in remote or not (executor and name in ON_THE_EXECUTOR)
        } | remote

    @property
    def tools(self) -> Mapping[str, Tool[Any]]:
        """Those that may be called, which are more than a request offers."""
        settings = self.state.settings
        left_out = OWNED_TOOLS.difference(self.agent.own_tools)
        tools = self.all_tools
        left_out |= {name for name in tools if not is_allowed(name, settings)}
        if environment.variable("NO_PLAN"):
            left_out.add("update_plan")
        if settings.plan:  # or there would be no way out of it
            left_out.discard("update_plan")
        if self.is_subagent:
            left_out |= _LEADS_ALONE
        return {name: tool for name, tool in tools.items() if name not in left_out}

    @property
    def node_tools(self) -> Mapping[str, Tool[Any]]:
        """Those that do a flow node's own work."""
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
