"""Giving a result to calls that a crash or an interruption left open, without running anything."""

from contextlib import suppress
from pathlib import Path

from wakeline.config.disk.atomic_write import remove_drafts
from wakeline.core import events as e
from wakeline.core.state import OpenCall
from wakeline.core.tokens import clipped
from wakeline.core.values import FileChange, Outcome
from wakeline.engine.calls.result_size import result_room
from wakeline.engine.delegation import reports
from wakeline.engine.runtime import Runtime, ThreadRuntime
from wakeline.tools.files.writer import hash_on_disk

_MAY_HAVE_RUN = (
    "This call may have run, in whole or in part: wakeline stopped before its result was recorded. It was not run "
    "again. Check what it did before you repeat it."
)
_AFTER_DOUBT = "This call never ran, because it may depend on the one before, whose outcome is unknown."


def _close(
    runtime: Runtime, open_call: OpenCall, outcome: Outcome, output: str, change: FileChange | None = None
) -> None:
    seen, changed = ((change.path, change.after), change.path) if change else (None, None)
    runtime.append(e.CallFinished(open_call.call.id, open_call.call.name, outcome, output, seen=seen, changed=changed))


def _edit_happened(change: FileChange, path: Path) -> bool | None:
    remove_drafts(path)
    with suppress(OSError):
        return {change.before: False, change.after: True}.get(hash_on_disk(path))
    return None


async def find_unrecorded(runtime: Runtime) -> None:
    """What the calls that a crash left open had done to the files. The sooner it looks, the less is in doubt."""
    for open_call in runtime.state.calls:
        started = open_call.started
        resting = runtime.services.interpreter.holds(open_call.call.id) or any(
            c.cell == open_call.call.id for c in runtime.state.calls
        )
        if (
            started
            and started.effect in ("edit", "command", "mcp")
            and not started.remote
            and not resting
            and open_call.is_agents
        ):
            await runtime.services.safeguards.repair(started.history, {})
            await runtime.services.checkpoints.recover(open_call, runtime.thread, runtime.workspace)
    for subagent in runtime.state.subagents:
        await find_unrecorded(ThreadRuntime(runtime, subagent.thread))


def settle_started(runtime: Runtime) -> None:
    """Settle what started and has no result. A read, or an edit that left no trace, stays open to be carried on."""
    for open_call in runtime.state.calls:
        started = open_call.started
        if not open_call.doubtful and (not started or started.repeatable):
            continue
        # A cell may be waiting for a tool. Even if the cell has gone that call comes first, and its result is told.
        if not (open_call := runtime.state.open_call(open_call.call.id) or open_call).doubtful and (
            runtime.services.interpreter.holds(open_call.call.id)
            or any(c.cell == open_call.call.id for c in runtime.state.calls)
        ):
            continue
        change = started.change if started else None
        happened = _edit_happened(change, runtime.workspace.locate(change.path)) if change else None
        if change and happened:
            _close(runtime, open_call, "ok", f"The change to {change.path} was made before wakeline stopped.", change)
        elif happened is None:
            # The later calls first: a crash in here must not leave them looking free to run.
            calls = runtime.state.calls
            for later in calls[calls.index(open_call) + 1 :] if open_call in calls else ():
                if (
                    later.call.id != open_call.cell
                    and not later.doubtful
                    and not (later.started and not later.started.repeatable)
                ):
                    _close(runtime, later, "not_run", _AFTER_DOUBT)
            _close(runtime, open_call, "may_have_run", _MAY_HAVE_RUN + _last_nested(open_call))


def _last_nested(cell: OpenCall) -> str:
    if not (result := cell.nested_result):
        return ""
    return f"\nIt got as far as a call of {result.tool} ({result.outcome}), which gave:\n{clipped(result.output, 2000)}"


def settle_all(runtime: Runtime, why: str) -> None:
    """`why` ends the sentence "This call never ran, because"."""
    settle_started(runtime)
    for subagent in runtime.state.subagents:
        settle_all(ThreadRuntime(runtime, subagent.thread), why)
        if subagent.state.status in ("running", "waiting"):
            runtime.journal.append(e.TurnEnded("interrupted"), subagent.thread)
    while runtime.state.calls:
        open_call, stopped = runtime.state.calls[0], f"This call did not finish, because {why}."
        if refusal := open_call.refusal:
            _close(runtime, open_call, refusal.outcome, refusal.detail)
        elif runtime.services.interpreter.holds(open_call.call.id):
            printed = runtime.services.interpreter.abandon()
            _close(runtime, open_call, "interrupted", f"{printed}\n[{stopped} It ran in part.]".lstrip())
        elif open_call.started and open_call.started.repeatable:
            _close(
                runtime,
                open_call,
                "interrupted",
                f"{stopped}\n{reports(runtime.state, result_room(runtime.state))}".strip(),
            )
        elif open_call.started and not open_call.started.change:  # a cell from before a crash
            _close(runtime, open_call, "may_have_run", _MAY_HAVE_RUN + _last_nested(open_call))
        else:
            _close(runtime, open_call, "not_run", f"This call never ran, because {why}.")
