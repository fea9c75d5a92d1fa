"""A session's own mounts and blocked paths, between its settings and the workspace that tools are given."""

import os
from dataclasses import replace
from itertools import takewhile
from pathlib import Path

from wakeline.config.workspace.workspace import Workspace
from wakeline.core.secrets import MARKER
from wakeline.core.values import Settings


def as_stored(path: Path, root: Path) -> str:
    """Return a path as settings hold it. One in the workspace is relative, so it stays blocked if that moves."""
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
    """Return the path to block. If the ledger has masked a name in it as a secret, that is the folder above."""
    known = takewhile(lambda part: not MARKER.search(part), Path(text).parts)
    return Path(os.path.realpath(root.joinpath(*known)))
