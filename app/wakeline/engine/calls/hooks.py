"""Running the user's hooks. One can stop a call or add to what the model sees, and can never allow anything."""

import asyncio
import tempfile
import time
from contextlib import nullcontext
from itertools import takewhile

from wakeline.config.schema.hooks import Hook
from wakeline.config.secrets.child_environment import ChildEnvironment
from wakeline.core import events as e
from wakeline.core.state import OpenCall
from wakeline.core.text import one_line, to_json
from wakeline.core.values import HookPoint, Json
from wakeline.core.versions import is_of_a_file
from wakeline.engine.calls.result_size import result_room
from wakeline.engine.disk import append_and_sync
from wakeline.engine.rewind.checkpoints import Recording
from wakeline.engine.rewind.sources import Source
from wakeline.engine.runtime import Runtime
from wakeline.policy.tool_patterns import covers_tool, facts_for_hook
from wakeline.tools.execution.shells import Shell
from wakeline.tools.registry import TRAITS
from wakeline.tools.tool import ToolContext

_MOST_OUTPUT = 8000


def hooks_for(runtime: Runtime, point: HookPoint, tool: str = "") -> list[Hook]:
    hooks = (hook for hook in runtime.setup.config.hooks if hook.point == point)
    return [hook for hook in hooks if not tool or any(covers_tool(pattern, tool, TRAITS) for pattern in hook.tools)]


async def before_tool(runtime: Runtime, open_call: OpenCall, tool: str, arguments: Json) -> str | None:
    """Why the call is blocked, if it is. A hook that fails or runs out of time has not let it by."""
    for hook in hooks_for(runtime, "beforeTool", tool):
        if hook.command not in open_call.hooks_passed:
            facts = {"tool": open_call.call.name, "arguments": arguments} | facts_for_hook(
                hook.tools, tool, arguments, TRAITS
            )
            if not (finished := await _run(runtime, hook, open_call.call.id, facts)).ok:
                said = finished.output or f"`{one_line(hook.command)}` gave no reason"
                return f"blocked by your hook ({finished.ending.lower()}): {said}"
    return None


async def after_tool(runtime: Runtime, tool: str, arguments: Json, result: e.CallFinished) -> None:
    facts = {"tool": result.tool, "arguments": arguments, "outcome": result.outcome, "output": result.output}
    for hook in hooks_for(runtime, "afterTool", tool):
        await _run(runtime, hook, result.call_id, facts | facts_for_hook(hook.tools, tool, arguments, TRAITS))


async def turn_end(runtime: Runtime) -> None:
    if (turn := runtime.state.turn) and turn.status in ("completed", "failed", "limit"):
        facts = {"status": turn.status, "response": turn.response, "files_changed": sorted(turn.files_changed)}
        for hook in hooks_for(runtime, "turnEnd"):
            await _run(runtime, hook, "", facts)


async def _run(runtime: Runtime, hook: Hook, call_id: str, facts: Json) -> e.HookFinished:
    journal, root, settings = runtime.journal, runtime.workspace.root, runtime.journal.state.settings
    facts = {
        "event": hook.point,
        "session_id": journal.id,
        "workspace": str(root),
        "executor": settings.executor or None,
    } | facts
    path = facts.get("arguments", {}).get("file_path")
    is_here = isinstance(path, str) and "\0" not in path and not settings.executor
    context = ToolContext(
        runtime.workspace,
        journal.secrets,
        min(result_room(runtime.state), _MOST_OUTPUT),
        marker=f"{journal.id}/h{journal.state.seq:08x}",
        environment=ChildEnvironment.of(runtime.setup.config, settings.provider),
        leftovers=runtime.services.leftovers,
    )
    # A formatter's changes belong to the turn, or each would look like an edit of the user's to a rewind.
    files = [path] if is_here else facts.get("files_changed", [])
    source = Source("\n".join([hook.command, *files]), root)
    recorder = (
        nullcontext(Recording())
        if hook.point == "beforeTool"
        else runtime.services.checkpoints.around_command((call_id, runtime.thread), source)
    )
    interrupt = None
    async with recorder as recording:
        started = await append_and_sync(journal, e.HookStarted(hook.point, hook.command, call_id), runtime.thread)
        began = time.monotonic()
        with tempfile.TemporaryFile() as stdin:
            stdin.write(to_json(facts).encode() + b"\n")
            stdin.seek(0)
            variables = {"WAKELINE_FILE": str(runtime.workspace.locate(path)) if is_here else ""}
            shell = Shell(hook.command, root, context, outside=True, stdin=stdin, variables=variables)
        try:
            await shell.listen()
            await asyncio.wait_for(shell.exited.wait(), hook.timeout_s)
            ending, ok = shell.ending, not shell.process.returncode
        except TimeoutError:
            ending, ok = f"Timed out after {hook.timeout_s:g} s", False
        except asyncio.CancelledError as error:
            ending, ok, interrupt = "Interrupted", False, error
        if not shell.exited.is_set():
            await shell.stop()
        output = recording.output = await shell.output.finish()
    since = takewhile(lambda record: record.seq > started.seq, reversed(runtime.state.history))
    deltas = (delta for record in since if isinstance(record.event, e.FilesChanged) for delta in record.event.changes)
    changed = tuple(delta.shown for delta in deltas if is_of_a_file(delta))
    duration_s = round(time.monotonic() - began, 3)
    runtime.append(event := e.HookFinished(hook.point, hook.command, call_id, ending, ok, output, duration_s, changed))
    if interrupt:
        raise interrupt
    return event
