"""Deleting a session, with all that was kept only for it."""

import json
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path

from wakeline.core import events as e
from wakeline.core.errors import StorageError
from wakeline.host.storage.drafts import forget_drafts
from wakeline.host.storage.error_log import forget_log_entries
from wakeline.host.storage.prompt_history import PromptHistory
from wakeline.ledger.references import References
from wakeline.ledger.store import Store
from wakeline.ledger.unused_blobs import prune
from wakeline.ledger.writer import LEDGER

_TYPE_WITHIN_BYTES = 100  # A record's type comes near the start of its line.


def delete_session(store: Store, session_id: str) -> None:
    """Delete a session. If a process has it open, delete nothing and raise SessionInUseError."""
    assert store.folder
    try:
        # The ledger goes last: after a failure or a crash before that, deleting again finishes the job.
        with store.deleting(session_id):
            _forget_prompts(store, store.folder, session_id)
            references = References(store)
            references.add(session_id, (store.folder_of(session_id) / LEDGER).read_bytes())
            prune(store, without=session_id, damaged=references.possible)
    except OSError as error:
        raise StorageError(
            f"Deleting stopped at {error.filename}: {error.strerror}. Mend that and try again."
        ) from error


def _forget_prompts(store: Store, folder: Path, session_id: str) -> None:
    typed = {text.strip() for text in _typed_texts(store.read(session_id).records)}
    others = {ledger.parent.name: ledger for ledger in folder.glob(f"sessions/*/{LEDGER}")}
    del others[session_id]
    sent_elsewhere = cache(lambda: _messages_in(others.values()))

    def is_shared(text: str, typed_in: list[str]) -> bool:
        return any(other_id in others for other_id in typed_in) or text.strip() in sent_elsewhere()

    PromptHistory(folder).forget(session_id, typed, is_shared)
    forget_drafts(folder, session_id, typed)
    forget_log_entries(folder, session_id, typed)


def _typed_texts(records: list[e.Record]) -> Iterator[str]:
    for record in records:
        event = record.event
        if isinstance(event, e.MessageSent | e.MessageQueued) and not record.thread:
            yield event.text
        elif isinstance(event, e.CommandTyped):
            yield f"!{event.call.arguments.get('command', '')}"


def _messages_in(ledgers: Iterable[Path]) -> set[str]:
    """Return every message's text. Only their lines are parsed, as a home folder may hold thousands of sessions."""
    texts = set()
    for ledger in ledgers:
        with suppress(FileNotFoundError), ledger.open("rb") as file:
            for line in file:
                if b'"type":"message_sent"' not in line[:_TYPE_WITHIN_BYTES]:
                    continue
                with suppress(ValueError, KeyError, AttributeError):  # The line may be damaged.
                    texts.add(json.loads(line)["text"].strip())
    return texts
