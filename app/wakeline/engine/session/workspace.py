"""A session's own mounts and blocked paths, between its settings and the workspace that tools are given."""

import os
from dataclasses import replace
from itertools import takewhile
from pathlib import Path

from wakeline.config.workspace.workspace import Workspace
from wakeline.core.secrets import MARKER
from wakeline.core.values import Settings


def as_stored(path: Path, root: Path) -> str:
    """A path inside the workspace is stored relative to it, so that it stays blocked when the workspace moves."""
    return str(path.relative_to(root) if path.is_relative_to(root) else path)


def workspace_of(base: Workspace, settings: Settings) -> Workspace:
    """Add the session's mounts and blocked paths. A mount that is gone, or now leads elsewhere, is left out."""
    mounts = {
        name: Path(folder)
        for name, folder in settings.mounts
        if os.path.isdir(folder) and os.path.realpath(folder) == folder  # noqa: PTH112
    }
    blocked = [*base.blocked, *(_blocked_path(text, base.root) for text in settings.blocked)]
    return replace(base, mounts={**base.mounts, **mounts}, blocked=tuple(dict.fromkeys(blocked)))


def _blocked_path(text: str, root: Path) -> Path:
    """Where the ledger has masked a name as a secret, the folder that holds it is blocked instead."""
    known = takewhile(lambda part: not MARKER.search(part), Path(text).parts)
    return Path(os.path.realpath(root.joinpath(*known)))
