"""Knowing when a session's process died, since whatever changed after that is not its doing."""

from pathlib import Path

from wakeline.tools.execution.processes import Watchdog

_NOTE_NAME = "died"
# The first argument is the note, and the second is the session's inbox, beside which lie other sessions' statuses.
_SCRIPT = '{ cat "${2%/*}"/*.status; cat "$2"; } > "$1.new" && mv "$1.new" "$1"; rm -f "$2"'


def death_note(session_folder: Path) -> Path:
    """Return the file that is written when the session's process dies. It holds what other sessions had done."""
    return session_folder / _NOTE_NAME


def post_witness(session_folder: Path, inbox: Path | None) -> Watchdog | None:
    """Remove any earlier note, and leave a process behind that writes a new one if this process dies."""
    note = death_note(session_folder)
    note.unlink(missing_ok=True)
    return Watchdog(_SCRIPT, str(note), str(inbox)) if inbox else None
