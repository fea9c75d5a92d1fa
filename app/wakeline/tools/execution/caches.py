"""Letting package managers write to their caches in the sandbox, without changing the user's own.

A command sees the user's cache with a layer of the session's over it, and what it writes goes to that layer.
"""

import os
import subprocess
import tempfile
from contextlib import ExitStack, suppress
from pathlib import Path

from wakeline.config.environment import expanded
from wakeline.config.real_paths import real
from wakeline.config.workspace import Workspace
from wakeline.tools.execution.mounts import Mount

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
    def __init__(self, bubblewrap: list[str], folder: Path) -> None:
        """`bubblewrap` begins a command line that confines, and `folder` is where the layers are kept."""
        self._bubblewrap = bubblewrap
        self._folder = folder
        self._free_layers: list[Path] = []
        self._works: dict[Path, bool] = {}

    def mounts(self, workspace: Workspace, tidying: ExitStack) -> list[Mount]:
        places = (expanded(os.environ.get(variable) or usual) for variable, usual in _CACHES.items())
        caches = {real(place) for place in places if place.is_absolute() and os.path.isdir(place)}  # noqa: PTH112
        # One that is in the workspace, or holds it, is treated as the workspace is.
        caches = {
            cache
            for cache in caches
            if not any(cache.is_relative_to(top) or top.is_relative_to(cache) for top in workspace.tops)
            and not workspace.is_blocked(cache)
        }
        if not caches:
            return []
        # Linux lets only one mount write to a layer, so a command that runs beside a job gets another.
        layer = self._free_layers.pop() if self._free_layers else Path(tempfile.mkdtemp(dir=self._folder))
        tidying.callback(self._free_layers.append, layer)
        mounts = [_layered(cache, layer) for cache in caches]
        return [mount for mount in mounts if self._can_mount(mount)]

    def _can_mount(self, mount: Mount) -> bool:
        """Find out by trying. It takes bubblewrap 0.11, and a kernel and a /tmp that allow overlays."""
        cache, option = mount
        if cache not in self._works:
            self._works[cache] = False
            with suppress(OSError, subprocess.TimeoutExpired):
                trial = [*self._bubblewrap, *option, str(cache), "true"]
                done = subprocess.run(trial, stdin=subprocess.DEVNULL, capture_output=True, timeout=10)
                self._works[cache] = done.returncode == 0
        return self._works[cache]


def _layered(cache: Path, layer: Path) -> Mount:
    written, work = (layer / kind / cache.relative_to("/") for kind in ("written", "work"))
    for folder in (written, work):
        folder.mkdir(parents=True, exist_ok=True)
    return cache, ["--overlay-src", str(cache), "--overlay", str(written), str(work)]
