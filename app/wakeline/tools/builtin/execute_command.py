import asyncio
import re
from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from pathlib import Path

from pydantic import Field

from wakeline.core.checks import remarks
from wakeline.core.errors import ToolError
from wakeline.core.intent import Intent
from wakeline.core.kept_output import KEPT_PATH
from wakeline.core.secrets import MARKER
from wakeline.core.state import CallOrigin
from wakeline.core.text import some_of, well_formed
from wakeline.core.values import Outcome
from wakeline.tools.builtin.check_job import read_job
from wakeline.tools.builtin.sandbox_report import with_sandbox_report
from wakeline.tools.execution.exit_codes import WatchedLine, watch
from wakeline.tools.execution.jobs import MOST_RUNNING, Foreground, Jobs
from wakeline.tools.execution.keyboard import KeyboardKind
from wakeline.tools.execution.lending import lending_when_needed
from wakeline.tools.execution.shells import Shell, placement
from wakeline.tools.execution.terminal_output import TerminalOutput
from wakeline.tools.tool import Action, Arguments, Tool, ToolContext, ToolResult, Unlisted

LONGEST_S = 3 * 3600
_LAST_LOOK_S = 0.1
_LONGEST_COMMAND_BYTES = 100_000  # Linux takes 128 KB in one argument.
_LOOKS_LIKE_THE_SANDBOX = re.compile(
    r"read-only file system|resource busy|network is unreachable|name resolution|resolve host|connection refused"
    r"|could not connect|failed to connect|EAI_AGAIN|ENOTFOUND|EROFS|tunnel.{0,20}failed|sandbox does not allow",
    re.IGNORECASE,
)
_VARIABLE_NAME = re.compile(r"\b[A-Z][A-Z0-9_]{3,}\b")
_STARTS_IN_THE_BACKGROUND = re.compile(r"(?<![&|>\\])&(?:\s|$)(?!.{0,1000}\b(?:wait|kill)\b)", re.DOTALL)


class CommandArguments(Arguments):
    command: str = Field(min_length=1)
    working_directory: str = "."
    timeout: float = Field(300, description="Seconds; 300 by default", gt=0)
    background: bool = Field(False, description="For a server or watcher")
    terminal: bool = Field(False, description="To type to it with check_job")
    outside_sandbox: bool = False
    require_confirmation: Unlisted[bool] = False

    @property
    def is_job(self) -> bool:
        return self.background or self.terminal


def _sandbox_hints(command: str, errors: str, context: ToolContext) -> Iterator[str]:
    """Yield each way in which the sandbox may have interfered. `errors` is the output of a command that failed."""
    if _LOOKS_LIKE_THE_SANDBOX.search(errors):
        wordings = "If it must run outside, set <outside_sandbox> to true", "If it must run outside, tell the user"
        yield f"The sandbox may be why.{context.advice('execute_command', *wordings)}"
    if errors:
        withheld = context.environment.for_command().keys() - context.environment.for_sandbox().keys()
        if names := sorted(withheld.intersection(_VARIABLE_NAME.findall(f"{command} {errors}"))):
            listed = some_of(names, most=3)
            yield f"The sandbox withholds variables unless the user's config.json has {listed} in passEnv"
    if _STARTS_IN_THE_BACKGROUND.search(command):
        advice = context.advice("execute_command", "To keep a server running, set <background> to true")
        yield f"In the sandbox, what a line starts with & ends with the line.{advice}"


async def _run(arguments: CommandArguments, folder: Path, context: ToolContext) -> ToolResult:
    outside = arguments.outside_sandbox
    job = None
    try:
        watched = await watch(arguments.command, context.find_checks(arguments.command))
        keyboard: KeyboardKind | None = "users" if context.terminal else None
        if arguments.is_job and context.jobs:
            _check_room_for_a_job(context.jobs, context)
            keyboard = "terminal" if arguments.terminal else "pipe"
            job = await context.jobs.start(watched, folder, context, outside=outside, keyboard=keyboard)
        else:
            shell = await Shell.start(
                watched.line, folder, context, outside=outside, keyboard=keyboard, descriptors=watched.descriptors
            )
    except asyncio.CancelledError:
        return ToolResult("Interrupted by the user before it began.", "interrupted")
    if job:
        return await read_job(job, context, wait_s=0)
    return await _follow(shell, watched, arguments, context)


def _check_room_for_a_job(jobs: Jobs, context: ToolContext) -> None:
    if jobs.is_full:
        advice = context.advice("", "Stop one with <check_job>.")
        raise ToolError(f"{MOST_RUNNING} jobs are running, which is the limit.{advice}")


def _offered_to_the_background(command: Foreground, context: ToolContext) -> AbstractContextManager[None]:
    """Let the user send it to the background, unless it is the check whose verdict a review waits for."""
    open_call = context.state.open_call(context.call_id)
    if context.jobs and open_call and open_call.origin is not CallOrigin.CHECK:
        return context.jobs.offering(command)
    return nullcontext()


async def _wait_within(limit: asyncio.Timeout, command: Foreground) -> None:
    try:
        async with limit:
            await command.wait()
    except TimeoutError:  # It may have ended in time and unnoticed, while wakeline was suspended.
        await asyncio.wait_for(command.wait(), _LAST_LOOK_S)


async def _follow(shell: Shell, watched: WatchedLine, arguments: CommandArguments, context: ToolContext) -> ToolResult:
    """Wait for a command in the foreground, and stop it if it times out or the user interrupts."""
    timeout_s = min(arguments.timeout, LONGEST_S)
    exit_code = None
    outcome: Outcome
    command = Foreground(shell, watched)
    limit = asyncio.timeout(timeout_s)
    try:
        await shell.listen()
        with _offered_to_the_background(command, context):
            async with lending_when_needed(command, limit):
                await _wait_within(limit, command)
    except TimeoutError:
        outcome = "failed"
        ending = f"Timed out after {timeout_s:g} s and was stopped.{_timeout_advice(timeout_s, context)}"
    except asyncio.CancelledError:
        outcome = "interrupted"
        ending = "Interrupted by the user and stopped. It may have run in part"
    else:
        exit_code = shell.process.returncode
        outcome = "failed" if exit_code else "ok"
        ending = "" if command.job else shell.ending
    if command.job:
        remark = "The user has sent it to the background, where it has no time limit"
        return await read_job(command.job, context, wait_s=0, remark=remark)
    if not shell.exited.is_set():
        await shell.stop()
    text = await shell.output.finish()

    sentences = [ending]
    if isinstance(shell.output, TerminalOutput) and shell.output.took_screen:
        sentences.append("What it showed on a screen of its own, as an editor or a pager does, is left out")
    if not shell.output.closed.is_set():
        sentences.append("It left a process in the background, whose further output is dropped")
    if placement(context, outside=arguments.outside_sandbox) == "inside":
        sentences += _sandbox_hints(arguments.command, text if exit_code else "", context)
    if kept := KEPT_PATH.search(arguments.command):
        advice = context.how_to_read_kept_output()
        sentences.append(f"{kept[0]} is on no disk, so no command can read it.{advice}".removesuffix("."))
    checks = watched.finish(exit_code)
    sentences += remarks(checks, exit_code)
    output = f"{text or '(no output)'}\n[{'. '.join(sentences)}]"
    return with_sandbox_report(ToolResult(output, outcome, exit_code=exit_code, checks=checks), context)


def _timeout_advice(timeout_s: float, context: ToolContext) -> str:
    wordings = ["Set <background> to true", "End the line with & and send its output to a file"]
    if timeout_s < LONGEST_S:
        wordings.insert(0, "Give a larger <timeout>, or set <background> to true")
    return context.advice("execute_command", *wordings)


def _prepare(arguments: CommandArguments, context: ToolContext) -> Action:
    command = arguments.command
    folder = context.workspace.resolve(arguments.working_directory)
    if not folder.is_dir():
        raise ToolError(f"{arguments.working_directory} is not a folder. Leave out working_directory.")
    if "\0" in command or well_formed(command) != command or len(command.encode()) > _LONGEST_COMMAND_BYTES:
        raise ToolError("A command must be text of at most 100 KB. Write it to a script, and run that.")
    if marker := MARKER.search(command):
        raise ToolError(f"{marker[0]} only stands for a secret. Have the command read it from its file or variable.")

    sandbox = placement(context, outside=arguments.outside_sandbox)
    summary = f"Run {command}"
    if folder != context.workspace.root:
        summary += f" (in {context.workspace.name(folder)})"
    manner = []
    if arguments.is_job:
        manner.append("in the background")
    if arguments.terminal:
        manner.append("with a terminal")
    if sandbox == "leaves":
        manner.append("outside the sandbox")
    if manner:
        summary += f" ({' '.join(manner)})"
    intent = Intent(
        "command",
        summary,
        preview=command,
        path=folder,
        command=command,
        sandbox=sandbox,
        background=arguments.is_job,
        confirm=arguments.require_confirmation,
    )
    return Action(intent, partial(_run, arguments, folder, context))


EXECUTE_COMMAND = Tool(
    "execute_command",
    "Run a shell command. Each gets a fresh bash in the workspace, with no keyboard, so use options that ask nothing.",
    CommandArguments,
    _prepare,
)
