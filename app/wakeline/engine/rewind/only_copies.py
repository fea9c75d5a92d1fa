"""Finding the files that a rewind would remove or overwrite, though they may hold the only copy of something."""

from collections.abc import Sequence
from hashlib import sha256

from wakeline.core import events as e
from wakeline.core.values import Delta
from wakeline.core.versions import blob_of, is_kept, kind

_EMPTY = sha256(b"").hexdigest()


def possible_only_copies(records: Sequence[e.Record]) -> set[str]:
    """Give the paths of what a step made while it destroyed something unrecorded.

    A deletion also counts against the files that the step added to, and those that earlier commands made.
    """
    events = [record.event for record in records]
    edits = {event.call_id for event in events if isinstance(event, e.CallStarted) and event.change}
    made_by_commands: list[Delta] = []
    paths, blobs = set[str](), set[str]()
    for step in (event for event in events if isinstance(event, e.FilesChanged)):
        written = [delta for delta in step.changes if kind(delta.after) == "file"]
        coming_back = {_EMPTY, *(blob_of(delta.before) for delta in step.changes)}
        new_contents = [delta for delta in written if blob_of(delta.after) not in coming_back]
        losses = set(map(_loss, step.changes)) - {""}
        created = [delta for delta in new_contents if not delta.before]
        suspects = created if losses else []
        if "deleted" in losses:
            suspects, made_by_commands = new_contents + made_by_commands, []
        paths.update(delta.path for delta in suspects)
        blobs.update(blob_of(delta.after) for delta in suspects)
        if step.call_id not in edits:
            made_by_commands += created
    changes = (delta for event in events if isinstance(event, e.FilesChanged) for delta in event.changes)
    return paths | {delta.path for delta in changes if blob_of(delta.after) in blobs}  # It may have been renamed.


def _loss(delta: Delta) -> str:
    """Format 1 did not note losses, but a deletion shows in the versions."""
    is_gone = not is_kept(delta.before) and not delta.after and not delta.moved_to
    return delta.destroyed or ("deleted" if is_gone and kind(delta.before) in ("ignored", "large") else "")
