"""What a session reads from the user's files. The host reads it again before each turn."""

from dataclasses import dataclass, field, replace
from pathlib import Path

from wakeline.config.config import Config
from wakeline.config.skills import Skill
from wakeline.config.workspace.workspace import Workspace
from wakeline.core.values import Settings
from wakeline.engine.session.workspace import workspace_of
from wakeline.policy.permissions import Permissions
from wakeline.policy.rules import Rules


@dataclass(slots=True)
class Setup:
    config: Config
    base_workspace: Workspace  # It lacks the session's own mounts and blocked paths.
    permissions: Permissions
    rules: Rules = field(default_factory=Rules)
    skills: dict[str, Skill] = field(default_factory=dict)  # Only the active ones.
    memory_key: str | None = None  # Sessions with one key share notes and memory. By default it is the workspace.
    has_stored_notes: bool = False  # The project has notes, or there are global ones.
    # The workspace, after what it was made from. They are one value, since any thread may replace them.
    _resolved: tuple[object, Workspace] | None = field(default=None, init=False)

    def workspace_with(self, settings: Settings, granted: tuple[Path, ...]) -> Workspace:
        """Return the workspace with the mounts and blocked paths of these settings, and the places granted to reads.

        The first call after those settings have changed reads the disk.
        """
        sources = self.base_workspace, settings.mounts, settings.blocked
        resolved = self._resolved
        if resolved is None or resolved[0] != sources:
            resolved = self._resolved = sources, workspace_of(self.base_workspace, settings)
        _, workspace = resolved
        return workspace if workspace.granted == granted else replace(workspace, granted=granted)
