"""Starting a shell that cannot reach the user's keyboard, in the sandbox or not, and following it to its end."""

import asyncio
import os
import shutil
import signal
import subprocess
import threading
from collections.abc import Mapping
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path
from types import MappingProxyType
from typing import IO, Literal, Self

from wakeline.core.cancellation import postpone_cancellation
from wakeline.tools.execution import processes
from wakeline.tools.execution.context import ExecutionContext
from wakeline.tools.execution.keyboard import Keyboard, KeyboardKind
from wakeline.tools.execution.output import LiveOutput
from wakeline.tools.execution.sandbox import Confinement
from wakeline.tools.execution.terminal_output import TerminalOutput

Placement = Literal["inside", "leaves", "unavailable"]

_WAIT_AFTER_STOP_S = 2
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
_WITH_A_TERMINAL = {
    "PYTHON_BASIC_REPL": "1",  # The other one redraws its line, and indents what is typed.
    "HISTFILE": "",  # What the model types is no part of the user's history.
    "NODE_REPL_HISTORY": "",
}
# With no pager, all of `!git log` goes into the chat and to the model. Otherwise the user's variables stay as they are.
_FOR_THE_USER = {name: _UNATTENDED[name] for name in ("PAGER", "GIT_PAGER", "GIT_OPTIONAL_LOCKS", "PYTHONUNBUFFERED")}
_TERMINAL_VARIABLES = frozenset({"GPG_TTY", "SSH_TTY"})  # With these a command could find our terminal.


def placement(context: ExecutionContext, *, outside: bool = False) -> Placement | None:
    """Return where a command would run, or None if the sandbox is off. It may have asked to run `outside`."""
    if not context.sandbox:
        return None
    if context.sandbox.problem:
        return "unavailable"
    return "leaves" if outside else "inside"


async def confine(folder: Path, context: ExecutionContext, *, outside: bool = False) -> Confinement | None:
    """Prepare the sandbox for a process in `folder`. Return None if the process is not to run in it."""
    if context.sandbox and placement(context, outside=outside) == "inside":
        return await context.sandbox.confine(context.workspace, folder, context.call_id)
    return None


def environment_for(folder: Path, context: ExecutionContext, confinement: Confinement | None) -> dict[str, str]:
    inherited = context.environment.for_sandbox() if confinement else context.environment.for_command()
    variables = {name: value for name, value in inherited.items() if name not in _TERMINAL_VARIABLES}
    variables |= _FOR_THE_USER if context.terminal else _UNATTENDED
    if confinement:
        variables |= confinement.variables
    return variables | {processes.MARKER_VARIABLE: context.marker, "PWD": str(folder)}


class Shell:
    """A command line that is running. Call `listen` next, or its output is not read."""

    def __init__(
        self,
        command: str,
        folder: Path,
        context: ExecutionContext,
        *,
        loop: asyncio.AbstractEventLoop,
        confinement: Confinement | None,
        stdin: IO[bytes] | None,
        keyboard: KeyboardKind | None,
        variables: Mapping[str, str],
        descriptors: tuple[int, ...],
    ) -> None:
        """Use `start`, which confines the command first and calls this on a thread."""
        terminal = context.terminal if keyboard == "users" else None
        self.output = TerminalOutput(context, terminal) if terminal else LiveOutput(context)
        self.exited = asyncio.Event()
        self.context = context
        self.folder = folder
        self.keyboard: Keyboard | None = None
        self._confinement = confinement
        self._is_listening = False
        prefix = confinement.prefix if confinement else []
        source: IO[bytes] | int = stdin or subprocess.DEVNULL
        destination = subprocess.PIPE
        with ExitStack() as in_any_case, ExitStack() as on_failure:
            on_failure.callback(self._release)
            if keyboard:
                self.keyboard = Keyboard(keyboard, terminal.size_in_chat) if terminal else Keyboard(keyboard)
                on_failure.callback(self.keyboard.close)
                source = self.keyboard.their_end
                in_any_case.callback(os.close, source)
                prefix = [*prefix, *self.keyboard.prefix]
                if self.keyboard.is_terminal:
                    destination = source
                    added = {"GPG_TTY": os.ttyname(source)} if terminal else _WITH_A_TERMINAL
                    variables = {**added, **variables}
            self.process = subprocess.Popen(
                [*prefix, shutil.which("bash") or "/bin/sh", "-c", command],
                cwd=folder,
                env={**environment_for(folder, context, confinement), **variables},
                stdin=source,
                stdout=destination,
                stderr=subprocess.STDOUT,
                pass_fds=descriptors,
                start_new_session=True,  # Without our terminal it can neither read the user's keyboard nor draw.
            )
            on_failure.pop_all()
        threading.Thread(target=self._wait_for_exit, args=[loop], daemon=True).start()

    @classmethod
    async def start(
        cls,
        command: str,
        folder: Path,
        context: ExecutionContext,
        *,
        outside: bool,
        stdin: IO[bytes] | None = None,
        keyboard: KeyboardKind | None = None,
        variables: Mapping[str, str] = MappingProxyType({}),
        descriptors: tuple[int, ...] = (),
    ) -> Self:
        """Start a command, in the sandbox if that is on. If this is cancelled, the command has not begun."""
        await asyncio.sleep(0)  # An interrupt that has been held back lands here.
        confinement = await confine(folder, context, outside=outside)
        starting = asyncio.to_thread(
            cls,
            command,
            folder,
            context,
            loop=asyncio.get_running_loop(),
            confinement=confinement,
            stdin=stdin,
            keyboard=keyboard,
            variables=variables,
            descriptors=descriptors,
        )
        return await postpone_cancellation(starting)

    def _wait_for_exit(self, loop: asyncio.AbstractEventLoop) -> None:
        self.process.wait()
        self._release()
        with suppress(RuntimeError):  # The loop has closed.
            loop.call_soon_threadsafe(self.exited.set)

    def _release(self) -> None:
        if self._confinement:
            self._confinement.release()

    async def listen(self) -> None:
        """Begin to read the command's output, unless that has begun."""
        if self._is_listening:
            return
        self._is_listening = True
        screen = self.process.stdout
        if self.keyboard:
            screen = screen or os.fdopen(os.dup(self.keyboard.our_end.fileno()), "rb", buffering=0)
            await self.keyboard.connect()
        pipe, _ = await asyncio.get_running_loop().connect_read_pipe(lambda: self.output, screen)
        self.context.leftovers.adopt(self.context.marker, pipe)

    @property
    def is_confined(self) -> bool:
        return self._confinement is not None

    async def interrupt(self) -> None:
        """Do what Ctrl+C does."""
        if self.keyboard and self.keyboard.is_terminal:
            self.keyboard.press_ctrl_c()
        elif self.process.returncode is None:
            # The first two in a sandbox are bubblewrap's own, whose end would kill the rest.
            spared_generations = 2 if self.is_confined else 0
            await asyncio.to_thread(processes.interrupt, self.process.pid, spared_generations=spared_generations)

    async def stop(self) -> None:
        """End the command with all that it started. Nothing more of the line begins after this is called."""
        leader = self.process.pid if self.process.returncode is None else None  # Later the number may be another's.
        if leader:
            with suppress(OSError):
                os.killpg(leader, signal.SIGSTOP)  # Finding the rest takes a moment.
        find = partial(processes.find_marked, self.context.marker, leader)
        # A second interrupt must not leave them frozen.
        await asyncio.shield(asyncio.to_thread(processes.stop, find))
        with suppress(TimeoutError):
            await asyncio.wait_for(self.exited.wait(), _WAIT_AFTER_STOP_S)

    @property
    def ending(self) -> str:
        """How the command ended, in words."""
        code = self.process.returncode
        return f"Exit code {code}" if code >= 0 else f"Killed by signal {-code}"
