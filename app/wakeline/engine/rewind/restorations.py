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
from wakeline.engine.rewind.changes import describe_unrecorded, text_of
from wakeline.engine.runtime import Runtime


@dataclass(frozen=True, slots=True)
class Restoration:
    """This is what putting one path back would do."""

    delta: Delta  # It leads from what is there now to the earlier version.
    conflict: str = ""  # Why the path may hold someone else's work.
    merged: str = ""  # The version that keeps that work and takes back the agent's, if there is one.

    def chosen(self, choice: ConflictChoice) -> Delta | None:
        """Return the change that a choice comes to, or None if the path stays as it is."""
        if choice == "keep":
            return None
        if choice == "restore" or not self.conflict:
            return replace(self.delta, doubtful=bool(self.conflict))
        return replace(self.delta, after=self.merged, doubtful=True) if self.merged else None


def restorations(
    runtime: Runtime,
    made: Mapping[str, list[Delta]],
    moved: Sequence[Delta],
    *,
    doubts: Mapping[str, str],
    since: str,
) -> tuple[tuple[Restoration, ...], list[str]]:
    """Work out how to take back these trails and moves. Also name what cannot be restored, and so stays.

    A path in `made` is where the file will be once things have been moved back. `since` is when the changes began.
    """
    root = runtime.workspace.root
    places_now = {delta.path: delta.moved_to for delta in moved}
    who_else = _who_else(runtime, since)
    files = []
    unrestorable = []
    for path in sorted(made):
        trail = made[path]
        now = runtime.services.checkpoints.version_of(relocated(path, places_now))
        delta = Delta(path, before=now, after=trail[0].before, name=trail[0].name)
        if not is_kept(now):  # No copy could be kept of what is there, so it is not overwritten.
            unrestorable.append(describe_unrecorded(reverse(delta)))
        elif now == delta.after:
            continue
        elif is_agents_alone(reverse(delta), trail):
            files.append(Restoration(delta, doubts.get(path, "") if is_of_a_file(delta) else ""))
        else:
            files.append(Restoration(delta, _conflict(trail, now, who_else), _merged(runtime, trail, now)))
    for delta in moved:
        if os.path.lexists(root / delta.moved_to):
            back = Delta(delta.moved_to, UNRECORDED, "", moved_to=delta.path, inode=delta.inode)
            files.append(Restoration(back, doubt_about(delta)))
        elif not os.path.lexists(root / delta.path) and delta.path not in made:
            unrestorable.append(describe_unrecorded(delta))
    return tuple(files), unrestorable


def is_agents_alone(whole: Delta, trail: list[Delta]) -> bool:
    """Tell whether the agent alone made a change. A folder by itself holds nothing to lose, so it counts as such."""
    if {kind(whole.before), kind(whole.after)} <= {"folder", ""}:
        return True
    if len(trail) != 1:
        return False
    return trail[0].before == whole.before and trail[0].after == whole.after and not trail[0].doubtful


def _conflict(trail: list[Delta], now: str, who_else: str) -> str:
    """Say why a path may hold more than the agent's work."""
    if now == trail[-1].after:
        for delta in trail:
            if delta.doubtful:
                return doubt_about(delta)
    return f"{who_else} changed it too" if now else f"{who_else} deleted it"


def _who_else(runtime: Runtime, since: str) -> str:
    """Say who can have changed a file since then, besides the agent."""
    journal = runtime.journal
    others_are_open = runtime.services.checkpoints.presence.others()
    if others_are_open or any(session.recency > since for session in journal.other_sessions()):
        return "you or another session"
    return "you or a job" if journal.state.jobs_started else "you"


def doubt_about(delta: Delta) -> str:
    return (delta.doubt or MAY_BE_YOURS) if delta.doubtful else ""


def _merged(runtime: Runtime, trail: list[Delta], now: str) -> str:
    """Return the version without the changes that are surely the agent's, or "" if there is no such version."""
    blobs = runtime.journal.blobs
    sure = [delta for delta in trail if not delta.doubtful]
    if not sure or any(kind(version) != "file" for delta in sure for version in (now, delta.before, delta.after)):
        return ""
    text = text_of(now, blobs)
    mode = mode_of(now)
    for delta in reversed(sure):
        before, after = text_of(delta.before, blobs), text_of(delta.after, blobs)
        if text is None or before is None or after is None:
            return ""
        text = merge(base=after, ours=text, theirs=before)
        if mode == mode_of(delta.after):
            mode = mode_of(delta.before)
    if text is None:
        return ""
    blob = blobs.put(text.encode(errors="surrogateescape"), sync=False)
    return f"file {mode:o} {blob}"
