"""Searching what was said in stored sessions."""

from argparse import Namespace
from datetime import datetime
from functools import partial

from wakeline.cli.launch_options import workspace_of
from wakeline.cli.output import say, say_json, warn
from wakeline.config.environment import with_tilde
from wakeline.core.errors import UsageError
from wakeline.core.secrets import Secrets
from wakeline.core.text import count, one_line, revealed
from wakeline.host.storage.stored_secrets import StoredSecrets
from wakeline.ledger.index import Summary
from wakeline.ledger.search import Hit
from wakeline.ledger.store import Store


def search_sessions(args: Namespace) -> None:
    phrase = " ".join(args.phrase)
    if not phrase.strip():
        raise UsageError("Give some text to search for. `wakeline sessions list` shows every session.")
    store = Store.at(args.state_file)
    sessions = store.sessions()
    warn(*dict.fromkeys(store.notices))
    if args.workspace:
        workspace = str(workspace_of(args))
        sessions = [summary for summary in sessions if summary.workspace == workspace]
    secrets = StoredSecrets()
    found = []
    for summary in sessions:
        if hit := store.search(summary.id, phrase, partial(secrets.of, summary.workspace)):
            found.append((summary, hit))
    if args.json:
        say_json([{"session_id": hit.session_id, "snippet": str(hit.snippet)} for _, hit in found])
    elif found:
        say("\n".join(_describe(summary, hit, secrets.of(summary.workspace)) for summary, hit in found))
    else:
        warn(f"{one_line(phrase)!r} was not found in {count(len(sessions), 'session')}.")


def _describe(summary: Summary, hit: Hit, secrets: Secrets) -> str:
    updated = datetime.fromisoformat(summary.updated).astimezone()
    title = one_line(secrets.mask(summary.name or summary.title), 50)
    workspace = revealed(with_tilde(summary.workspace), inline=True)
    return f"{summary.id}  {updated:%Y-%m-%d %H:%M}  {title}  ({workspace})\n    {hit.snippet}"
