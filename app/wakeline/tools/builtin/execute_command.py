import asyncio
import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from pydantic import Field

from wakeline.core.checks import remarks
from wakeline.core.errors import ToolError
from wakeline.core.intent import Intent
from wakeline.core.secrets import MARKER
from wakeline.core.text import some_of, well_formed
from wakeline.core.tool_traits import ToolKind, ToolTraits
from wakeline.core.values import Outcome
from wakeline.tools.execution.exit_codes import watch
from wakeline.tools.execution.shells import Shell, placement, with_refusals
from wakeline.tools.tool import Action, Arguments, Tool, ToolContext, ToolResult, Unlisted

LONGEST_S = 3 * 3600
_LONGEST_COMMAND_BYTES = 100_000  # Linux takes 128 KB in one argument
_HIT_A_WALL = re.compile(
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
    outside_sandbox: bool = False
    require_confirmation: Unlisted[bool] = False


def _sandbox_hints(command: str, errors: str, context: ToolContext) -> Iterator[str]:
    """Say where the sandbox may have got in the way. `errors` is the output of a command that failed."""
    if _HIT_A_WALL.search(errors):
        wordings = "If it must run outside, set <outside_sandbox> to true", "If it must run outside, tell the user"
        yield f"The sandbox may be why.{context.advice('execute_command', *wordings)}"
    if errors:
        withheld = context.environment.for_command().keys() - context.environment.for_sandbox().keys()
        if names := sorted(withheld.intersection(_VARIABLE_NAME.findall(f"{command} {errors}"))):
            yield f"The sandbox withholds variables unless the user's config.json has {some_of(names, 3)} in passEnv"
    if _STARTS_IN_THE_BACKGROUND.search(command):
        advice = context.advice("execute_command", "To keep a server running, set <background> to true")
        yield f"In the sandbox, what a line starts with & ends with the line.{advice}"


async def _run(arguments: CommandArguments, folder: Path, context: ToolContext) -> ToolResult:
    try:
        watched = await watch(arguments.command, context)
    except asyncio.CancelledError:
        return ToolResult("Interrupted by the user before it began.", "interrupted")
    outside = arguments.outside_sandbox
    if arguments.background and context.jobs:
        return await context.jobs.start(arguments.command, watched, folder, context, outside=outside)
    shell = Shell(watched.line, folder, context, outside=outside, descriptors=watched.descriptors)
    seconds, code = min(arguments.timeout, LONGEST_S), None
    outcome: Outcome
    try:
        await shell.listen()
        await asyncio.wait_for(shell.exited.wait(), seconds)
    except TimeoutError:
        outcome = "failed"
        longer = ["Give a larger <timeout>, or set <background> to true"] if seconds < LONGEST_S else []
        in_background = "Set <background> to true", "End the line with & and send its output to a file"
        advice = context.advice("execute_command", *longer, *in_background)
        ending = f"Timed out after {seconds:g} s and was stopped.{advice}"
    except asyncio.CancelledError:
        outcome, ending = "interrupted", "Interrupted by the user and stopped. It may have run in part"
    else:
        code = shell.process.returncode
        outcome, ending = "failed" if code else "ok", shell.ending
    if not shell.exited.is_set():
        await shell.stop()
    text = await shell.output.finish()
    if not shell.output.closed.is_set():
        ending += ". It left a process in the background, whose further output is dropped"
    if placement(context, outside=outside) == "inside":
        ending = ". ".join([ending, *_sandbox_hints(arguments.command, text if code else "", context)])
    checks = watched.finish(code)
    ending = ". ".join([ending, *remarks(checks, code)])
    result = ToolResult(f"{text or '(no output)'}\n[{ending}]", outcome, exit_code=code, checks=checks)
    return with_refusals(result, context)


def _prepare(arguments: CommandArguments, context: ToolContext) -> Action:
    command, folder = arguments.command, context.workspace.resolve(arguments.working_directory)
    if not folder.is_dir():
        raise ToolError(f"{arguments.working_directory} is not a folder. Leave out working_directory.")
    if "\0" in command or well_formed(command) != command or len(command.encode()) > _LONGEST_COMMAND_BYTES:
        raise ToolError("A command must be text of at most 100 KB. Write it to a script, and run that.")
    if marker := MARKER.search(command):
        raise ToolError(f"{marker[0]} only stands for a secret. Have the command read it from its file or variable.")
    place = "" if folder == context.workspace.root else f" (in {context.workspace.name(folder)})"
    sandbox = placement(context, outside=arguments.outside_sandbox)
    how = " in the background" * arguments.background + " outside the sandbox" * (sandbox == "leaves")
    intent = Intent(
        "command",
        f"Run {command}{place}{how and f' ({how[1:]})'}",
        command,
        folder,
        command,
        sandbox=sandbox,
        background=arguments.background,
        confirm=arguments.require_confirmation,
    )
    return Action(intent, partial(_run, arguments, folder, context))


EXECUTE_COMMAND = Tool(
    "execute_command",
    "Run a shell command. Each gets a fresh bash in the workspace, with no keyboard, so use options that ask nothing. "
    "Gives the output and the exit code.",
    CommandArguments,
    _prepare,
    traits=ToolTraits(
        kind=ToolKind.SHELL,
        function_only=True,
        aliases=(
            "Bash",
            "shell",
            "run_code",
            "local_shell",
            "shell_command",
            "exec_command",
            "run_shell_command",
            "run_terminal_cmd",
        ),
        argument_aliases={"command": ("cmd",), "background": ("run_in_background",)},
        hook_arguments={"background": "run_in_background"},
        approval_title="Run this command",
        preview_language="bash",
    ),
)
