"""Handing changes to language servers, and collecting what they have found and is still true."""

import asyncio
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from wakeline.config.secrets.child_environment import ChildEnvironment
from wakeline.engine.calls.hook_process import hooks_for_tool
from wakeline.engine.diagnostics import permission
from wakeline.engine.diagnostics.changes import Changes, may_read
from wakeline.engine.runtime import Runtime
from wakeline.policy.approval import Allowed
from wakeline.tools.builtin.read_file import READ_FILE
from wakeline.tools.diagnostics.builtin import checks
from wakeline.tools.diagnostics.diagnostic import Diagnostic, Edit, read_text
from wakeline.tools.diagnostics.servers.discovery import InstalledServer, server_for
from wakeline.tools.diagnostics.servers.literals import without_literals
from wakeline.tools.diagnostics.servers.pool import MOST_FAILURES, PendingCheck
from wakeline.tools.diagnostics.servers.running_server import RunningServer
from wakeline.tools.execution.context import ExecutionContext
from wakeline.tools.files.grammars import language_of


@dataclass(slots=True)
class Collected:
    errors: list[Diagnostic] = field(default_factory=list)
    texts: dict[Path, str] = field(default_factory=dict)  # The files that a server has judged.
    edited: set[Path] = field(default_factory=set)


def uses_servers(runtime: Runtime) -> bool:
    return runtime.setup.config.diagnostics == "on" and not runtime.journal.state.settings.executor


async def stop_unwanted(runtime: Runtime) -> None:
    """Stop each server that has failed, that may no longer run, or that is not confined as it would be now."""
    pool = runtime.services.language_servers
    for running in list(pool.running):
        server = running.server
        if running.failure and running in pool.running:
            pool.failures[server.fingerprint] += 1
            permission.tell_once(runtime, f"{server.name} {running.failure}. The built-in checks go on without it.")
        is_placed_right = bool(running.context.sandbox) == (permission.placement(runtime) == "inside")
        is_current = is_placed_right and running.context.workspace == runtime.workspace
        is_wanted = uses_servers(runtime) and isinstance(permission.judge(runtime, server), Allowed)
        if running.failure or not is_current or not is_wanted:
            await pool.stop(running)


async def begin_checks(runtime: Runtime, changes: Changes) -> list[PendingCheck]:
    """Give each edit to its language's server, having started that if it may run."""
    pool = runtime.services.language_servers
    begun = []
    for server, edits in await asyncio.to_thread(_by_server, runtime, changes):
        async with pool.lock:
            running = await _running(runtime, server)
        if running:
            begun.append(pool.begin(running, edits, thread=runtime.thread, may_read=partial(may_read, runtime)))
    return begun


def _by_server(runtime: Runtime, changes: Changes) -> list[tuple[InstalledServer, list[Edit]]]:
    groups: dict[tuple[str, Path], tuple[InstalledServer, list[Edit]]] = {}
    for edit in changes.edits:
        server = server_for(edit.path, runtime.workspace, runtime.setup.config)
        if server and (comparable := _comparable(edit, changes)):
            _, edits = groups.setdefault((server.fingerprint, server.root), (server, []))
            edits.append(comparable)
    return list(groups.values())


def _comparable(edit: Edit, changes: Changes) -> Edit | None:
    """Leave a file whose syntax is broken until it is mended, and then compare it with a text that was not broken."""
    if edit.after is None:
        return edit
    if language_of(edit.path) == "python" and not checks.parses(edit.path, edit.after):
        return None
    return checks.since_it_last_parsed(edit, changes.at_turn_start.get(edit.path))


async def _running(runtime: Runtime, server: InstalledServer) -> RunningServer | None:
    pool = runtime.services.language_servers
    running = pool.find(server)
    if running and not await asyncio.to_thread(running.misses_new_packages):
        return running
    for other in list(pool.running):
        if other.server.name == server.name and other.server.root == server.root:  # It is out of date.
            await pool.stop(other)
    if pool.failures[server.fingerprint] >= MOST_FAILURES or not await permission.admit(runtime, server):
        return None
    pool.starts += 1
    journal = runtime.journal
    context = ExecutionContext(
        runtime.workspace,
        journal.secrets,
        marker=f"{journal.id}/s{pool.starts:08x}",
        environment=ChildEnvironment.of(runtime.setup.config, journal.state.settings.provider),
        sandbox=runtime.services.sandbox if permission.placement(runtime) == "inside" else None,
    )
    pool.running.append(RunningServer(server, context))
    return pool.running[-1]


async def collect(runtime: Runtime) -> Collected:
    """Take what the servers have found for this thread. The lead also gets that of sub-agents which have ended."""
    pool = runtime.services.language_servers
    collected = Collected()
    for pending in list(pool.pending):
        is_orphan = not runtime.thread and not runtime.journal.state.subagent(pending.thread)
        if pending.thread != runtime.thread and not is_orphan:
            continue
        is_finished = pending.task.done()
        errors = pending.take_found()
        texts = dict(pending.check.texts)
        judged = texts | {edit.path: edit.after for edit in pending.check.edits}
        is_stale = bool(errors) and await asyncio.to_thread(_differ_from_the_disk, judged)
        if not is_stale:
            collected.errors += map(without_literals, errors) if _may_hide_files(runtime) else errors
            collected.texts |= texts
            collected.edited |= {edit.path for edit in pending.check.edits}
        if is_finished or is_stale:
            pool.drop(pending)
    return collected


def _may_hide_files(runtime: Runtime) -> bool:
    """Tell whether a rule or a hook may forbid reading some file. A server reads it all the same."""
    setup = runtime.setup
    has_rule = setup.rules.against_reading(runtime.workspace) is not None
    return has_rule or bool(hooks_for_tool(setup.config.hooks, "beforeTool", READ_FILE.name))


def _differ_from_the_disk(texts: dict[Path, str | None]) -> bool:
    return any(read_text(path) != text for path, text in texts.items())
