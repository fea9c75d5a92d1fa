"""A session in each of the formats that it can be exported in."""

from collections.abc import Sequence
from dataclasses import replace
from typing import assert_never

from wakeline.core import events as e
from wakeline.core.codec import encode
from wakeline.core.errors import UsageError
from wakeline.core.export_formats import ExportFormat
from wakeline.core.fold import replay
from wakeline.core.json_values import JsonValueError
from wakeline.core.secrets import Secrets
from wakeline.core.text import for_terminal, to_json
from wakeline.core.timeline import branch_to_show
from wakeline.host.display import reports
from wakeline.host.display.chat import Chat
from wakeline.host.display.liveness import Liveness
from wakeline.host.handover.bundle import Bundle, write_bundle
from wakeline.host.handover.images import media_types, read_images
from wakeline.host.handover.page import page_of
from wakeline.host.handover.portable import portable
from wakeline.ledger.blobs import Blobs

_CLEARED = e.NoticeShown("The conversation was cleared here, so the model no longer saw what is above.")


def export_session(
    export_format: ExportFormat,
    *,
    session_id: str,
    records: Sequence[e.Record],
    blobs: Blobs,
    secrets: Secrets,
    liveness: Liveness,
) -> str:
    """Return the session as a masked text, which is harmless on a terminal. This reads the disk."""
    masked = secrets.mask_all(list(records))
    match export_format:
        case "html":
            return _as_page(masked, blobs, liveness)
        case "bundle":
            return _as_bundle(masked, blobs)
        case "markdown":
            return _as_markdown(masked)
        case "json":
            return to_json({"id": session_id, "events": [encode(record) for record in masked]}, indent=2)
        case _:
            assert_never(export_format)


def _as_markdown(records: list[e.Record]) -> str:
    without_clears = [record for record in records if not isinstance(record.event, e.ConversationCleared)]
    state = replay(records)
    return for_terminal(reports.export(state.name or state.title, without_clears))


def _as_page(records: list[e.Record], blobs: Blobs, liveness: Liveness) -> str:
    shown = [
        replace(record, event=_CLEARED) if isinstance(record.event, e.ConversationCleared) else record
        for record in branch_to_show(records)
    ]
    return page_of(replay(records), Chat(shown).items, read_images(shown, blobs), liveness)


def _as_bundle(records: list[e.Record], blobs: Blobs) -> str:
    standing = branch_to_show(records)
    if not any(isinstance(record.event, e.MessageSent) for record in standing):
        raise UsageError("This session has no message, so there is nothing to put in a bundle.")
    images = read_images(standing, blobs)
    types = media_types(images)
    try:
        copies = portable(standing, types, first_seq=1)
    except JsonValueError as error:
        raise UsageError(f"The arguments of one of this session's calls do not fit in a bundle. {error}") from None
    return write_bundle(Bundle(replay(records).name, copies, {digest: images[digest] for digest in types}))
