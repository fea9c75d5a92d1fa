"""Giving a result to calls that a crash or an interruption left open, without running anything."""

from collections.abc import Mapping, Sequence

from wakeline.core import events as e
from wakeline.core.state import OpenCall
from wakeline.core.text import some_of
from wakeline.core.tokens import clipped
from wakeline.core.values import FileChange, Outcome
from wakeline.engine.call_traces import Findings, Traces, examine_edits
from wakeline.engine.calls.result_size import result_room
from wakeline.engine.delegation import reports
from wakeline.engine.rewind.crash_recovery import CrashRecovery
from wakeline.engine.runtime import Runtime, ThreadRuntime
from wakeline.tools.files.writer import Found

_MAY_HAVE_RUN = (
    "This call may have run, in whole or in part: wakeline stopped before its result was recorded. It was not run "
    "again. Check what it did before you repeat it."
)
_AFTER_DOUBT = "This call never ran, because it may depend on the one before, whose outcome is unknown."
_FINDINGS = {
    Found.MADE: "The change is in place in",
    Found.NOT_MADE: "It is not in",
    Found.NEITHER: "Changed in some other way since, and left so",
}
_MOST_NESTED_OUTPUT_BYTES = 2000
_MOST_FILES_NAMED = 100


def _close(runtime: Runtime, open_call: OpenCall, outcome: Outcome, output: str) -> None:
    runtime.append(e.CallFinished(open_call.call.id, open_call.call.name, outcome, output))


def _close_as_unknown(runtime: Runtime, open_call: OpenCall) -> None:
    _close(runtime, open_call, "may_have_run", _MAY_HAVE_RUN + _describe_last_nested_call(open_call))


def _settle_edit(runtime: Runtime, open_call: OpenCall, changes: Sequence[FileChange], by_finding: Findings) -> None:
    """Give an edit the result that its files show. If it has left no trace, it stays open."""
    if len(by_finding[Found.NOT_MADE]) == len(changes):
        return
    made = tuple(by_finding[Found.MADE])
    outcome: Outcome = "ok"
    output = f"The change to {_names(made)} was made before wakeline stopped."
    if len(made) < len(changes):
        _cancel_calls_after(runtime, open_call)
        outcome = "may_have_run"
        findings = (f"{_FINDINGS[found]}: {_names(some)}." for found, some in by_finding.items() if some)
        output = "\n".join([_MAY_HAVE_RUN, *findings])
    call = open_call.call
    first_changed = made[0].path if made else None
    runtime.append(e.CallFinished(call.id, call.name, outcome, output, changed=first_changed, changes=made))


def _names(changes: Sequence[FileChange]) -> str:
    return some_of([change.path for change in changes], most=_MOST_FILES_NAMED)


def _is_waiting_cell(runtime: Runtime, open_call: OpenCall) -> bool:
    """Tell whether this is a Python cell that waits for a tool. Its open call counts even if the cell has gone."""
    cell_id = open_call.call.id
    return runtime.services.interpreter.holds(cell_id) or any(other.cell == cell_id for other in runtime.state.calls)


def _may_have_had_effect(open_call: OpenCall) -> bool:
    return open_call.doubtful or (open_call.started is not None and not open_call.started.repeatable)


async def record_changes_after_crash(runtime: Runtime) -> None:
    """Record what the calls that a crash left open did to the files. The sooner this looks, the less is in doubt."""
    for open_call in runtime.state.calls:
        started = open_call.started
        if not started or started.remote or started.effect not in ("edit", "command", "mcp"):
            continue
        if open_call.is_agents and not _is_waiting_cell(runtime, open_call):
            await runtime.services.safeguards.repair(started.history, {}, since=open_call.started_at)
            recovery = CrashRecovery(runtime.journal, runtime.services.checkpoints, runtime.workspace)
            await recovery.recover(open_call, runtime.thread)
    for subagent in runtime.state.subagents:
        await record_changes_after_crash(ThreadRuntime(runtime, subagent.thread))


async def settle_started(runtime: Runtime) -> None:
    """Settle what started and has no result. A read, or an edit that left no trace, stays open to be carried on."""
    _settle_started(runtime, await examine_edits(runtime, runtime.state.calls))


def _settle_started(runtime: Runtime, edits: Mapping[str, Findings]) -> None:
    for open_call in runtime.state.calls:
        if not _may_have_had_effect(open_call):
            continue
        current = runtime.state.open_call(open_call.call.id) or open_call  # Settling another may have changed it.
        if not current.doubtful and _is_waiting_cell(runtime, current):
            continue  # The call that it waits for comes first, so that its result can be told.
        if open_call.started and (findings := edits.get(open_call.call.id)):
            _settle_edit(runtime, current, open_call.started.file_changes, findings)
        else:
            # The later calls are closed first, as a crash in here must not leave them looking free to run.
            _cancel_calls_after(runtime, current)
            _close_as_unknown(runtime, current)


def _cancel_calls_after(runtime: Runtime, open_call: OpenCall) -> None:
    calls = runtime.state.calls
    if open_call not in calls:
        return
    for later in calls[calls.index(open_call) + 1 :]:
        if later.call.id != open_call.cell and not _may_have_had_effect(later):
            _close(runtime, later, "not_run", _AFTER_DOUBT)


def _describe_last_nested_call(cell: OpenCall) -> str:
    result = cell.nested_result
    if not result:
        return ""
    output = clipped(result.output, _MOST_NESTED_OUTPUT_BYTES)
    return f"\nIt got as far as a call of {result.tool} ({result.outcome}), which gave:\n{output}"


def settle_all(runtime: Runtime, traces: Traces, why: str) -> None:
    """Give every open call a result. `why` ends the sentence "This call never ran, because"."""
    _settle_started(runtime, traces.edits)
    for subagent in runtime.state.subagents:
        settle_all(ThreadRuntime(runtime, subagent.thread), traces, why)
        if subagent.state.status in ("running", "waiting"):
            runtime.journal.append(e.TurnEnded("interrupted"), subagent.thread)
    while runtime.state.calls:
        _abandon(runtime, runtime.state.calls[0], traces, why)


def _abandon(runtime: Runtime, open_call: OpenCall, traces: Traces, why: str) -> None:
    interpreter = runtime.services.interpreter
    started = open_call.started
    unfinished = f"This call did not finish, because {why}."
    if refusal := open_call.refusal:
        _close(runtime, open_call, refusal.outcome, refusal.detail)
    elif interpreter.holds(open_call.call.id):
        interpreter.abandon()
        _close(runtime, open_call, "interrupted", f"{traces.printed}\n[{unfinished} It ran in part.]".lstrip())
    elif started and started.repeatable:
        subagent_reports = reports(runtime.state, result_room(runtime.state))
        _close(runtime, open_call, "interrupted", f"{unfinished}\n{subagent_reports}".strip())
    elif started and not started.file_changes:  # This is a cell from before a crash.
        _close_as_unknown(runtime, open_call)
    else:
        _close(runtime, open_call, "not_run", f"This call never ran, because {why}.")
