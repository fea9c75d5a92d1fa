"""Carrying out a rewind: the ledger says first what will be done, so that a crash half way loses nothing."""

import asyncio
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import PurePath

from wakeline.config.environment import with_tilde
from wakeline.core import events as e
from wakeline.core.errors import StorageError, UsageError
from wakeline.core.file_changes import ConflictChoice
from wakeline.core.memory import updated
from wakeline.core.text import revealed, some_of
from wakeline.core.values import Delta, Statement
from wakeline.core.versions import blob_of, is_of_a_file, is_worth_naming, kind
from wakeline.engine.context.request_prefix import warn_once
from wakeline.engine.rewind import git_account
from wakeline.engine.rewind.plans import Plan
from wakeline.engine.runtime import Runtime
from wakeline.ledger.restorer import restore

_MOST_COPIES_NAMED = 5


async def carry_out(
    runtime: Runtime, plan: Plan, *, chat: bool, files: bool, choices: Mapping[str, ConflictChoice]
) -> str:
    """Gives an account of it for the user."""
    event, journal = plan.event, runtime.journal
    turn_began = journal.state.turn.began if journal.state.turn else 0
    chosen = {each: each.chosen(plan.choice_for(each, choices)) if files else None for each in plan.files}
    changes = tuple(delta for delta in chosen.values() if delta and delta.before != delta.after)
    staying = [each for each, delta in chosen.items() if not delta and is_worth_naming(each.delta)]
    changes = _without_folders_around([each.delta.path for each in staying], changes)
    if not chat or event.to is None:
        event = replace(event, to=None, message=0, remembered=(), forgotten=())
    if files:
        conflicts = [f"{each.delta.shown} ({each.conflict or 'as you asked'})" for each in staying]
        remarks = *[f"Left as it is: {some_of(conflicts)}"] * bool(conflicts), *event.remarks
        restored = [delta.path for delta in changes if is_of_a_file(delta)]
        remarks += tuple(git_account.advice(plan.lost, restored, runtime.workspace.root))
    else:
        remarks = (f"The files stay as they are: {some_of([x.delta.shown for x in staying])}",) * bool(staying)
    if event.to is None and not changes and not event.reverses:
        advice = ["/rewind N --files goes further back."] * (event.cause == "rewind" and not plan.files)
        return "\n".join(["No file was restored, so nothing has changed.", *remarks, *advice])
    if event.to is None:
        note = f"The user has put these files back as they were earlier: {_names(changes)}." * bool(changes)
    else:
        unlike = [each.delta for each in staying] + [delta for delta in changes if delta.doubtful and delta.after]
        note = f"These files may have changed since you last saw them: {_names(unlike)}." * bool(unlike)
    merged = [each.delta for each, delta in chosen.items() if delta and delta.after != each.delta.after]
    remarks = *[f"With your own changes kept: {_names(merged)}"] * bool(merged), *remarks
    scope = " (the conversation only)" if not files else " (the files only)" * (not chat)
    await asyncio.to_thread(journal.blobs.sync, [blob_of(delta.before) for delta in changes])
    await runtime.services.interpreter.settled()
    if journal.state.turn and journal.state.turn.began != turn_began:
        raise UsageError("Nothing was done, because a turn has just begun.")
    if event.to is not None:  # Its variables come from cells that the model will no longer know of.
        runtime.services.interpreter.close()
    journal.append(replace(event, headline=event.headline + scope, changes=changes, remarks=remarks, note=note))
    return await finish(runtime)


def _without_folders_around(staying: list[str], changes: tuple[Delta, ...]) -> tuple[Delta, ...]:
    """A new folder in which a file stays keeps its empty folders too, which a repository cannot do without."""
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
    journal, presence = runtime.journal, runtime.services.checkpoints.presence
    assert journal.state.rewinding
    record = journal.unsealed(journal.state.rewinding)
    event = record.event
    assert isinstance(event, e.Rewound)
    activity, made = presence.begin("write", event.changes), None
    try:
        left = await asyncio.to_thread(restore, runtime.workspace.root, journal.blobs, event.changes)
        made = tuple(delta for delta in event.changes if delta.path not in left)
    finally:
        has_moves = any(delta.moved_to for delta in event.changes)  # What those held is not known.
        presence.end(activity, None if has_moves else made)
    if left.failed and not give_up:
        failed = some_of([f"{x.shown} ({left.failed[x.path]})" for x in event.changes if x.path in left.failed])
        advice = "Put that right and give the same command again to finish. Any other step leaves them as they are."
        raise RewindCutShortError(journal.secrets.mask(f"These could not be restored: {failed}. {advice}"))
    _correct_memory(runtime, event)
    reasons = left.refused | left.failed
    stuck = [delta for delta in event.changes if delta.path in reasons]
    lines = [f"{event.headline}.", *_what_was_done(made), *_copies(runtime, made)]
    if stuck:
        lines.append(f"Had to stay as it is: {some_of([f'{x.shown} ({reasons[x.path]})' for x in stuck])}")
    lines += event.remarks
    lines += {"rewind": ["/redo reverses this."], "load": ["/undo reverses this."]}.get(event.cause, [])
    note = f"{event.note} These could not be put back: {_names(stuck)}.".strip() if stuck else event.note
    if note:
        journal.append(e.NoteAdded("rewound", note))
    whole = not stuck and not any(remark.startswith(("Left", "Not recorded")) for remark in event.remarks)
    journal.append(e.RewindFinished(record.seq, made, text := "\n".join(lines), event.reverses, whole))
    journal.update_index()
    return journal.secrets.mask(text)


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
    """Where the user's own versions are, of the files that they let go."""
    blobs = runtime.journal.blobs
    theirs = [delta for delta in made if delta.doubtful and kind(delta.before) == "file" and blobs.folder]
    lines = [
        f"Your {revealed(x.shown, inline=True)} is kept as {with_tilde(blobs.path(blob_of(x.before)))}" for x in theirs
    ]
    more = f"Your versions of {_names(theirs[_MOST_COPIES_NAMED:])} are kept too."
    return lines[:_MOST_COPIES_NAMED] + [more] * (len(lines) > _MOST_COPIES_NAMED)


def _correct_memory(runtime: Runtime, event: e.Rewound) -> None:
    """In the memory store, from where the next turn would otherwise bring it all back."""
    state = runtime.journal.state
    try:
        if event.remembered or event.forgotten:
            runtime.journal.memory_store.change(
                Statement,
                state.workspace,
                lambda stored: updated(state.memory if stored is None else stored, event.remembered, event.forgotten),
            )
    except UsageError as error:
        warn_once(runtime, str(error))
