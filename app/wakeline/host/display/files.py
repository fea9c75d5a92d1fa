"""The workspace's files, as a front end shows them. These read the disk, so call them from a thread."""

from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from wakeline.config.workspace.git import git_branch
from wakeline.config.workspace.workspace import Workspace
from wakeline.core.secrets import Secrets
from wakeline.core.text import is_binary, size
from wakeline.tools.files.walker import walk

_MOST_PATHS = 200_000
_LARGEST_PREVIEW_BYTES = 1_000_000


@dataclass(frozen=True, slots=True)
class Entry:
    path: str  # relative to the workspace
    name: str
    is_folder: bool


@dataclass(frozen=True, slots=True)
class Files:
    workspace: Workspace
    secrets: Secrets

    def listing(self, folder: str) -> list[Entry]:
        """Folders first, and nothing that git would ignore."""
        found = walk(self.workspace.root / folder, self.workspace, recursive=False)
        entries = (Entry(str(Path(folder, each.name)), each.name, each.is_folder) for each in found)
        return sorted(entries, key=lambda entry: (not entry.is_folder, entry.name.casefold()))

    def paths(self) -> list[str]:
        """For completion, mounts included. A folder's ends in a slash."""
        tops = {"": self.workspace.root} | {f"{name}/": top for name, top in self.workspace.mounts.items()}
        return [
            prefix + each.relative + "/" * each.is_folder
            for prefix, top in tops.items()
            for each in islice(walk(top, self.workspace), _MOST_PATHS)
        ]

    def branch(self) -> str | None:
        return git_branch(self.workspace.root)

    def text(self, name: str) -> tuple[str, str]:
        """What can be shown of a file, and a sentence if that is not all of it."""
        path = self.workspace.locate(name)
        try:
            if not path.is_file():
                return "", "This is not a regular file." if path.exists() else "This file is gone."
            with path.open("rb") as file:
                data = file.read(_LARGEST_PREVIEW_BYTES)
            whole = path.stat().st_size
        except OSError as error:
            return "", f"It cannot be read: {error.strerror}."
        if is_binary(data):
            return "", f"A binary file of {size(whole)}."
        text = self.secrets.mask(data.decode("utf-8-sig", "surrogateescape"))
        if whole > len(data):  # The cut may fall inside a secret, which could then not be recognised.
            return text[:-8000], f"Only the first 1 MB of {size(whole)} is shown."
        return text, "" if text else "This file is empty."
