"""Checking what the calls of a step have changed, once they have all run, and appending what is newly wrong."""

import asyncio
import logging
import time
from collections.abc import Collection, Sequence
from functools import partial
from pathlib import Path

from wakeline.core import events as e
from wakeline.core.errors import StorageError
from wakeline.core.values import Delta
from wakeline.engine.calls import file_gate
from wakeline.engine.diagnostics import server_checks
from wakeline.engine.diagnostics.changes import Changes, load_changes, unchecked_deltas
from wakeline.engine.runtime import Runtime
from wakeline.policy.approval import Allowed
from wakeline.tools.builtin.read_file import READ_FILE
from wakeline.tools.diagnostics.builtin import checks
from wakeline.tools.diagnostics.diagnostic import Diagnostic
from wakeline.tools.diagnostics.report import describe_errors
from wakeline.tools.diagnostics.servers.kinds import configured_kinds
from wakeline.tools.diagnostics.servers.pool import wait_briefly

log = logging.getLogger(__name__)

_LONGEST_BUILT_IN_S = 1.5  # Once the built-in checks have taken this long, they begin no further file.
_AFTER_ITS_OWN_CHANGE = Allowed("mode", "a change has brought errors into it")


async def report_new_errors(runtime: Runtime) -> None:
    """Tell of the errors that the latest changes have brought, and of any that a slow server has found since."""
    try:
        await server_checks.stop_unwanted(runtime)
        if runtime.setup.config.diagnostics == "off":
            return
        deltas = _worth_checking(runtime, await unchecked_deltas(runtime))
        if deltas or runtime.services.language_servers.pending:
            await _check_and_report(runtime, deltas)
    except StorageError:
        raise
    except Exception:  # A check is only advice, and no text that it chokes on may stop the work.
        log.exception("The changed files could not be checked")


def _worth_checking(runtime: Runtime, deltas: Sequence[Delta]) -> list[Delta]:
    configured = {suffix for kind in configured_kinds(runtime.setup.config) for suffix in kind.suffixes}
    paths = ((delta, Path(delta.path)) for delta in deltas)
    return [delta for delta, path in paths if checks.can_check(path) or path.suffix.lower() in configured]


async def _check_and_report(runtime: Runtime, deltas: Sequence[Delta]) -> None:
    changes, own = await asyncio.to_thread(_run_built_in_checks, runtime, deltas)
    begun = await server_checks.begin_checks(runtime, changes) if server_checks.uses_servers(runtime) else []
    await asyncio.gather(*map(wait_briefly, begun))
    judged = {path for pending in begun for path in pending.check.texts}
    own = [error for error in own if not (error.path in judged and checks.is_checked_by_grammar(error.path))]
    for pending in begun:
        pending.note_told(own)
    from_servers = await server_checks.collect(runtime)
    await server_checks.stop_unwanted(runtime)

    texts = {edit.path: edit.after for edit in changes.edits if edit.after is not None}
    errors = await _that_may_be_shown(runtime, [*own, *from_servers.errors], edited={*texts, *from_servers.edited})
    if errors:
        describe = partial(
            describe_errors,
            errors,
            texts=from_servers.texts | texts,
            workspace=runtime.workspace,
            secrets=runtime.journal.secrets,
            doubtful=changes.doubtful,
        )
        runtime.append(e.NoteAdded("diagnostics", await asyncio.to_thread(describe)))


def _run_built_in_checks(runtime: Runtime, deltas: Sequence[Delta]) -> tuple[Changes, list[Diagnostic]]:
    changes = load_changes(runtime, deltas)
    errors: list[Diagnostic] = []
    deadline = time.monotonic() + _LONGEST_BUILT_IN_S
    for edit in changes.edits:
        errors += checks.new_errors(checks.since_it_last_parsed(edit, changes.at_turn_start.get(edit.path)))
        if time.monotonic() > deadline:
            break
    return changes, errors


async def _that_may_be_shown(
    runtime: Runtime, errors: list[Diagnostic], *, edited: Collection[Path]
) -> list[Diagnostic]:
    """An error quotes its file, so it passes the gate as a read of that file."""
    allowed = set()
    for path in dict.fromkeys(error.path for error in errors):
        approval = _AFTER_ITS_OWN_CHANGE if path in edited else None
        if (await file_gate.decide(runtime, READ_FILE, runtime.workspace.name(path), approval)).allowed:
            allowed.add(path)
    return [error for error in errors if error.path in allowed]
