"""A flow's code node: one function, called in a process of its own."""

import asyncio
import hashlib
import json
import shlex
import sys
import tempfile
from pathlib import Path
from typing import IO

from pydantic import Field

from wakeline.config import environment
from wakeline.core.cancellation import postpone_cancellation
from wakeline.core.errors import ToolError
from wakeline.core.intent import Intent
from wakeline.core.text import count, one_line, size
from wakeline.core.values import Json
from wakeline.tools.builtin.execute_command import LONGEST_S
from wakeline.tools.execution.kernel_process import project_python
from wakeline.tools.execution.shells import Shell, placement
from wakeline.tools.tool import Action, Arguments, Tool, ToolContext, ToolResult

_SCRIPT = Path(__file__).parents[1] / "execution" / "kernel" / "transform.py"
_LARGEST_RESULT_BYTES = 10_000_000


class CodeArguments(Arguments):
    code: str = Field(max_length=1_000_000)
    function: str = "transform"
    input: Json = Field(default_factory=dict)
    full_access: bool = False
    timeout_s: float = Field(10, gt=0)


def _prepare(arguments: CodeArguments, context: ToolContext) -> Action:
    if context.state.settings.executor:
        raise ToolError("Code nodes run only on this machine, and an executor is in use. /executor off ends that.")
    if arguments.full_access and not environment.code_has_full_access():
        raise ToolError("It asks for full_access, which needs WAKELINE_CODE_FULL_ACCESS=1.")
    identity = json.dumps([arguments.code, arguments.function, arguments.full_access])
    lines = arguments.code.strip().split("\n")
    title = "Python with full access" if arguments.full_access else "Python"
    intent = Intent(
        "command",
        f"{title}: … {one_line(lines[-1], limit=80)} ({count(len(lines), 'line')})",
        preview=arguments.code,
        path=context.workspace.root,
        code=hashlib.sha256(identity.encode()).hexdigest()[:32],
        repeatable=not arguments.full_access,  # It can only compute.
        sandbox=placement(context),
    )
    return Action(intent, lambda: _run(arguments, context))


def _file_with(data: bytes) -> IO[bytes]:
    file = tempfile.TemporaryFile()  # noqa: SIM115
    file.write(data)
    file.seek(0)
    return file


def _command(root: Path, *, full_access: bool) -> str:
    python = [str(project_python(root))] if full_access else [sys.executable, "-I", "-S"]
    return "exec " + shlex.join([*python, str(_SCRIPT)])


async def _run(arguments: CodeArguments, context: ToolContext) -> ToolResult:
    root = context.workspace.root
    limit_s = min(arguments.timeout_s, LONGEST_S)
    # The file is the script's standard input, and then holds its result, which nothing that it prints can spoil.
    request = json.dumps(arguments.model_dump() | {"timeout_s": limit_s}).encode()
    with await postpone_cancellation(asyncio.to_thread(_file_with, request)) as file:
        try:
            command = await asyncio.to_thread(_command, root, full_access=arguments.full_access)
            shell = await Shell.start(command, root, context, outside=False, stdin=file)
        except asyncio.CancelledError:
            return ToolResult("Interrupted by the user before it began.", "interrupted")
        try:
            await shell.listen()
            await asyncio.wait_for(shell.exited.wait(), limit_s)
        except TimeoutError:
            return ToolResult(f"It was stopped after {limit_s:g} s. A pin called timeout_s allows longer.", "failed")
        except asyncio.CancelledError:
            return ToolResult("Interrupted by the user and stopped. It may have run in part.", "interrupted")
        finally:
            if not shell.exited.is_set():
                await shell.stop()
        printed = await shell.output.finish()
        file.seek(0)
        result = file.read(_LARGEST_RESULT_BYTES + 1)
    if shell.process.returncode or not result:
        return ToolResult(printed.strip() or f"It gave no result. {shell.ending}.", "failed")
    if len(result) > _LARGEST_RESULT_BYTES:
        return ToolResult(f"Its result is over the limit of {size(_LARGEST_RESULT_BYTES)}.", "failed")
    return ToolResult(result.decode(errors="replace"))


NODE_CODE = Tool("execute_python", "Call a code node's function.", CodeArguments, _prepare)
