"""Managing stored sessions and recent workspaces."""

from contextlib import closing
from pathlib import Path

from wakeline.config.config import load_config
from wakeline.config.secrets.known_secrets import secrets_of
from wakeline.core import events as e
from wakeline.core.errors import UsageError
from wakeline.core.text import one_line
from wakeline.ledger.journal import Journal
from wakeline.ledger.store import Store

_MOST_RECENT_WORKSPACES = 20
_LONGEST_NAME = 200


def checked_name(store: Store, session_id: str, text: str) -> str:
    """Return the text as a name for that session, or refuse it."""
    name = " ".join(text.split())
    taken = {"last", *(other.name.casefold() for other in store.sessions() if other.id != session_id)}
    if not name or len(name) > _LONGEST_NAME or name.casefold() in taken:
        raise UsageError(
            f"A session cannot be called {one_line(name)!r}: a name is 1 to {_LONGEST_NAME} characters, and not in use."
        )
    return name


def append_to_stored(store: Store, session_id: str, event: e.Event) -> None:
    """Append an event to a session that this process does not have open."""
    store.ask_for(session_id)
    with closing(Journal.open(store, secrets_of(load_config(), keep_key=True), session_id)) as journal:
        journal.append(event)


def recent_workspaces(newest: Path) -> list[str]:
    """Return the list in the user's own config, never a workspace's, with `newest` put first."""
    recent = [str(newest), *load_config().fields.recent_workspaces]
    return list(dict.fromkeys(recent))[:_MOST_RECENT_WORKSPACES]
