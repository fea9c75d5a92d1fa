"""Confining a command with bubblewrap: it writes only to the workspace, and sees neither keys nor our network."""

import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from wakeline.config.allowed_hosts import AllowedHosts
from wakeline.config.workspace import Workspace, is_placeholder
from wakeline.tools.execution.caches import Caches
from wakeline.tools.execution.loopback import Loopback
from wakeline.tools.execution.mounts import guarded_in, mount_options
from wakeline.tools.execution.processes import Survivor
from wakeline.tools.execution.sandbox_proxy import SandboxProxy

ON_LINUX = sys.platform == "linux"
_WALLS = ("--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc", "--unshare-all", "--cap-drop", "ALL")


@dataclass
class Confinement:
    """For one process. Release it once that has ended."""

    prefix: list[str] = field(default_factory=list)  # of its command line
    variables: dict[str, str] = field(default_factory=dict)
    tidying: ExitStack = field(default_factory=ExitStack)

    def release(self) -> None:
        self.tidying.close()


class Sandbox:
    def __init__(self, hosts: Callable[[], Sequence[str]] = tuple) -> None:
        """`hosts` gives what config allows commands to reach, as it stands."""
        self.hosts = hosts
        self._set_aside_lately: list[str] = []
        self._loopback: Loopback | None = None
        self._proxy: SandboxProxy | None = None
        self.read_only: dict[str, list[Path]] = {}  # by call: what it must not change, though it is in the workspace
        self._temporary: tempfile.TemporaryDirectory[str] | None = None

    @cached_property
    def problem(self) -> str:
        """Why there can be none here. Found by trying."""
        if not ON_LINUX:
            return "it needs Linux"
        if not (program := shutil.which("bwrap")):
            return "bubblewrap (bwrap) is not installed"
        self._program = program
        try:
            trial = subprocess.run(
                [program, *_WALLS, "true"], stdin=subprocess.DEVNULL, capture_output=True, timeout=10
            )
        except (OSError, subprocess.TimeoutExpired) as error:
            return f"bubblewrap cannot be run ({error})"
        said = " ".join(trial.stderr.decode(errors="replace").split())[:200]
        return f"bubblewrap fails here ({said})" if trial.returncode else ""

    @cached_property
    def network_problem(self) -> str:
        """Why commands can share no loopback here, so that each has its own and reaches no host. Found by trying."""
        if self.problem:
            return self.problem
        try:
            self._loopback = Loopback(self._program)
        except OSError as error:
            return str(error)
        return ""

    def take_refusals(self) -> dict[str, str]:
        """Give the hosts refused since the last time: each the entry that would allow it, and its description."""
        return self._proxy.take_refusals() if self._proxy else {}

    def _joining(self) -> tuple[list[str], dict[str, str]]:
        """Give the start of the command line, and the variables, that put a command on the session's loopback."""
        if self.network_problem or not self._loopback:
            return [self._program, *_WALLS], {}
        if not self._proxy:
            self._proxy = SandboxProxy(self._loopback, lambda: AllowedHosts.of(self.hosts()))
        self._proxy.forward_local_ports()
        # What bubblewrap shares is the network that it is started in, which by then is the session's.
        return [*self._loopback.prefix, self._program, *_WALLS, "--share-net"], self._proxy.variables

    def confine(self, workspace: Workspace, folder: Path, call_id: str = "") -> Confinement:
        assert not self.problem
        if not self._temporary:
            self._temporary = tempfile.TemporaryDirectory(prefix="wakeline-", ignore_cleanup_errors=True)
            self._sweeper = Survivor('chmod -R u+rwX -- "$1"; rm -rf -- "$1"', self._temporary.name)
            self._caches = Caches([self._program, *_WALLS], Path(self._temporary.name))
        # In /tmp itself some names are taken, and read-only.
        Path(self._temporary.name, "tmp/.tmp").mkdir(parents=True, exist_ok=True)
        start, variables = self._joining()
        variables |= {"TMPDIR": "/tmp/.tmp", "XDG_CACHE_HOME": "/tmp/.cache", "npm_config_cache": "/tmp/.cache/npm"}
        variables["GIT_CONFIG_PARAMETERS"] = "'gc.auto=0' 'maintenance.auto=false'"  # They could write no pack.
        with ExitStack() as tidying:
            read_only = self.read_only.get(call_id, ())
            options = mount_options(
                workspace,
                read_only=read_only,
                caches=self._caches.mounts(workspace, tidying),
                temporary=Path(self._temporary.name),
                tidying=tidying,
            )
            for place in guarded_in(workspace):
                if not os.path.lexists(place):  # Only what exists can be made read-only.
                    tidying.callback(self._set_aside, place, workspace)
            prefix = [*start, *options, "--die-with-parent", "--chdir", str(folder), "--"]
            return Confinement(prefix, variables, tidying.pop_all())

    def _set_aside(self, place: Path, workspace: Workspace) -> None:
        """Rename what has appeared at a guarded place, so that nothing runs it. A link on the way counts for it."""
        links = [folder for folder in place.parents if folder.is_symlink()]
        made = links[-1] if links else place
        if not os.path.lexists(made) or is_placeholder(made):
            return
        endings = (".from-sandbox", *(f".from-sandbox-{number}" for number in range(2, 100)))
        names = (made.with_name(made.name + ending) for ending in endings)
        with suppress(OSError, StopIteration):
            aside = made.rename(next(name for name in names if not os.path.lexists(name)))
            self._set_aside_lately.append(workspace.name(aside))

    def take_set_aside(self) -> list[str]:
        """Give the new names of what has been set aside since the last time."""
        taken, self._set_aside_lately = self._set_aside_lately, []
        return taken

    def close(self) -> None:
        if self._proxy:
            self._proxy.close()
        if self._loopback:
            self._loopback.close()
        self._proxy = self._loopback = None
        if self._temporary:
            self._temporary.cleanup()
            self._sweeper.dismiss()
            self._temporary = None
