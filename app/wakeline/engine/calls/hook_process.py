"""Running one hook's command. This needs no session, so an executor uses it too."""

import asyncio
import tempfile
from collections.abc import Iterable
from dataclasses import dataclass
from typing import IO

from wakeline.config.schema.hooks import Hook
from wakeline.core.text import one_line, to_json
from wakeline.core.values import HookPoint, Json
from wakeline.policy.tool_patterns import covers_tool, facts_for_hook
from wakeline.tools.execution.context import ExecutionContext
from wakeline.tools.execution.shells import Shell
from wakeline.tools.registry import parts_of
from wakeline.tools.traits import TRAITS


@dataclass(frozen=True, slots=True)
class HookResult:
    ending: str  # This says in words how the command ended.
    ok: bool
    output: str
    interrupt: asyncio.CancelledError | None  # The caller must raise this, once it has recorded the result.


def hooks_for_tool(hooks: Iterable[Hook], point: HookPoint, tool: str) -> list[Hook]:
    return [
        hook
        for hook in hooks
        if hook.point == point and any(covers_tool(pattern, tool, TRAITS) for pattern in hook.tools)
    ]


def facts_for_runs(hook: Hook, *, name: str, true_name: str, arguments: Json) -> list[Json]:
    """Return what a hook is told of a call, for each time that it runs. The model knows the tool as `name`.

    For a call that has parts it runs once for each file, and sees a call of the tool that it was written for.
    """
    runs = []
    for part in parts_of(true_name, arguments):
        tool = next((tool for tool in part if hooks_for_tool([hook], hook.point, tool)), next(iter(part)))
        seen = arguments | part[tool]
        runs.append({"tool": tool, "arguments": seen} | facts_for_hook(hook.tools, tool, seen, TRAITS))
    return runs or [{"tool": name, "arguments": arguments} | facts_for_hook(hook.tools, true_name, arguments, TRAITS)]


def file_argument(arguments: Json) -> str | None:
    """Return the path of the file that a call is about, or None if it names none."""
    path = arguments.get("file_path")
    return path if isinstance(path, str) and "\0" not in path else None


def reason_for_block(hook: Hook, output: str) -> str:
    return output or f"`{one_line(hook.command)}` gave no reason"


async def run_hook(
    hook: Hook,
    facts: Json,
    context: ExecutionContext,
    *,
    file: str | None,
    session_id: str | None = None,
    executor: str | None = None,
) -> HookResult:
    """Run the hook outside the sandbox, with the facts as JSON on its standard input and `file` in WAKELINE_FILE.

    It is stopped if it runs out of time, or if this task is cancelled.
    """
    root = context.workspace.root
    common_facts = {"event": hook.point, "session_id": session_id, "workspace": str(root), "executor": executor}
    try:
        shell = await _start(hook, common_facts | facts, context, file=file)
    except asyncio.CancelledError as error:
        return HookResult(ending="Interrupted", ok=False, output="", interrupt=error)

    ok = False
    interrupt = None
    try:
        await shell.listen()
        await asyncio.wait_for(shell.exited.wait(), hook.timeout_s)
        ending = shell.ending
        ok = shell.process.returncode == 0
    except TimeoutError:
        ending = f"Timed out after {hook.timeout_s:g} s"
    except asyncio.CancelledError as error:
        ending = "Interrupted"
        interrupt = error
    finally:
        if not shell.exited.is_set():
            await shell.stop()
    return HookResult(ending=ending, ok=ok, output=await shell.output.finish(), interrupt=interrupt)


async def _start(hook: Hook, facts: Json, context: ExecutionContext, *, file: str | None) -> Shell:
    workspace = context.workspace
    path = "" if file is None else str(await asyncio.to_thread(workspace.locate, file))
    with await asyncio.to_thread(_temporary_file_with, to_json(facts).encode() + b"\n") as stdin:
        variables = {"WAKELINE_FILE": path}
        return await Shell.start(hook.command, workspace.root, context, outside=True, stdin=stdin, variables=variables)


def _temporary_file_with(data: bytes) -> IO[bytes]:
    file = tempfile.TemporaryFile()  # noqa: SIM115
    file.write(data)
    file.seek(0)
    return file
