"""Confining a command with bubblewrap: it writes only to the workspace, and sees neither keys nor our network."""

import asyncio
import threading
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from wakeline.config.network.allowed_hosts import AllowedHosts
from wakeline.config.workspace.workspace import Workspace
from wakeline.core.cancellation import to_the_end
from wakeline.core.text import some_of
from wakeline.tools.execution.sandbox.bubblewrap import ISOLATION, UnavailableError, find_bubblewrap
from wakeline.tools.execution.sandbox.disk import DISK_VARIABLES, SandboxDisk
from wakeline.tools.execution.sandbox.loopback import Loopback
from wakeline.tools.execution.sandbox.proxy import SandboxProxy


@dataclass(frozen=True, slots=True)
class Confinement:
    """How one process is started in the sandbox. Release it once that has ended."""

    prefix: list[str]  # of its command line
    variables: dict[str, str]
    cleanup: ExitStack

    def release(self) -> None:
        self.cleanup.close()


class Sandbox:
    """One session's sandbox. Its disk and its network are made when a command first needs them."""

    def __init__(self, hosts: Callable[[], Sequence[str]] = tuple) -> None:
        """`hosts` returns what config allows commands to reach, as it stands."""
        self.hosts = hosts
        self.read_only: dict[str, list[Path]] = {}  # by call: what it must not change, though it is in the workspace
        self._bubblewrap = ""
        self._disk: SandboxDisk | None = None
        self._loopback: Loopback | None = None
        self._proxy: SandboxProxy | None = None
        self._preparing = threading.Lock()

    @cached_property
    def problem(self) -> str:
        """Why there can be no sandbox here, or "" if there can. It is found by trying."""
        try:
            self._bubblewrap = find_bubblewrap()
        except UnavailableError as error:
            return str(error)
        return ""

    @cached_property
    def network_problem(self) -> str:
        """Why commands can share no loopback here, so that each has its own and reaches no host, or "" if they can."""
        if self.problem:
            return self.problem
        try:
            self._loopback = Loopback(self._bubblewrap)
        except OSError as error:
            return str(error)
        return ""

    async def confine(self, workspace: Workspace, folder: Path, call_id: str = "") -> Confinement:
        """Prepare to start a process in `folder`. If this is cancelled, it leaves nothing in the workspace."""
        assert not self.problem
        read_only = self.read_only.get(call_id, [])
        with ExitStack() as cleanup:
            preparing = asyncio.ensure_future(asyncio.to_thread(self._prepare, workspace, read_only, cleanup))
            try:
                mounts = await asyncio.shield(preparing)
            except asyncio.CancelledError:
                with suppress(OSError):
                    await to_the_end(preparing)  # The thread may still be adding to `cleanup`.
                raise
            prefix = [self._bubblewrap, *ISOLATION]
            variables = dict(DISK_VARIABLES)
            if self._loopback:
                # What bubblewrap shares is the network that it is started in, which by then is the session's.
                prefix = [*self._loopback.prefix, *prefix, "--share-net"]
                variables |= self._start_proxy(self._loopback).variables
            prefix += [*mounts, "--die-with-parent", "--chdir", str(folder), "--"]
            return Confinement(prefix, variables, cleanup.pop_all())

    def _prepare(self, workspace: Workspace, read_only: list[Path], cleanup: ExitStack) -> list[str]:
        """Do the part that waits on the disk and on other programs. Return bubblewrap's options for the mounts."""
        with self._preparing:
            if not self._disk:
                self._disk = SandboxDisk(self._bubblewrap)
            _ = self.network_problem  # Finding that out makes the loopback, where there can be one.
            return self._disk.options(workspace, read_only, cleanup)

    def _start_proxy(self, loopback: Loopback) -> SandboxProxy:
        if not self._proxy:
            self._proxy = SandboxProxy(loopback, lambda: AllowedHosts.of(self.hosts()))
        self._proxy.forward_local_ports()
        return self._proxy

    def take_report(self) -> str:
        """Return what the sandbox has refused or renamed since the last call, for the model and the user."""
        sentences = []
        if self._proxy and (refusals := self._proxy.take_refusals()):
            entries = ", ".join(f'"{entry}"' for entry in refusals)
            sentences.append(f"The sandbox refused to connect to {'; '.join(refusals.values())}.")
            sentences.append(f"That is allowed once the user's config.json has {entries} in sandboxHosts.")
        if self._disk and (names := self._disk.take_quarantined()):
            sentences.append(f"What would have been run outside the sandbox is set aside as {some_of(names, most=5)}.")
        return " ".join(sentences)

    async def close(self) -> None:
        if self._proxy:
            self._proxy.close()
        if self._loopback:
            self._loopback.close()
        disk = self._disk
        self._proxy = self._loopback = self._disk = None
        if disk:  # Its /tmp may hold many files.
            await to_the_end(asyncio.to_thread(disk.close))
