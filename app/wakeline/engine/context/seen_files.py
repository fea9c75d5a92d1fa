"""Which version of a file the model last saw, and whether it has changed the file itself since."""

from pathlib import PurePath

from wakeline.core import events as e
from wakeline.core.state import State
from wakeline.core.versions import blob_of, is_kept

_MAY_SHOW_A_FILE = (e.CallFinished, e.FileShown)


def _hashes_shown_by(event: e.Event) -> dict[str, str | None]:
    if isinstance(event, e.CallFinished):
        return event.seen_files
    if isinstance(event, e.FileShown) and event.file.seen:
        return dict([event.file.seen])
    return {}


def seen_hash(state: State, name: str) -> str | None:
    """Return the hash that a file had when the model last saw it, or None if the model does not see it now."""
    for record in reversed(state.history):
        event = record.event
        if not isinstance(event, _MAY_SHOW_A_FILE):  # Most records do not, and every edit walks through them all.
            continue
        hashes = _hashes_shown_by(event)
        if name in hashes:
            was_dropped = isinstance(event, e.CallFinished) and event.call_id in state.dropped
            return None if was_dropped else hashes[name]
    return None


def is_own_change(state: State, name: str, content_hash: str) -> bool:
    """Tell whether a command or a hook gave the file these contents after the model last saw it.

    Where no checkpoint holds the contents, as on an executor, it is enough that a command has named the file.
    """
    file_name = PurePath(name.rpartition(":")[2]).name  # On an executor the name begins with the executor's.
    changed_without_a_copy: set[str] = set()  # These are the ids of calls, which are met before their starts.
    for record in reversed(state.history):
        event = record.event
        if name in _hashes_shown_by(event):
            break
        if isinstance(event, e.FilesChanged):
            for delta in event.changes:
                if delta.shown == name and blob_of(delta.after) == content_hash:
                    return True
                if not is_kept(delta.after) and PurePath(name).is_relative_to(delta.shown):
                    changed_without_a_copy.add(event.call_id)
            if event.unrecorded:
                changed_without_a_copy.add(event.call_id)
        elif isinstance(event, e.CallStarted) and event.effect == "command":
            may_have_changed_it = bool(event.remote) or event.call_id in changed_without_a_copy
            if may_have_changed_it and file_name in event.summary:
                return True
    return False
