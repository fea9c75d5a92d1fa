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
from wakeline.host.slash.callers import ANYONE
from wakeline.host.slash.command import Command, Context, Result, words_of
from wakeline.host.slash.rewind import Wishes, agree_on, finish_instead, follow, ready

_USAGE = "Use /snapshot save NAME, load NAME [--files|--chat], delete NAME or list."
_LONGEST_NAME = 100


async def snapshot(context: Context, text: str) -> Result | str:
    session = context.session
    verb, rest = [*text.split(maxsplit=1), "", ""][:2]
    name, *options = re.split(r"(?:^|\s+)(?=--)", rest, maxsplit=1)
    name = " ".join((name[1:-1] if name[:1] in ('"', "'") and name[0] == name[-1] else name).split())
    if verb.lower() in ("", "list") and not rest:
        lines = [f"{name}  {detail}" for name, detail in (await listed(session)).items()]
        return Result(
            "\n".join(lines) or "No snapshots here yet. /snapshot save NAME makes one.",
            screen=PickSnapshot() if lines and not verb else None,
        )
    if verb.lower() == "load" and name:
        return await _load(context, await rewinds.snapshot_named(session, name), Wishes.of(words_of("".join(options))))
    if verb.lower() not in ("save", "delete") or not name or options:
        raise UsageError(_USAGE)
    return await (_save if verb.lower() == "save" else _delete)(context, name)


async def listed(session: Session) -> dict[str, str]:
    found: dict[str, str] = {}
    for each in await rewinds.snapshots(session):
        elsewhere = f"  session {each.session_id}" * (each.session_id != session.id)
        found.setdefault(
            each.snapshot.name, f"{local_time(each.snapshot.time)}  {count(each.snapshot.turns, 'turn')}{elsewhere}"
        )
    return found


async def _save(context: Context, name: str) -> str:
    session = context.session
    if len(name) > _LONGEST_NAME:
        raise UsageError(f"A snapshot's name may have {_LONGEST_NAME} characters.")
    existing = await rewinds.snapshots(session)
    await ready(session)
    if session.state.calls:
        raise UsageError("A call is still open. Answer it, /resume or /cancel the turn, and then save.")
    if any(each.snapshot.name.casefold() == name.casefold() for each in existing):
        raise UsageError(f"There is a snapshot called {name!r}. Choose another name, or /snapshot delete it first.")
    checkpoints = session.runtime.services.checkpoints
    tree = await checkpoints.now()
    checkpoint = "" if tree is None else await checkpoints.store(tree)
    memact.catch_up(session.runtime)
    await context.pool.append_to(session.id, e.SnapshotSaved(name, checkpoint))
    if tree is None:
        return f"Saved “{name}”, without the files: loading it takes back only what the file tools change from now on."
    files = sum(version.startswith(("file", "link")) for version in tree.values())
    left_out = sorted(path for path, version in tree.items() if not is_kept(version) and not is_git(path))
    said = f"Saved “{name}”: {count(session.state.turns, 'turn')} and {count(files, 'file')}."
    return said + f" Left out as ignored or too large: {some_of(left_out)}" * bool(left_out)


async def _delete(context: Context, name: str) -> str:
    found = await rewinds.snapshot_named(context.session, name)
    if found.snapshot.name.casefold() != name.casefold():
        raise UsageError(f"To delete it, give its whole name: {found.snapshot.name}")
    await context.pool.append_to(found.session_id, e.SnapshotDeleted(name))
    return f"Deleted the snapshot “{found.snapshot.name}”."


async def _load(context: Context, saved: rewinds.Saved, wishes: Wishes) -> Result:
    session = context.session
    if finished := await finish_instead(context, "load", wishes):
        return finished
    await ready(session, wishes.seen)
    if context.front_end.shows(PreviewRewind) and not wishes.unasked:
        return Result(screen=PreviewRewind(LoadSnapshot(saved.snapshot.name), wishes.scope))
    plan, choices = await agree_on(session, partial(rewinds.for_load, session, saved), wishes)
    if saved.session_id == session.id or not wishes.chat:
        return await follow(session, plan, choices, wishes)
    history = await rewinds.history_of(session, saved)
    kept = [record for record in history if record.seq <= saved.snapshot.seq]
    forked = await context.pool.fork(session, saved.session_id, kept, context.front_end)
    async with context.released_on_failure(forked):
        for_the_fork = await rewinds.for_load(forked, saved)
        result = await follow(forked, replace(for_the_fork, files=plan.files), choices, wishes)
    return replace(result, text=f"{result.text}\nThis is now session {forked.id}.", switch_to=forked)


async def _suggestions(session: Session) -> dict[str, str]:
    return {f"{verb} {name}": detail for name, detail in (await listed(session)).items() for verb in ("load", "delete")}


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
