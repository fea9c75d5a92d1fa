"""Running the user's hooks. One can stop a call or add to what the model sees, and can never allow anything."""

import asyncio
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import AbstractAsyncContextManager, nullcontext
from itertools import takewhile
from typing import Any, NamedTuple

from wakeline.config.schema.hooks import Hook
from wakeline.config.secrets.child_environment import ChildEnvironment
from wakeline.core import events as e
from wakeline.core.state import OpenCall, State
from wakeline.core.values import HookPoint, Json
from wakeline.core.versions import is_of_a_file
from wakeline.engine.calls.hook_process import facts_for_runs, file_argument, hooks_for_tool, reason_for_block, run_hook
from wakeline.engine.calls.result_size import result_room
from wakeline.engine.disk import append_and_sync
from wakeline.engine.rewind.checkpoints import Recording
from wakeline.engine.rewind.sources import Source
from wakeline.engine.runtime import Runtime
from wakeline.tools.builtin.execute_command import EXECUTE_COMMAND
from wakeline.tools.execution.context import ExecutionContext
from wakeline.tools.tool import Tool

_MOST_OUTPUT_CHARACTERS = 8000


class HookedCall(NamedTuple):
    """A call as hooks are told of it. One that also counts as a command has two of these."""

    name: str  # The model knows the tool by this name.
    true_name: str  # Hooks choose by this one.
    arguments: Json


def forms_of(name: str, tool: Tool[Any], arguments: Json, *, command: Json | None) -> list[HookedCall]:
    """Return the forms of a call for hooks. The first is the command that it counts as, if there is one."""
    own = HookedCall(name, tool.true_name, tool.normalise(arguments))
    if command:
        return [HookedCall(EXECUTE_COMMAND.name, EXECUTE_COMMAND.name, command), own]
    return [own]


def _hooks_with_facts(runtime: Runtime, point: HookPoint, forms: Sequence[HookedCall]) -> Iterator[tuple[Hook, Json]]:
    """Yield each run of a hook that covers a form of the call, with the facts of the first form that it covers."""
    for hook in runtime.setup.config.hooks:
        for form in forms:
            if hooks_for_tool([hook], point, form.true_name):
                for facts in facts_for_runs(hook, name=form.name, true_name=form.true_name, arguments=form.arguments):
                    yield hook, facts
                break


async def before_tool(runtime: Runtime, open_call: OpenCall, forms: Sequence[HookedCall]) -> str | None:
    """Run the beforeTool hooks, and say why one blocks the call, if it does. So does one that runs out of time."""
    passed = Counter(open_call.hooks_passed)
    for hook, facts in _hooks_with_facts(runtime, "beforeTool", forms):
        if passed[hook.command]:  # The runs come in the same order each time, so those that have passed are the first.
            passed[hook.command] -= 1
            continue
        finished = await _run_and_record(runtime, hook, facts, call_id=open_call.call.id)
        if not finished.ok:
            return f"blocked by your hook ({finished.ending.lower()}): {reason_for_block(hook, finished.output)}"
    return None


async def after_tool(runtime: Runtime, forms: Sequence[HookedCall], result: e.CallFinished) -> None:
    """Run the afterTool hooks. A file that the call has deleted gets none, as a formatter would only fail on it."""
    deleted = {change.path for change in result.changes if change.after is None}
    workspace = runtime.workspace

    async def is_deleted(file: str) -> bool:
        return await asyncio.to_thread(lambda: workspace.name(workspace.locate(file))) in deleted

    for hook, call_facts in _hooks_with_facts(runtime, "afterTool", forms):
        file = file_argument(call_facts["arguments"])
        if file and deleted and await is_deleted(file):
            continue
        facts = call_facts | {"outcome": result.outcome, "output": result.output}
        await _run_and_record(runtime, hook, facts, call_id=result.call_id)


async def turn_end(runtime: Runtime) -> None:
    """Run the turnEnd hooks, if the turn has ended by itself."""
    turn = runtime.state.turn
    if not turn or turn.status not in ("completed", "failed", "limit"):
        return
    facts = {"status": turn.status, "response": turn.response, "files_changed": sorted(turn.files_changed)}
    for hook in runtime.setup.config.hooks:
        if hook.point == "turnEnd":
            await _run_and_record(runtime, hook, facts, call_id="")


async def _run_and_record(runtime: Runtime, hook: Hook, facts: Json, *, call_id: str) -> e.HookFinished:
    journal = runtime.journal
    executor = journal.state.settings.executor or None
    file = None if executor else file_argument(facts.get("arguments", {}))  # An executor's files are not here.
    files = facts.get("files_changed", []) if file is None else [file]
    context = _context_for_hook(runtime)

    async with _record_changes(runtime, hook, files, call_id) as recording:
        started = await append_and_sync(journal, e.HookStarted(hook.point, hook.command, call_id), runtime.thread)
        began = time.monotonic()
        result = await run_hook(hook, facts, context, file=file, session_id=journal.id, executor=executor)
        recording.output = result.output

    finished = e.HookFinished(
        point=hook.point,
        command=hook.command,
        call_id=call_id,
        ending=result.ending,
        ok=result.ok,
        output=result.output,
        duration_s=round(time.monotonic() - began, 3),
        changed=_files_changed_since(runtime.state, started.seq),
    )
    runtime.append(finished)
    if result.interrupt:
        raise result.interrupt
    return finished


def _context_for_hook(runtime: Runtime) -> ExecutionContext:
    journal = runtime.journal
    return ExecutionContext(
        runtime.workspace,
        journal.secrets,
        room=min(result_room(runtime.state), _MOST_OUTPUT_CHARACTERS),
        marker=f"{journal.id}/h{journal.state.seq:08x}",
        environment=ChildEnvironment.of(runtime.setup.config, journal.state.settings.provider),
        leftovers=runtime.services.leftovers,
        outputs=runtime.services.outputs,
    )


def _record_changes(
    runtime: Runtime, hook: Hook, files: list[str], call_id: str
) -> AbstractAsyncContextManager[Recording]:
    """Count a formatter's changes as the turn's, or a rewind would take each for an edit of the user's."""
    if hook.point == "beforeTool":
        return nullcontext(Recording())
    source = Source("\n".join([hook.command, *files]), runtime.workspace.root)
    return runtime.services.checkpoints.around_command((call_id, runtime.thread), source)


def _files_changed_since(state: State, seq: int) -> tuple[str, ...]:
    names: list[str] = []
    for record in takewhile(lambda record: record.seq > seq, reversed(state.history)):
        if isinstance(record.event, e.FilesChanged):
            names += [delta.shown for delta in record.event.changes if is_of_a_file(delta)]
    return tuple(names)
