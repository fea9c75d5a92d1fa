"""Masking stored sessions for the secrets that are known now, which may be more than when they were stored."""

from functools import cached_property
from pathlib import Path

from wakeline.config.config import Config, load_config
from wakeline.config.secrets.known_secrets import secrets_of
from wakeline.config.workspace.workspace import Workspace
from wakeline.core.secrets import Secrets


class StoredSecrets:
    """It reads a workspace's secret files when they are first needed, and not again."""

    def __init__(self, *, thorough: bool = False) -> None:
        """Unless it is `thorough`, it takes this process's last look at a workspace's deeper folders to hold."""
        self._thorough = thorough
        self._by_workspace: dict[str, Secrets] = {}

    @cached_property
    def _config(self) -> Config:
        return load_config()

    def of(self, workspace: str) -> Secrets:
        if workspace not in self._by_workspace:
            secrets = secrets_of(self._config, Workspace(Path(workspace)) if workspace else None)
            secrets.refresh(thorough=self._thorough)
            self._by_workspace[workspace] = secrets
        return self._by_workspace[workspace]
