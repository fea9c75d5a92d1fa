"""What a session's turns work with."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from wakeline.config.config import Config
from wakeline.config.workspace import Workspace
from wakeline.core.values import Grant
from wakeline.ledger.journal import Journal
from wakeline.policy.approval import Approver
from wakeline.policy.permissions import Permissions
from wakeline.policy.rules import Rules
from wakeline.providers.client import ModelWorker
from wakeline.tools.processes import Leftovers
from wakeline.tools.registry import TOOLS
from wakeline.tools.tool import Tool


@dataclass
class Runtime:
    """All that lasts is in the journal. The rest is this process's, and the host may change it between steps."""

    journal: Journal
    worker: ModelWorker
    config: Config
    workspace: Workspace
    permissions: Permissions
    rules: Rules = field(default_factory=Rules)
    run_grants: list[Grant] = field(default_factory=list)
    all_approved: bool = False
    pause_wanted: bool = False
    model_answered: bool = False  # since it was chosen; until then, what we know of it may be a guess
    leftovers: Leftovers = field(default_factory=Leftovers)

    @property
    def tools(self) -> Mapping[str, Tool[Any]]:
        disabled = self.journal.state.settings.disabled_tools
        return {name: tool for name, tool in TOOLS.items() if name not in disabled}

    @property
    def grants(self) -> list[Grant]:
        return [*self.run_grants, *self.journal.state.grants, *self.permissions.grants]

    @property
    def approver(self) -> Approver:
        mode = self.journal.state.settings.approvals
        return Approver(mode, self.workspace, self.grants, self.permissions.revoked, self.all_approved)
