"""The workspace's files, as a front end shows them. These read the disk, so call them from a thread."""

import os
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from wakeline.config.workspace.git import git_branch
from wakeline.config.workspace.workspace import Workspace
from wakeline.core.secrets import Secrets
from wakeline.core.text import is_binary, size
from wakeline.tools.files.walker import walk

_MOST_PATHS = 200_000
_LARGEST_PREVIEW_BYTES = 1_000_000
_LONGEST_SECRET = 8000  # characters


@dataclass(frozen=True, slots=True)
class Entry:
    path: str  # relative to the workspace
    name: str
    is_folder: bool


class Preview(NamedTuple):
    text: str
    remark: str = ""  # a sentence, if the text is empty or is not the whole file


@dataclass(frozen=True, slots=True)
class Files:
    workspace: Workspace
    secrets: Secrets

    def listing(self, folder: str) -> list[Entry]:
        """List a folder, with its folders first and nothing that git would ignore."""
        children = walk(self.workspace.root / folder, self.workspace, recursive=False)
        entries = (Entry(str(Path(folder, child.name)), child.name, child.is_folder) for child in children)
        return sorted(entries, key=lambda entry: (not entry.is_folder, entry.name.casefold()))

    def paths(self) -> list[str]:
        """List the paths for completion, mounts included. A folder's path ends in a slash."""
        roots = {"": self.workspace.root} | {f"{name}/": root for name, root in self.workspace.mounts.items()}
        paths = []
        for prefix, root in roots.items():
            for entry in islice(walk(root, self.workspace), _MOST_PATHS):
                path = prefix + entry.relative
                paths.append(f"{path}/" if entry.is_folder else path)
        return paths

    def meant_by(self, name: str) -> list[str]:
        """List the files that a path in some text may mean. It often lacks its folders, or has lost its start."""
        path = self.workspace.locate(name)
        if os.path.lexists(path):
            return [self.workspace.name(path)]
        ending = name.lstrip("./")
        endings_alike = [other for other in self.paths() if other.endswith(ending)]
        return [other for other in endings_alike if f"/{other}".endswith(f"/{ending}")] or endings_alike

    def branch(self) -> str | None:
        return git_branch(self.workspace.root)

    def text(self, name: str) -> Preview:
        """Return what can be shown of a file."""
        path = self.workspace.locate(name)
        try:
            if not path.is_file():
                return Preview("", "This is not a regular file." if path.exists() else "This file is gone.")
            with path.open("rb") as file:
                data = file.read(_LARGEST_PREVIEW_BYTES)
            file_bytes = path.stat().st_size
        except OSError as error:
            return Preview("", f"It cannot be read: {error.strerror}.")
        if is_binary(data):
            return Preview("", f"A binary file of {size(file_bytes)}.")
        text = self.secrets.mask(data.decode("utf-8-sig", "surrogateescape"))
        if file_bytes > len(data):  # The cut may fall inside a secret, which could then not be recognised.
            return Preview(text[:-_LONGEST_SECRET], f"Only the first 1 MB of {size(file_bytes)} is shown.")
        if not text:
            return Preview("", "This file is empty.")
        return Preview(text)
