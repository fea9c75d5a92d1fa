"""What the user has decided for good: grants and trust for each workspace. Kept outside every repository."""

import hashlib
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from wakeline.config import environment
from wakeline.config.files import locked, read_json, write_private
from wakeline.config.workspace import is_placeholder
from wakeline.core.errors import StorageError, UsageError
from wakeline.core.values import Grant, Json

_TRUST_COVERS = (".wakeline", ".mcp.json")
_MOST_TRUSTED_FILES = 5000
_MOST_TRUSTED_BYTES = 100_000_000


class Permissions:
    def __init__(self, workspace: Path) -> None:
        self._path = environment.home() / "permissions.json"
        self._workspace = str(workspace)
        self.warning: str | None = None
        self._data: Json = {}
        self.reload()

    def reload(self) -> None:
        try:
            self._data, self.warning = self._read(), None
        except UsageError as error:
            self._data, self.warning = {}, f"{error} No saved grant or trust applies until you mend or delete it."

    def _read(self) -> Json:
        data = read_json(self._path) if self._path.exists() else {}
        try:
            for entry in data.get("workspaces", {}).values():
                for grant in entry.get("grants", []):
                    _ = grant["kind"] + grant["pattern"]
            " ".join(data.get("askAbout", []))
        except (AttributeError, KeyError, TypeError):
            raise UsageError(f"{self._path} is not in the form that wakeline writes.") from None
        return dict(data)

    @contextmanager
    def _changing(self) -> Iterator[Json]:
        """Gives this workspace's entry."""
        try:
            with locked(self._path.with_suffix(".lock")):
                self._data = self._read()
                yield self._data.setdefault("workspaces", {}).setdefault(self._workspace, {})
                write_private(self._path, json.dumps(self._data, indent=2).encode())
        except OSError as error:
            raise StorageError(f"Cannot write to {self._path}: {error.strerror}.") from error

    @property
    def _mine(self) -> Json:
        return dict(self._data.get("workspaces", {}).get(self._workspace, {}))

    @property
    def grants(self) -> list[Grant]:
        return [Grant(entry["kind"], entry["pattern"], "workspace") for entry in self._mine.get("grants", [])]

    def set_grant(self, grant: Grant, *, granted: bool) -> None:
        entry = {"kind": grant.kind, "pattern": grant.pattern}
        with self._changing() as mine:
            mine["grants"] = [kept for kept in mine.get("grants", []) if kept != entry] + [entry] * granted

    @property
    def executor(self) -> str:
        """The one that this workspace's new sessions use."""
        return str(self._mine.get("executor") or "")

    def set_executor(self, name: str) -> None:
        with self._changing() as mine:
            mine["executor"] = name

    @property
    def revoked(self) -> list[str]:
        """The read-only commands that the user wants to be asked about, in every workspace."""
        return list(self._data.get("askAbout", []))

    def set_revoked(self, command: str, *, revoked: bool) -> None:
        with self._changing():
            self._data["askAbout"] = [kept for kept in self.revoked if kept != command] + [command] * revoked

    @property
    def import_offered(self) -> bool:
        return bool(self._data.get("importOffered"))

    def note_import_offered(self) -> None:
        with self._changing():
            self._data["importOffered"] = True

    def trusts(self, fingerprint: str) -> bool:
        return self._mine.get("trusted") == fingerprint

    def trust(self, fingerprint: str) -> None:
        with self._changing() as mine:
            mine["trusted"] = fingerprint


def files_needing_trust(workspace: Path) -> list[Path]:
    found = []
    queue = [workspace / name for name in _TRUST_COVERS]
    for number, path in enumerate(queue):
        if number > _MOST_TRUSTED_FILES:
            raise UsageError(f"{workspace / '.wakeline'} holds over {_MOST_TRUSTED_FILES:,} files, too many to trust.")
        if os.path.realpath(path) == os.path.realpath(environment.home()):  # the user's own, when working in ~
            continue
        if path.is_dir():
            queue += sorted(path.glob("*"))
        elif path.is_file() and not is_placeholder(path):
            found.append(path)
    return found


def fingerprint(files: list[Path]) -> str:
    if sum(file.stat().st_size for file in files) > _MOST_TRUSTED_BYTES:
        raise UsageError("This workspace's .wakeline folder holds over 100 MB, too much to trust.")
    digest = hashlib.sha256()
    for file in files:
        try:
            digest.update(os.fsencode(file) + b"\0" + hashlib.sha256(file.read_bytes()).digest())
        except OSError as error:
            raise UsageError(f"{file} cannot be read: {error.strerror}.") from error
    return digest.hexdigest()
