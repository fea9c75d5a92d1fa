"""Managing stored sessions and recent workspaces."""

from contextlib import closing
from pathlib import Path

from wakeline.config.config import load_config
from wakeline.config.known_secrets import secrets_of
from wakeline.core import events as e
from wakeline.core.errors import UsageError
from wakeline.core.text import one_line
from wakeline.ledger.journal import Journal
from wakeline.ledger.store import Store

_MOST_RECENT = 20


def rename(store: Store, session_id: str, text: str, journal: Journal | None = None) -> str:
    """`journal` is the session's, if this process has it open. Gives the name."""
    name = " ".join(text.split())
    taken = {"last", *(other.name.casefold() for other in store.sessions() if other.id != session_id)}
    if not name or len(name) > 200 or name.casefold() in taken:
        raise UsageError(
            f"A session cannot be called {one_line(name)!r}: a name is 1 to 200 characters, and not in use."
        )
    append_to(store, session_id, e.SessionRenamed(name), journal)
    return name


def append_to(store: Store, session_id: str, event: e.Event, journal: Journal | None = None) -> None:
    """`journal` is used if it is that session's."""
    if journal and journal.id == session_id:
        journal.append(event)
        journal.update_index()
    else:
        store.ask_for(session_id)
        with closing(Journal.open(store, secrets_of(load_config(), keep_key=True), session_id)) as opened:
            opened.append(event)


def recent_workspaces(newest: Path) -> list[str]:
    """The user's own list, never a workspace's, with `newest` put first."""
    recent = [str(newest), *load_config().fields.recent_workspaces]
    return list(dict.fromkeys(recent))[:_MOST_RECENT]
