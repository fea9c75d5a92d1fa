"""What a session's turns work with."""

import asyncio
from collections.abc import Mapping, Sequence
from fnmatch import fnmatchcase
from typing import Any

from wakeline.config import environment
from wakeline.config.config import Config
from wakeline.config.skills import Skill
from wakeline.config.workspace import Workspace
from wakeline.core import events as e
from wakeline.core.live import Live, ReplyGrew
from wakeline.core.state import State
from wakeline.core.values import Brevity, Grant, Json, Settings
from wakeline.engine.agents import AGENTS, OWNED_TOOLS, SUBAGENT, Agent
from wakeline.engine.rewind.checkpoints import Checkpoints
from wakeline.engine.rewind.safeguards import Safeguards
from wakeline.engine.session_workspace import workspace_of
from wakeline.ledger.journal import Journal
from wakeline.policy.approval import Approver
from wakeline.policy.budgets import Purse
from wakeline.policy.permissions import Permissions
from wakeline.policy.rules import Rules
from wakeline.providers.client import ModelWorker
from wakeline.tools.execution.interpreter import Interpreter
from wakeline.tools.execution.jobs import Jobs
from wakeline.tools.execution.processes import Leftovers
from wakeline.tools.execution.sandbox import Sandbox
from wakeline.tools.mcp.executor_tools import ON_THE_EXECUTOR
from wakeline.tools.mcp.servers import Servers
from wakeline.tools.registry import NODE_TOOLS, TOOLS
from wakeline.tools.tool import Tool

_LEADS_ALONE = {"delegate", "ask_user", "update_plan"}


def is_allowed(tool: str, settings: Settings) -> bool:
    def is_among(patterns: tuple[str, ...]) -> bool:
        return any(fnmatchcase(tool, pattern) for pattern in patterns)

    return not is_among(settings.disabled_tools) and (not settings.only_tools or is_among(settings.only_tools))


class Runtime:
    """All that lasts is in the journal. The rest is this process's, and the host may change it between steps."""

    thread = ""
    is_subagent = False  # a `delegate` call's

    def __init__(
        self, journal: Journal, worker: ModelWorker, config: Config, workspace: Workspace, permissions: Permissions
    ) -> None:
        self.journal = journal
        self.worker = worker
        self.config = config
        self._base_workspace = workspace
        self._workspace: tuple[object, Workspace] | None = None  # with what it was made from
        self.permissions = permissions
        self.rules = Rules()
        self.purse = Purse()
        self.skills: dict[str, Skill] = {}  # the active ones
        self.run_grants: list[Grant] = []
        self.all_approved = False
        self.pause_wanted = False
        self.compaction_wanted: tuple[Brevity, int, str] | None = None  # with the messages to keep, and the focus
        self.summary_failed_at = 0  # tokens
        self.model_answered = False  # since it was chosen; until then, what we know of it may be a guess
        self.answered = asyncio.Event()  # a thread got its answer, or its event, while others worked
        self.leftovers = Leftovers()
        self.interpreter = Interpreter()
        self.jobs = Jobs(journal.append, journal.state.jobs_started)
        self.sandbox = Sandbox(lambda: self.config.fields.sandbox_hosts)
        self.servers = Servers(workspace.root)
        self.checkpoints = Checkpoints(journal, workspace)
        self.safeguards = Safeguards(journal, workspace.root, self.checkpoints, self.sandbox)
        self.vectors: dict[str, bytes] = {}  # embeddings, by the hash of their model and text

    @property
    def state(self) -> State:
        """Of this thread. The journal's is the whole session's."""
        return self.journal.state

    @property
    def workspace(self) -> Workspace:
        """The project's, with the session's own mounts and blocked paths."""
        settings = self.journal.state.settings
        sources = self._base_workspace, settings.mounts, settings.blocked
        if not self._workspace or self._workspace[0] != sources:
            self._workspace = sources, workspace_of(self._base_workspace, settings)
        return self._workspace[1]

    @workspace.setter
    def workspace(self, base: Workspace) -> None:
        self._base_workspace = base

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
        remote = self.servers.tools(executor)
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
        return [*self.run_grants, *self.journal.state.grants, *self.permissions.grants]

    @property
    def approver(self) -> Approver:
        mode = self.journal.state.settings.approvals
        return Approver(
            mode,
            self.workspace,
            self.grants,
            revoked=self.permissions.revoked,
            all_approved=self.all_approved,
            unreadable=(*self.config.unreadable, *self.rules.unreadable),
        )


class ThreadRuntime(Runtime):
    """For a sub-agent, or a call on the side. Whatever it has not set itself is its lead's, as that stands now."""

    is_subagent = True

    def __init__(self, lead: Runtime, thread: str) -> None:
        self._lead = lead
        self.thread = thread
        self.compaction_wanted = None
        self.summary_failed_at = 0

    def __getattr__(self, name: str) -> Any:
        return getattr(self._lead, name)

    @property
    def state(self) -> State:
        subagent = self.journal.state.subagent(self.thread)
        return subagent.state if subagent else self._lead.state

    @property
    def conversation(self) -> Runtime:
        return self if self.journal.state.subagent(self.thread) else self._lead
