"""Named snapshots of the conversation, its plan and memory, and the files."""

import re
from dataclasses import replace
from functools import partial

from wakeline.core import events as e
from wakeline.core.errors import UsageError
from wakeline.core.text import count, some_of
from wakeline.core.versions import is_git, is_kept
from wakeline.engine.context import memact
from wakeline.host.display.reports import local_time
from wakeline.host.screens import LoadSnapshot, PickSnapshot, PreviewRewind
from wakeline.host.session import rewinds
from wakeline.host.session.session import Session
from wakeline.host.slash.arguments import (
    split_first_word,
    unquote,
)
from wakeline.host.slash.callers import ANYONE
from wakeline.host.slash.command import Command, Context, Result
from wakeline.host.slash.rewind_options import RewindOptions
from wakeline.host.slash.rewind_steps import (
    agree_on_plan,
    carry_out_plan,
    finish_if_cut_short,
    prepare,
    wants_preview,
)

_USAGE = "Use /snapshot save NAME, load NAME [--files|--chat], delete NAME or list."
_LONGEST_NAME = 100


async def snapshot(context: Context, text: str) -> Result | str:
    verb, rest = split_first_word(text)
    verb = verb.lower()
    name, options = _split_name(rest)
    if verb in ("", "list") and not rest:
        lines = [f"{name}  {detail}" for name, detail in (await describe_snapshots(context.session)).items()]
        if not lines:
            return "No snapshots here yet. /snapshot save NAME makes one."
        return Result("\n".join(lines), screen=None if verb else PickSnapshot())
    if verb == "load" and name:
        saved = await rewinds.snapshot_named(context.session, name)
        return await _load(context, saved, RewindOptions.parse(options))
    if verb == "save" and name and not options:
        return await _save(context, name)
    if verb == "delete" and name and not options:
        return await _delete(context, name)
    raise UsageError(_USAGE)


def _split_name(text: str) -> tuple[str, str]:
    """Return a snapshot's name, which may have spaces, and the --options that follow it."""
    name, *options = re.split(r"(?:^|\s+)(?=--)", text, maxsplit=1)
    return " ".join(unquote(name).split()), "".join(options)


async def describe_snapshots(session: Session) -> dict[str, str]:
    """Return the names of this workspace's snapshots, each with a description."""
    descriptions: dict[str, str] = {}
    for saved in await rewinds.snapshots(session):
        description = f"{local_time(saved.snapshot.time)}  {count(saved.snapshot.turns, 'turn')}"
        if saved.session_id != session.id:
            description += f"  session {saved.session_id}"
        descriptions.setdefault(saved.snapshot.name, description)
    return descriptions


async def _save(context: Context, name: str) -> str:
    session = context.session
    if len(name) > _LONGEST_NAME:
        raise UsageError(f"A snapshot's name may have {_LONGEST_NAME} characters.")
    existing = await rewinds.snapshots(session)
    await prepare(session)
    if session.state.calls:
        raise UsageError("A call is still open. Answer it, /resume or /cancel the turn, and then save.")
    if any(saved.snapshot.name.casefold() == name.casefold() for saved in existing):
        raise UsageError(f"There is a snapshot called {name!r}. Choose another name, or /snapshot delete it first.")
    checkpoints = session.runtime.services.checkpoints
    tree = await checkpoints.now()
    checkpoint = "" if tree is None else await checkpoints.store(tree)
    await memact.catch_up(session.runtime)
    await context.pool.append_to(session.id, e.SnapshotSaved(name, checkpoint))
    if tree is None:
        return f"Saved “{name}”, without the files: loading it takes back only what the file tools change from now on."
    files = sum(version.startswith(("file", "link")) for version in tree.values())
    left_out = sorted(path for path, version in tree.items() if not is_kept(version) and not is_git(path))
    report = f"Saved “{name}”: {count(session.state.turns, 'turn')} and {count(files, 'file')}."
    if left_out:
        report += f" Left out as ignored or too large: {some_of(left_out)}"
    return report


async def _delete(context: Context, name: str) -> str:
    saved = await rewinds.snapshot_named(context.session, name)
    if saved.snapshot.name.casefold() != name.casefold():
        raise UsageError(f"To delete it, give its whole name: {saved.snapshot.name}")
    await context.pool.append_to(saved.session_id, e.SnapshotDeleted(name))
    return f"Deleted the snapshot “{saved.snapshot.name}”."


async def _load(context: Context, saved: rewinds.SavedSnapshot, options: RewindOptions) -> Result:
    session = context.session
    if finished := await finish_if_cut_short(context, "load", options):
        return finished
    await prepare(session, options.seen)
    if wants_preview(context, options):
        return Result(screen=PreviewRewind(LoadSnapshot(saved.snapshot.name), options.scope))
    plan, choices = await agree_on_plan(session, partial(rewinds.for_load, session, saved), options)
    if saved.session_id == session.id or not options.chat:
        return await carry_out_plan(session, plan, choices, options)
    history = await rewinds.history_of(session, saved)
    kept = [record for record in history if record.seq <= saved.snapshot.seq]
    forked = await context.pool.fork(session, saved.session_id, kept, context.front_end)
    async with context.released_on_failure(forked):
        for_the_fork = await rewinds.for_load(forked, saved)
        result = await carry_out_plan(forked, replace(for_the_fork, files=plan.files), choices, options)
    return replace(result, text=f"{result.text}\nThis is now session {forked.id}.", switch_to=forked)


async def _suggestions(session: Session) -> dict[str, str]:
    descriptions = await describe_snapshots(session)
    return {f"{verb} {name}": detail for name, detail in descriptions.items() for verb in ("load", "delete")}


COMMANDS = (
    Command(
        "snapshot",
        snapshot,
        "[save|load|delete NAME|list]",
        "Keep the conversation and the files under a name, or go back to them",
        callers=ANYONE,
        aliases=("snapshots",),
        choices={"save": "", "list": ""},
        suggest=_suggestions,
    ),
)
