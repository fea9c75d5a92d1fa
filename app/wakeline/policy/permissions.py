"""What the user has decided for good: grants and trust for each workspace. Kept outside every repository."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from wakeline.config import environment
from wakeline.config.disk.private_files import locked, write_private
from wakeline.config.formats.json_files import read_object
from wakeline.config.settings_files.writer import rewrite_json
from wakeline.core.errors import StorageError, UsageError
from wakeline.core.values import Grant, Json
from wakeline.policy.permissions_file import PermissionsFile, SavedWorkspace, read_permissions


class Permissions:
    def __init__(self, workspace: Path) -> None:
        self._path = environment.home() / "permissions.json"
        self._workspace = str(workspace)
        self.problem = ""  # This says why the file cannot be read.
        self._file = PermissionsFile()
        self._nothing_saved = SavedWorkspace()
        self.reload()

    def reload(self) -> None:
        try:
            self._file = read_permissions(self._path)
            self.problem = ""
        except UsageError as error:
            self._file = PermissionsFile()
            self.problem = f"{error} No saved grant or trust applies."

    @contextmanager
    def _changing(self) -> Iterator[Json]:
        """Yield what the file holds now, and save it as the block leaves it. An unreadable file is left alone."""
        try:
            with locked(self._path.with_suffix(".lock")):
                self._file = read_permissions(self._path)
                data = read_object(self._path)
                yield data
                write_private(self._path, rewrite_json(self._path, data))
                self.reload()
        except OSError as error:
            raise StorageError(f"Cannot write to {self._path}: {error.strerror}.") from error

    @contextmanager
    def _changing_workspace(self) -> Iterator[Json]:
        with self._changing() as data:
            data["workspaces"] = data.get("workspaces") or {}
            yield data["workspaces"].setdefault(self._workspace, {})

    @property
    def _saved(self) -> SavedWorkspace:
        """Return what is saved for this workspace."""
        return self._file.workspaces.get(self._workspace) or self._nothing_saved

    @property
    def grants(self) -> list[Grant]:
        return [Grant(saved.kind, saved.pattern, "workspace") for saved in self._saved.grants]

    def set_grant(self, grant: Grant, *, granted: bool) -> None:
        with self._changing_workspace() as entry:
            entry["grants"] = [
                saved.model_dump()
                for saved in self._saved.grants
                if saved.kind != grant.kind or saved.pattern != grant.pattern
            ]
            if granted:
                entry["grants"].append({"kind": grant.kind, "pattern": grant.pattern})

    @property
    def executor(self) -> str:
        """Return the executor that this workspace's new sessions use."""
        return self._saved.executor

    def set_executor(self, name: str) -> None:
        with self._changing_workspace() as entry:
            entry["executor"] = name

    @property
    def revoked(self) -> list[str]:
        """Return the read-only commands that the user wants to be asked about, in every workspace."""
        return list(self._file.ask_about)

    def set_revoked(self, command: str, *, revoked: bool) -> None:
        with self._changing() as data:
            data["askAbout"] = [kept for kept in self.revoked if kept != command]
            if revoked:
                data["askAbout"].append(command)

    @property
    def import_offered(self) -> bool:
        return self._file.import_offered

    def note_import_offered(self) -> None:
        with self._changing() as data:
            data["importOffered"] = True

    @property
    def trusted(self) -> str:
        """Return the fingerprint of the workspace's files as the user trusted them, if they ever did."""
        return self._saved.trusted

    def trust(self, fingerprint: str) -> None:
        """Trust the workspace's files as they are. An empty fingerprint withdraws the trust."""
        with self._changing_workspace() as entry:
            entry["trusted"] = fingerprint
