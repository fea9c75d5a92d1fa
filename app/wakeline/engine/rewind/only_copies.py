"""Finding the files that a rewind would remove or overwrite, though they may hold the only copy of something."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from hashlib import sha256
from pathlib import PurePath

from wakeline.core import events as e
from wakeline.core.values import Delta
from wakeline.core.versions import GitState, blob_of, is_git, is_kept, kind
from wakeline.engine.rewind.irreversible import BUILD_OUTPUT

_EMPTY = sha256(b"").hexdigest()


@dataclass(frozen=True, slots=True)
class _Step:
    call: str  # in words; for a command, its line
    is_edit: bool
    written: list[Delta]  # the files with contents that no other file gets back by the rewind
    earlier_calls: int

    @property
    def created(self) -> list[Delta]:
        return [delta for delta in self.written if not delta.before]


def possible_only_copies(records: Sequence[e.Record]) -> set[str]:
    """Give the paths of what was written while, or before, something unrecorded was destroyed."""
    calls: dict[str, e.CallStarted] = {}
    steps: list[_Step] = []
    suspects: list[Delta] = []
    changes: list[Delta] = []
    created: set[str] = set()
    users_stashes: int | None = None
    for event in (record.event for record in records):
        if isinstance(event, e.CallStarted):
            calls[event.call_id] = event
        if not isinstance(event, e.FilesChanged):
            continue
        step = _step(event, calls)
        for delta in event.changes:
            if is_git(delta.path):
                before, after = GitState.of(delta.before).stash_count, GitState.of(delta.after).stash_count
                users_stashes = before if users_stashes is None else users_stashes
                if after < min(before, users_stashes):  # What the user had stashed is now only in the files.
                    suspects += step.written
            if _loss(delta) and delta.path not in created:
                suspects += _copies_of(delta, step, steps, [call.summary for call in calls.values()])
        steps.append(step)
        changes += event.changes
        created.update(delta.path for delta in event.changes if not delta.before)
    blobs = {blob_of(delta.after) for delta in suspects}
    return {delta.path for delta in changes if blob_of(delta.after) in blobs}  # It may have been renamed since.


def _step(event: e.FilesChanged, calls: dict[str, e.CallStarted]) -> _Step:
    coming_back = {_EMPTY, *(blob_of(delta.before) for delta in event.changes)}
    written = [x for x in event.changes if kind(x.after) == "file" and blob_of(x.after) not in coming_back]
    call = calls.get(event.call_id)
    return _Step(call.summary if call else "", bool(call and call.change), written, len(calls) - 1)


def _copies_of(lost: Delta, step: _Step, earlier: list[_Step], calls: list[str]) -> Iterator[Delta]:
    """Give the changes that may have put the lost contents somewhere. `calls` are all so far, in words."""
    yield from step.created
    if _is_disposable(lost.path):
        return
    was_deleted = _loss(lost) == "deleted"
    if was_deleted:
        yield from step.written
    path = PurePath(lost.path)
    name = path.name if path.is_absolute() else path.parts[0]
    first_named = next((at for at, call in enumerate(calls) if name in call), len(calls))
    for other in earlier:
        if other.is_edit:  # The model can have written only what an earlier call had shown it.
            yield from other.created if was_deleted and first_named < other.earlier_calls else ()
        elif name in other.call:
            yield from other.written
        elif was_deleted:  # A script can read what its line does not name.
            yield from other.created


def _is_disposable(path: str) -> bool:
    """Cleaning a build or a scratch file is ordinary, and casts no doubt on the turn's other work."""
    if path.startswith("/"):
        return str(PurePath(path).parent) in ("/tmp", "/var/tmp")
    return any(map(BUILD_OUTPUT.fullmatch, PurePath(path).parts))


def _loss(delta: Delta) -> str:
    """Format 1 did not note losses, but a deletion shows in the versions."""
    is_gone = not is_kept(delta.before) and not delta.after and not delta.moved_to
    return delta.destroyed or ("deleted" if is_gone and kind(delta.before) in ("ignored", "large") else "")
