"""Carrying out a rewind: the ledger says first what will be done, so that a crash half way loses nothing."""

import asyncio
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path, PurePath

from wakeline.config.environment import with_tilde
from wakeline.core import events as e
from wakeline.core.errors import StorageError, UsageError
from wakeline.core.file_changes import ConflictChoice
from wakeline.core.memory import updated
from wakeline.core.text import revealed, some_of
from wakeline.core.values import Delta, Statement
from wakeline.core.versions import blob_of, is_of_a_file, is_worth_naming, kind
from wakeline.engine.context.request_prefix import warn_once
from wakeline.engine.disk import wait_for_disk
from wakeline.engine.rewind import git_advice
from wakeline.engine.rewind.plans import Plan
from wakeline.engine.rewind.restorations import Restoration
from wakeline.engine.runtime import Runtime
from wakeline.ledger.restorer import restore

_MOST_COPIES_NAMED = 5


@dataclass(frozen=True, slots=True)
class _Selection:
    """This is what the user's choices come to, for the files of a plan."""

    changes: tuple[Delta, ...]
    staying: list[Restoration]  # These are left as they are.
    merged: list[Delta]  # These keep the user's own changes.


async def carry_out(
    runtime: Runtime, plan: Plan, *, chat: bool, files: bool, choices: Mapping[str, ConflictChoice]
) -> str:
    """Take back the conversation, the files or both, as planned. Return a report for the user."""
    journal = runtime.journal
    turn_began = journal.state.turn.began if journal.state.turn else 0
    event = plan.event
    if not chat or event.to is None:
        event = replace(event, to=None, message=0, remembered=(), forgotten=())
    selection = _select(plan, choices, files=files)
    if files:
        remarks = await asyncio.to_thread(_remarks_on_files, plan, selection, runtime.workspace.root)
    else:
        remarks = _files_stay(selection)
    if event.to is None and not selection.changes and not event.reverses:
        lines = ["No file was restored, so nothing has changed.", *remarks]
        if event.cause == "rewind" and not plan.files:
            lines.append("/rewind N --files goes further back.")
        return "\n".join(lines)
    if selection.merged:
        remarks.insert(0, f"With your own changes kept: {_names(selection.merged)}")
    headline = event.headline
    if not files:
        headline += " (the conversation only)"
    elif not chat:
        headline += " (the files only)"
    note = event.note or _note_for_model(selection, conversation_goes_back=event.to is not None)

    await asyncio.to_thread(journal.look_at_other_sessions)
    await asyncio.to_thread(journal.blobs.sync, [blob_of(delta.before) for delta in selection.changes])
    await runtime.services.interpreter.settled()
    if journal.state.turn and journal.state.turn.began != turn_began:
        raise UsageError("Nothing was done, because a turn has just begun.")
    if event.to is not None:  # Python's variables come from cells that the model will no longer know of.
        runtime.services.interpreter.close()
    journal.append(replace(event, headline=headline, changes=selection.changes, remarks=tuple(remarks), note=note))
    return await finish(runtime)


def _select(plan: Plan, choices: Mapping[str, ConflictChoice], *, files: bool) -> _Selection:
    changes = []
    staying = []
    merged = []
    for file in plan.files:
        delta = file.chosen(plan.choice_for(file, choices)) if files else None
        if delta is None:
            if is_worth_naming(file.delta):
                staying.append(file)
            continue
        if delta.before != delta.after:
            changes.append(delta)
        if delta.after != file.delta.after:
            merged.append(file.delta)
    return _Selection(_without_folders_around([file.delta.path for file in staying], changes), staying, merged)


def _remarks_on_files(plan: Plan, selection: _Selection, root: Path) -> list[str]:
    """Say what stays as it is, although the files go back."""
    remarks = []
    if selection.staying:
        conflicts = [f"{file.delta.shown} ({file.conflict or 'as you asked'})" for file in selection.staying]
        remarks.append(f"Left as it is: {some_of(conflicts)}")
    restored = [delta.path for delta in selection.changes if is_of_a_file(delta)]
    return [*remarks, *plan.event.remarks, *git_advice.advice(plan.lost, restored, root)]


def _files_stay(selection: _Selection) -> list[str]:
    """Return the remarks for a rewind of the conversation alone."""
    names = [file.delta.shown for file in selection.staying]
    return [f"The files stay as they are: {some_of(names)}"] if names else []


def _note_for_model(selection: _Selection, *, conversation_goes_back: bool) -> str:
    """Name the files that will not be as the conversation left them, if there are any."""
    if conversation_goes_back:
        differing = [file.delta for file in selection.staying]
        differing += [delta for delta in selection.changes if delta.doubtful and delta.after]
        return f"These files may have changed since you last saw them: {_names(differing)}." if differing else ""
    if selection.changes:
        return f"The user has put these files back as they were earlier: {_names(selection.changes)}."
    return ""


def _without_folders_around(staying: list[str], changes: list[Delta]) -> tuple[Delta, ...]:
    """Do not remove a new folder in which a file stays, nor the empty folders in it, which a repository needs."""
    removed = {delta.path for delta in changes if kind(delta.before) == "folder" and not delta.after}
    needed = {str(folder) for path in staying for folder in PurePath(path).parents} & removed
    kept = {path for path in removed if path in needed or needed.intersection(map(str, PurePath(path).parents))}
    return tuple(delta for delta in changes if delta.path not in kept)


class RewindCutShortError(StorageError):
    """Some files could not be restored. The rewind stays under way, so that it can be finished."""


async def finish(runtime: Runtime, *, give_up: bool = False) -> str:
    """Finish the rewind that is under way, and give an account of it. Doing this twice is harmless.

    With `give_up`, a file that the system refuses to restore is left as it is, and named.
    """
    journal = runtime.journal
    assert journal.state.rewinding
    record = journal.unsealed(journal.state.rewinding)
    event = record.event
    assert isinstance(event, e.Rewound)
    await asyncio.to_thread(journal.sync)  # No file is touched before the ledger says what will be done.
    async with runtime.services.checkpoints.activities.announce("write", event.changes) as announced:
        left = await asyncio.to_thread(restore, runtime.workspace.root, journal.blobs, event.changes)
        made = tuple(delta for delta in event.changes if delta.path not in left)
        has_moves = any(delta.moved_to for delta in event.changes)  # What those held is not known.
        announced.changes = None if has_moves else made
    if left.failed and not give_up:
        failed = _with_reasons(event.changes, left.failed)
        advice = "Put that right and give the same command again to finish. Any other step leaves them as they are."
        raise RewindCutShortError(journal.secrets.mask(f"These could not be restored: {failed}. {advice}"))
    await _correct_memory(runtime, event)
    reasons = left.refused | left.failed
    stuck = [delta for delta in event.changes if delta.path in reasons]
    lines = [f"{event.headline}.", *_what_was_done(made), *_copies(runtime, made)]
    note = event.note
    if stuck:
        lines.append(f"Had to stay as it is: {_with_reasons(stuck, reasons)}")
        note = f"{note} These could not be put back: {_names(stuck)}.".strip()
    lines += event.remarks
    if event.cause in ("rewind", "revert"):
        lines.append("/redo reverses this.")
    elif event.cause == "load":
        lines.append("/undo reverses this.")
    text = "\n".join(lines)
    if note:
        journal.append(e.NoteAdded("rewound", note))
    whole = not stuck and not any(remark.startswith(("Left", "Not recorded")) for remark in event.remarks)
    journal.append(e.RewindFinished(rewind=record.seq, changes=made, text=text, reverses=event.reverses, whole=whole))
    await wait_for_disk(journal.update_index)
    return journal.secrets.mask(text)


def _with_reasons(changes: Sequence[Delta], reasons: Mapping[str, str]) -> str:
    return some_of([f"{delta.shown} ({reasons[delta.path]})" for delta in changes if delta.path in reasons])


def _what_was_done(made: Sequence[Delta]) -> list[str]:
    shown = [delta for delta in made if is_worth_naming(delta)] or list(made)
    lines = []
    if restored := [delta for delta in shown if delta.after]:
        lines.append(f"Restored: {_names(restored)}")
    if removed := [delta for delta in shown if not delta.after and not delta.moved_to]:
        lines.append(f"Removed: {_names(removed)}")
    if moved := [f"{delta.shown} to {delta.moved_to}" for delta in shown if delta.moved_to]:
        lines.append(f"Moved back: {some_of(moved)}")
    return lines


def _names(changes: Sequence[Delta]) -> str:
    return some_of([delta.shown if is_worth_naming(delta) else f"{delta.shown}/" for delta in changes])


def _copies(runtime: Runtime, made: Sequence[Delta]) -> list[str]:
    """Say where the user's own versions are kept, of the files that they chose to overwrite."""
    blobs = runtime.journal.blobs
    if not blobs.folder:
        return []
    overwritten = [delta for delta in made if delta.doubtful and kind(delta.before) == "file"]
    lines = [
        f"Your {revealed(delta.shown, inline=True)} is kept as {with_tilde(blobs.path(blob_of(delta.before)))}"
        for delta in overwritten[:_MOST_COPIES_NAMED]
    ]
    if others := overwritten[_MOST_COPIES_NAMED:]:
        lines.append(f"Your versions of {_names(others)} are kept too.")
    return lines


async def _correct_memory(runtime: Runtime, event: e.Rewound) -> None:
    """Apply the rewind to the shared memory store, from which the next turn would otherwise bring it all back."""
    state = runtime.journal.state

    def corrected(stored: tuple[Statement, ...] | None) -> tuple[Statement, ...]:
        return updated(state.memory if stored is None else stored, event.remembered, event.forgotten)

    try:
        if event.remembered or event.forgotten:
            await wait_for_disk(lambda: runtime.journal.memory_store.change(Statement, state.workspace, corrected))
    except UsageError as error:
        warn_once(runtime, str(error))
