"""What taking a change back would do to one path, and whether that is a conflict. This reads the disk."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from wakeline.core.diffs import merge
from wakeline.core.file_changes import ConflictChoice
from wakeline.core.timeline import relocated
from wakeline.core.values import Delta
from wakeline.core.versions import UNRECORDED, is_kept, is_of_a_file, kind, mode_of, reverse
from wakeline.engine.rewind.attribution import MAY_BE_YOURS
from wakeline.engine.rewind.changes import text_of, unrecorded
from wakeline.engine.runtime import Runtime

Choice = ConflictChoice


@dataclass(frozen=True, slots=True)
class Restoration:
    delta: Delta  # from what is there now
    conflict: str = ""  # why it may hold someone else's work
    merged: str = ""  # the version that keeps that work and takes back the agent's, if there is one

    def chosen(self, choice: ConflictChoice) -> Delta | None:
        if choice == "restore" or (not self.conflict and choice == "merge"):
            return replace(self.delta, doubtful=bool(self.conflict))
        return replace(self.delta, after=self.merged, doubtful=True) if choice == "merge" and self.merged else None


def restorations(
    runtime: Runtime,
    made: Mapping[str, list[Delta]],
    moved: Sequence[Delta],
    *,
    doubts: Mapping[str, str],
    since: str,
) -> tuple[tuple[Restoration, ...], list[str]]:
    """Work out how to take back these trails and moves. Also name what cannot be set aside, and so is left.

    A path in `made` is where the file will be once things have been moved back. `since` is when the changes began.
    """
    root, places_now = runtime.workspace.root, {delta.path: delta.moved_to for delta in moved}
    files, stuck, who = [], [], _who_else(runtime, since)
    for path in sorted(made):
        trail, now = made[path], runtime.services.checkpoints.look(relocated(path, places_now))
        delta = Delta(path, now, trail[0].before, trail[0].name)
        if not is_kept(now):
            stuck.append(unrecorded(reverse(delta)))
        elif now == delta.after:
            continue
        elif is_all_of(trail, reverse(delta)):
            files.append(Restoration(delta, doubts.get(path, "") if is_of_a_file(delta) else ""))
        else:
            doubt = next(filter(None, map(_doubt_about, trail)), "") if now == trail[-1].after else ""
            conflict = doubt or (f"{who} changed it too" if now else f"{who} deleted it")
            files.append(Restoration(delta, conflict, _merged(runtime, trail, now)))
    for delta in moved:
        if os.path.lexists(root / delta.moved_to):
            back = Delta(delta.moved_to, UNRECORDED, "", moved_to=delta.path, inode=delta.inode)
            files.append(Restoration(back, _doubt_about(delta)))
        elif not os.path.lexists(root / delta.path) and delta.path not in made:
            stuck.append(unrecorded(delta))
    return tuple(files), stuck


def is_all_of(trail: list[Delta], whole: Delta) -> bool:
    """Tell whether the agent alone made that change. A folder by itself holds nothing to lose, so it counts as such."""
    if {kind(whole.before), kind(whole.after)} <= {"folder", ""}:
        return True
    return [(each.before, each.after, each.doubtful) for each in trail] == [(whole.before, whole.after, False)]


def _who_else(runtime: Runtime, since: str) -> str:
    """Say who can have changed a file since then, besides the agent."""
    journal = runtime.journal
    if runtime.services.checkpoints.presence.others() or any(each.recency > since for each in journal.other_sessions()):
        return "you or another session"
    return "you or a job" if journal.state.jobs_started else "you"


def _doubt_about(delta: Delta) -> str:
    return (delta.doubt or MAY_BE_YOURS) if delta.doubtful else ""


def _merged(runtime: Runtime, trail: list[Delta], now: str) -> str:
    """Give the version that lacks only the changes that are surely the agent's, or "" if there is no such version."""
    blobs = runtime.journal.blobs
    sure = [delta for delta in trail if not delta.doubtful]
    if not sure or any(kind(version) != "file" for delta in sure for version in (now, delta.before, delta.after)):
        return ""
    text, mode = text_of(now, blobs), mode_of(now)
    for delta in reversed(sure):
        theirs, base = text_of(delta.before, blobs), text_of(delta.after, blobs)
        if text is None or base is None or theirs is None:
            return ""
        text, mode = merge(base, text, theirs), mode_of(delta.before) if mode == mode_of(delta.after) else mode
    return "" if text is None else f"file {mode:o} {blobs.put(text.encode(errors='surrogateescape'), sync=False)}"
