"""Running this machine's beforeTool hooks, where there is no session to record them in."""

import asyncio
import tempfile
from collections.abc import Iterable

from wakeline.config.schema.hooks import Hook
from wakeline.core.text import one_line, to_json
from wakeline.core.values import Json
from wakeline.policy.tool_patterns import covers_tool, facts_for_hook
from wakeline.tools.execution.shells import Shell
from wakeline.tools.registry import TRAITS
from wakeline.tools.tool import ToolContext


async def before_tool(hooks: Iterable[Hook], tool: str, arguments: Json, context: ToolContext) -> str | None:
    """Say why the call is blocked, if it is. A hook that fails or runs out of time has not let it by."""
    for hook in hooks:
        if hook.point == "beforeTool" and any(covers_tool(pattern, tool, TRAITS) for pattern in hook.tools):
            shell = _start(hook, tool, arguments, context)
            ending = await _failure(shell, hook.timeout_s)
            output = await shell.output.finish()
            if ending:
                return f"blocked by its hook ({ending}): {output or f'`{one_line(hook.command)}` gave no reason'}"
    return None


def _start(hook: Hook, tool: str, arguments: Json, context: ToolContext) -> Shell:
    root, path = context.workspace.root, arguments.get("file_path")
    facts: Json = {"event": hook.point, "session_id": None, "workspace": str(root), "executor": None}
    facts |= {"tool": tool, "arguments": arguments} | facts_for_hook(hook.tools, tool, arguments, TRAITS)
    file = str(context.workspace.locate(path)) if isinstance(path, str) and "\0" not in path else ""
    with tempfile.TemporaryFile() as stdin:
        stdin.write(to_json(facts).encode() + b"\n")
        stdin.seek(0)
        return Shell(hook.command, root, context, outside=True, stdin=stdin, variables={"WAKELINE_FILE": file})


async def _failure(shell: Shell, timeout_s: float) -> str:
    """Wait for the hook, and say how it failed. Empty if it did not."""
    try:
        await shell.listen()
        await asyncio.wait_for(shell.exited.wait(), timeout_s)
    except TimeoutError:
        return f"timed out after {timeout_s:g} s"
    finally:
        if not shell.exited.is_set():
            await shell.stop()
    return shell.ending.lower() if shell.process.returncode else ""
