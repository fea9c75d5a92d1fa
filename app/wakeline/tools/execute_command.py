import asyncio
import os
import shutil
import subprocess
import threading
from contextlib import suppress
from functools import partial
from pathlib import Path

from pydantic import Field

from wakeline.core.errors import ToolError
from wakeline.core.intent import Intent
from wakeline.core.secrets import MARKER
from wakeline.core.text import well_formed
from wakeline.core.values import Outcome
from wakeline.tools import processes
from wakeline.tools.output import LiveOutput
from wakeline.tools.tool import Action, Arguments, Tool, ToolContext, ToolResult, Unlisted

LONGEST_S = 3 * 3600
_LONGEST_COMMAND_BYTES = 100_000  # Linux takes 128 KB in one argument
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


class CommandArguments(Arguments):
    command: str = Field(min_length=1)
    working_directory: str = "."
    timeout: float = Field(300, description="Seconds; 300 by default", gt=0)
    capture_output: Unlisted[bool] = True
    require_confirmation: Unlisted[bool] = False
    allow_dangerous: Unlisted[bool] = False


def environment_for(folder: Path, context: ToolContext) -> dict[str, str]:
    hidden = context.hidden_variables | _WAYS_TO_THE_TERMINAL
    environment = {name: value for name, value in os.environ.items() if name not in hidden}
    return environment | _UNATTENDED | {processes.MARKER_VARIABLE: context.marker, "PWD": str(folder)}


def _start(command: str, folder: Path, context: ToolContext) -> "subprocess.Popen[bytes]":
    return subprocess.Popen(
        [shutil.which("bash") or "/bin/sh", "-c", command],
        cwd=folder,
        env=environment_for(folder, context),
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        start_new_session=True,  # With no controlling terminal it can neither read the keyboard nor draw.
    )


async def _run(arguments: CommandArguments, folder: Path, context: ToolContext) -> ToolResult:
    loop, exited, output = asyncio.get_running_loop(), asyncio.Event(), LiveOutput(context)
    shell = _start(arguments.command, folder, context)

    def wait() -> None:
        shell.wait()
        with suppress(RuntimeError):  # the loop has closed
            loop.call_soon_threadsafe(exited.set)

    threading.Thread(target=wait, daemon=True).start()
    seconds = min(arguments.timeout, LONGEST_S)
    outcome: Outcome
    try:
        pipe, _ = await loop.connect_read_pipe(lambda: output, shell.stdout)
        context.leftovers.adopt(context.marker, pipe)
        await asyncio.wait_for(exited.wait(), seconds)
    except TimeoutError:
        outcome = "failed"
        ending = f"Timed out after {seconds:g} s and was stopped. If it needs longer, give a larger timeout"
    except asyncio.CancelledError:
        outcome, ending = "interrupted", "Interrupted by the user and stopped. It may have run in part"
    else:
        outcome, code = "ok" if shell.returncode == 0 else "failed", shell.returncode
        ending = f"Exit code {code}" if code >= 0 else f"Killed by signal {-code}"
    if not exited.is_set():
        await asyncio.to_thread(processes.stop, partial(processes.marked, context.marker, shell.pid))
    text = await output.finish()
    if not output.closed.is_set():
        ending += ". It left a process in the background, whose further output is dropped"
    return ToolResult(f"{text or '(no output)'}\n[{ending}]", outcome)


def _prepare(arguments: CommandArguments, context: ToolContext) -> Action:
    command, folder = arguments.command, context.workspace.resolve(arguments.working_directory)
    if not folder.is_dir():
        raise ToolError(f"{arguments.working_directory} is not a folder. Leave out working_directory.")
    if "\0" in command or well_formed(command) != command or len(command.encode()) > _LONGEST_COMMAND_BYTES:
        raise ToolError("A command must be text of at most 100 KB. Write it to a script, and run that.")
    if marker := MARKER.search(command):
        raise ToolError(f"{marker[0]} only stands for a secret. Have the command read it from its file or variable.")
    place = "" if folder == context.workspace.root else f" (in {context.workspace.name(folder)})"
    intent = Intent("command", f"Run {command}{place}", command, folder, command=command)
    return Action(intent, partial(_run, arguments, folder, context))


EXECUTE_COMMAND = Tool(
    "execute_command",
    "Run a shell command. Each gets a fresh bash in the workspace, with no keyboard, so use options that ask nothing. "
    "Gives the output and the exit code.",
    CommandArguments,
    _prepare,
)
