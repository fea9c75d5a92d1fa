"""Letting package managers write to their caches in the sandbox, without changing the user's own.

A command sees the user's cache with a layer of the session's over it, and what it writes goes to that layer.
"""

import os
import subprocess
import tempfile
from contextlib import ExitStack
from pathlib import Path

from wakeline.config.disk.real_paths import resolve_links
from wakeline.config.environment import expand_user
from wakeline.config.workspace.workspace import Workspace
from wakeline.tools.execution.sandbox.bubblewrap import ISOLATION, TRIAL_TIMEOUT_S
from wakeline.tools.execution.sandbox.mounts import Mount

# Those that keep to XDG_CACHE_HOME, and npm, are simply given a folder in the session's /tmp.
_CACHES = {
    "CARGO_HOME": "~/.cargo",
    "GOPATH": "~/go",
    "GRADLE_USER_HOME": "~/.gradle",
    "MAVEN_USER_HOME": "~/.m2",
    "NUGET_PACKAGES": "~/.nuget",
    "BUN_INSTALL": "~/.bun",
    "PUB_CACHE": "~/.pub-cache",
}


class Caches:
    def __init__(self, bubblewrap: str, folder: Path) -> None:
        """`folder` is where the layers are kept."""
        self._bubblewrap = bubblewrap
        self._folder = folder
        self._free_layers: list[Path] = []
        self._can_mount: dict[Path, bool] = {}

    def mounts(self, workspace: Workspace, cleanup: ExitStack) -> list[Mount]:
        caches = [cache for cache in _existing_caches() if _needs_a_layer(cache, workspace)]
        if not caches:
            return []
        # Linux lets only one mount write to a layer, so a command that runs beside a job gets another.
        layer = self._free_layers.pop() if self._free_layers else Path(tempfile.mkdtemp(dir=self._folder))
        cleanup.callback(self._free_layers.append, layer)
        mounts = [_overlay(cache, layer) for cache in caches]
        for mount in mounts:
            if mount.path not in self._can_mount:
                self._can_mount[mount.path] = self._try_mount(mount)
        return [mount for mount in mounts if self._can_mount[mount.path]]

    def _try_mount(self, mount: Mount) -> bool:
        """Tell whether an overlay works. It takes bubblewrap 0.11, and a kernel and a /tmp that allow overlays."""
        command = [self._bubblewrap, *ISOLATION, *mount.arguments, "true"]
        try:
            trial = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, timeout=TRIAL_TIMEOUT_S)
        except (OSError, subprocess.TimeoutExpired):
            return False
        return trial.returncode == 0


def _existing_caches() -> set[Path]:
    places = (expand_user(os.environ.get(variable) or usual) for variable, usual in _CACHES.items())
    return {resolve_links(place) for place in places if place.is_absolute() and os.path.isdir(place)}  # noqa: PTH112


def _needs_a_layer(cache: Path, workspace: Workspace) -> bool:
    # One that is in the workspace, or holds it, is treated as the workspace is.
    overlaps_workspace = any(cache.is_relative_to(top) or top.is_relative_to(cache) for top in workspace.tops)
    return not overlaps_workspace and not workspace.is_blocked(cache)


def _overlay(cache: Path, layer: Path) -> Mount:
    written = layer / "written" / cache.relative_to("/")
    work = layer / "work" / cache.relative_to("/")
    for folder in (written, work):
        folder.mkdir(parents=True, exist_ok=True)
    return Mount(cache, ("--overlay-src", str(cache), "--overlay", str(written), str(work)))
