"""Making a new session of a bundle."""

from contextlib import closing, suppress
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

from wakeline.core import __version__
from wakeline.core import events as e
from wakeline.core.errors import StorageError, UsageError
from wakeline.core.json_values import JsonValueError
from wakeline.core.secrets import Secrets
from wakeline.host.handover.bundle import Bundle, BundleError
from wakeline.host.handover.images import image_digests, media_types
from wakeline.host.handover.marker import IMPORTED
from wakeline.host.handover.portable import portable
from wakeline.host.storage.catalogue import checked_name
from wakeline.ledger.index import Summary
from wakeline.ledger.journal import new_session_id
from wakeline.ledger.store import Store
from wakeline.ledger.unused_blobs import prune

_EARLIEST = datetime(2000, 1, 1, tzinfo=UTC)
_NOTE_FOR_THE_MODEL = (
    "The conversation so far took place elsewhere, and was imported. Its changes were not made to this workspace, "
    "whose files and paths may differ, so read a file before you rely on it. Nothing that was approved there is "
    "approved here."
)
_NOTICE = "The conversation above was imported. Its changes were made elsewhere, so rewinding it touches no file."


def import_bundle(store: Store, bundle: Bundle, workspace: Path, secrets: Secrets) -> Summary:
    """Store the bundle's conversation as a new session of the workspace. If that fails, nothing of it is left."""
    store.check()
    session_id = new_session_id()
    now = datetime.now(UTC)
    records = [e.Record(1, _as_stored(now), e.SessionStarted(session_id, str(workspace), __version__))]
    for record in _conversation(bundle, first_seq=2):
        records.append(replace(record, time=_believable(record.time, now), event=secrets.mask_all(record.event)))

    closing_events = [e.NoteAdded(IMPORTED, _NOTE_FOR_THE_MODEL), e.NoticeShown(_NOTICE)]
    with suppress(UsageError):  # It has no name, or one that is in use here.
        closing_events.append(e.SessionRenamed(checked_name(store, session_id, secrets.mask(bundle.name))))
    for event in closing_events:
        records.append(e.Record(len(records) + 1, _as_stored(now), event))
    return _store(store, session_id, records, [bundle.images[digest] for digest in image_digests(records)])


def _conversation(bundle: Bundle, *, first_seq: int) -> list[e.Record]:
    try:
        records = portable(bundle.records, media_types(bundle.images), first_seq=first_seq)
    except JsonValueError as error:
        raise BundleError(f"The arguments of one of its calls cannot be used. {error}") from None
    if not any(isinstance(record.event, e.MessageSent) for record in records):
        raise BundleError("It holds no message.")
    return records


def _believable(time: str, now: datetime) -> str:
    """Return a record's time in UTC. One in the future would keep this session the newest for ever."""
    moment = datetime.fromisoformat(time)
    return _as_stored(moment if _EARLIEST <= moment <= now else now)


def _as_stored(moment: datetime) -> str:
    return moment.astimezone(UTC).isoformat(timespec="milliseconds")


def _store(store: Store, session_id: str, records: list[e.Record], images: list[bytes]) -> Summary:
    try:
        with closing(store.blobs.for_session()) as blobs:
            for image in images:
                blobs.put(image)
            return store.add(session_id, records)
    except BaseException:
        if images:
            with suppress(StorageError):
                prune(store)
        raise
