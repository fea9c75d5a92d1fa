"""Starting a shell with nobody at its keyboard, in the sandbox or not, and following it to its end."""

import asyncio
import os
import shutil
import signal
import subprocess
import threading
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from types import MappingProxyType
from typing import IO, Literal

from wakeline.core import events as e
from wakeline.core.text import some_of
from wakeline.tools.execution import processes
from wakeline.tools.execution.output import LiveOutput
from wakeline.tools.execution.sandbox import Confinement
from wakeline.tools.tool import ToolContext, ToolResult

_NO_EDITOR = "sh -c 'echo \"No editor can open here. Give the text with an option such as -m.\" >&2; exit 1' --"
_UNATTENDED = {
    "TERM": "dumb",
    "NO_COLOR": "1",
    "PAGER": "cat",
    "GIT_PAGER": "cat",
    "EDITOR": _NO_EDITOR,
    "VISUAL": _NO_EDITOR,
    "GIT_EDITOR": _NO_EDITOR,
    "GIT_MERGE_AUTOEDIT": "no",
    "GIT_TERMINAL_PROMPT": "0",
    "GIT_OPTIONAL_LOCKS": "0",  # `git status` must not write, or run the hooks that follow a write
    "DEBIAN_FRONTEND": "noninteractive",
    "PYTHONUNBUFFERED": "1",
}
_WAYS_TO_THE_TERMINAL = frozenset({"GPG_TTY", "SSH_TTY"})


def placement(context: ToolContext, *, outside: bool = False) -> Literal["inside", "leaves", "unavailable"] | None:
    if not context.sandbox:
        return None
    return "unavailable" if context.sandbox.problem else "leaves" if outside else "inside"


def confinement(folder: Path, context: ToolContext, *, outside: bool = False) -> Confinement:
    inside = context.sandbox and placement(context, outside=outside) == "inside"
    return (
        context.sandbox.confine(context.workspace, folder, context.call_id)
        if context.sandbox and inside
        else Confinement()
    )


def environment_for(folder: Path, context: ToolContext, confined: Confinement) -> dict[str, str]:
    inherited = context.environment.for_sandbox() if confined.prefix else context.environment.for_command()
    variables = {name: value for name, value in inherited.items() if name not in _WAYS_TO_THE_TERMINAL}
    ours = {processes.MARKER_VARIABLE: context.marker, "PWD": str(folder)}
    return variables | _UNATTENDED | confined.variables | ours


def with_refusals(result: ToolResult, context: ToolContext) -> ToolResult:
    """Tell the model and the user what the sandbox has refused since they were last told."""
    if not context.sandbox or result.nested:
        return result
    sentences = []
    if refused := context.sandbox.take_refusals():
        entries = ", ".join(f'"{entry}"' for entry in refused)
        sentences.append(f"The sandbox refused to connect to {'; '.join(refused.values())}.")
        sentences.append(f"That is allowed once the user's config.json has {entries} in sandboxHosts.")
    if names := context.sandbox.take_set_aside():
        sentences.append(f"What would have been run outside the sandbox is set aside as {some_of(names, 5)}.")
    if not sentences:
        return result
    said = " ".join(sentences)
    return replace(result, output=f"{result.output}\n[{said}]", event=e.NoticeShown(said, "warning"))


class Shell:
    def __init__(
        self,
        command: str,
        folder: Path,
        context: ToolContext,
        *,
        outside: bool,
        stdin: IO[bytes] | None = None,
        variables: Mapping[str, str] = MappingProxyType({}),
        descriptors: tuple[int, ...] = (),
    ) -> None:
        self.output, self.exited = LiveOutput(context), asyncio.Event()
        self._context = context
        confined, loop = confinement(folder, context, outside=outside), asyncio.get_running_loop()
        try:
            self.process = subprocess.Popen(
                [*confined.prefix, shutil.which("bash") or "/bin/sh", "-c", command],
                cwd=folder,
                env={**environment_for(folder, context, confined), **variables},
                stdin=stdin or subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                pass_fds=descriptors,
                start_new_session=True,  # With no controlling terminal it can neither read the keyboard nor draw.
            )
        except BaseException:
            confined.release()
            raise

        def wait() -> None:
            self.process.wait()
            confined.release()
            with suppress(RuntimeError):  # the loop has closed
                loop.call_soon_threadsafe(self.exited.set)

        threading.Thread(target=wait, daemon=True).start()

    async def listen(self) -> None:
        pipe, _ = await asyncio.get_running_loop().connect_read_pipe(lambda: self.output, self.process.stdout)
        self._context.leftovers.adopt(self._context.marker, pipe)

    async def stop(self) -> None:
        """End it with all that it started. Nothing more of the line begins after this is called."""
        leader = self.process.pid if self.process.returncode is None else None  # Later the number may be another's.
        if leader:
            with suppress(OSError):
                os.killpg(leader, signal.SIGSTOP)  # Finding the rest takes a moment.
        find = partial(processes.marked, self._context.marker, leader)
        # A second interrupt must not leave them frozen.
        await asyncio.shield(asyncio.to_thread(processes.stop, find))
        with suppress(TimeoutError):
            await asyncio.wait_for(self.exited.wait(), 2)

    @property
    def ending(self) -> str:
        code = self.process.returncode
        return f"Exit code {code}" if code >= 0 else f"Killed by signal {-code}"
