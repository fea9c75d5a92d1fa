"""Looking at what the open calls have left behind. That waits for the disk, so it is done before any is closed."""

import asyncio
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from wakeline.config.disk.atomic_write import remove_drafts
from wakeline.config.workspace.workspace import Workspace
from wakeline.core.state import OpenCall
from wakeline.core.values import FileChange
from wakeline.engine.runtime import Runtime
from wakeline.tools.files.writer import Found, examine

Findings = Mapping[Found, Sequence[FileChange]]  # An edit's changes, by what their files show of them.


@dataclass(frozen=True, slots=True)
class Traces:
    edits: Mapping[str, Findings]  # by the id of each edit that has started and has no result
    printed: str  # by the Python cell that waits for a tool


async def find_traces(runtime: Runtime) -> Traces:
    """Return what `settle_all` needs to know. Other tasks may run meanwhile, so check afterwards that none works."""
    printed = await runtime.services.interpreter.printed_so_far()
    return Traces(await examine_edits(runtime, runtime.state.all_calls), printed)


async def examine_edits(runtime: Runtime, calls: Iterable[OpenCall]) -> dict[str, Findings]:
    """Return what the files show of each of these calls that is an edit and has started, by the call's id."""
    findings = {}
    for open_call in calls:
        if open_call.started and (changes := open_call.started.file_changes):
            workspace = await runtime.resolve_workspace()
            findings[open_call.call.id] = await asyncio.to_thread(_examine_edit, workspace, changes)
    return findings


def _examine_edit(workspace: Workspace, changes: Sequence[FileChange]) -> Findings:
    findings: dict[Found, list[FileChange]] = {found: [] for found in Found}
    for change in changes:
        path = workspace.locate(change.path)
        remove_drafts(path)
        findings[examine(path, change)].append(change)
    return findings
