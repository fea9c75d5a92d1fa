"""Recognising a session that an import has made."""

from collections.abc import Iterable

from wakeline.core import events as e

IMPORTED = e.OtherNoteKind("imported")  # This is the kind of the note with which an import ends.


def is_unused_import(records: Iterable[e.Record]) -> bool:
    """Tell whether the session was imported, and has had no settings of its own since."""
    was_imported = False
    for event in (record.event for record in records):
        if isinstance(event, e.SettingsChanged | e.ModelPrepared | e.RecordsLost):
            return False
        if isinstance(event, e.NoteAdded) and event.kind == IMPORTED:
            was_imported = True
    return was_imported
