"""wakeline sessions"""

from argparse import Namespace
from pathlib import Path

from wakeline.cli.launch_options import workspace_of
from wakeline.cli.output import say, say_json, warn
from wakeline.config.config import load_config
from wakeline.core import events as e
from wakeline.core.codec import encode, plain
from wakeline.core.fold import replay
from wakeline.core.text import count, one_line, revealed, size
from wakeline.core.values import Json
from wakeline.host.display import reports
from wakeline.host.storage import catalogue
from wakeline.ledger.index import Summary
from wakeline.ledger.store import Store


def run(args: Namespace) -> int:
    store = Store.at(args.state_file)
    try:
        if args.verb == "list":
            _list(store, args)
        elif args.verb == "prune":
            _prune(store, args)
        else:
            summary = store.find(args.session, workspace_of(args))
            {"show": _show, "export": _export, "rename": _rename, "delete": _delete}[args.verb](store, summary, args)
    finally:
        warn(*dict.fromkeys(store.notices))
    return 0


def read_records(store: Store, session_id: str) -> list[e.Record]:
    contents = store.read(session_id)
    # A record that its writer is in the middle of is no damage.
    if contents.damage and not (contents.damage.torn_end and store.in_use(session_id)):
        warn(contents.damage.text)
    return contents.records


def _fields(store: Store, summary: Summary) -> Json:
    fields: Json = plain(summary)
    del fields["ledger_bytes"], fields["last_used"]
    return fields | {"status": store.status_of(summary), "snapshots": [each.name for each in summary.snapshots]}


def _list(store: Store, args: Namespace) -> None:
    workspace, everywhere = str(workspace_of(args)), store.sessions()
    sessions = [summary for summary in everywhere if args.all or summary.workspace == workspace]
    if args.json:
        say_json([_fields(store, summary) for summary in sessions])
        return
    for summary in sessions:
        title = one_line(summary.name or summary.title, 50)
        line = f"{summary.id}  {reports.local_time(summary.updated)}  {store.status_of(summary) or '':<11}  {title}"
        say(f"{line:<95}  {revealed(summary.workspace, inline=True)}" if args.all else line)
    if not sessions:
        warn(f"No sessions in {workspace}." + (f" --all lists the {len(everywhere)} elsewhere." if everywhere else ""))


def _show(store: Store, summary: Summary, args: Namespace) -> None:
    records = read_records(store, summary.id)
    state = replay(records)
    if args.json:
        result = reports.turn_result(summary.id, state)
        say_json(
            _fields(store, summary) | {name: result[name] for name in ("response", "files_changed", "pending", "error")}
        )
    else:
        say(
            "\n".join(
                [
                    *reports.status_lines(summary.id, state, live=store.in_use(summary.id)),
                    "",
                    reports.conversation(records),
                ]
            )
        )


def _export(store: Store, summary: Summary, args: Namespace) -> None:
    from wakeline.config.secrets.known_secrets import secrets_of
    from wakeline.config.workspace.workspace import Workspace

    # Masked again, for a secret that has become known since.
    secrets = secrets_of(load_config(), Workspace(Path(summary.workspace)) if summary.workspace else None)
    secrets.refresh(thorough=True)
    records = secrets.mask_all(read_records(store, summary.id))
    if args.json or args.format == "json":
        say_json({"id": summary.id, "events": [encode(record) for record in records]})
    else:
        whole = [record for record in records if not isinstance(record.event, e.ConversationCleared)]
        state = replay(records)
        say(reports.export(state.name or state.title, whole))


def _rename(store: Store, summary: Summary, args: Namespace) -> None:
    name = catalogue.checked_name(store, summary.id, args.name)
    catalogue.append_to_stored(store, summary.id, e.SessionRenamed(name))
    say(f"Renamed {summary.id} to {name}.")


def _delete(store: Store, summary: Summary, _: Namespace) -> None:
    from wakeline.host.storage.deletion import delete_session

    delete_session(store, summary.id)
    say(f"Deleted {summary.id}.")


def _prune(store: Store, args: Namespace) -> None:
    from wakeline.ledger.unused_blobs import prune

    store.check()
    blobs, byte_count = prune(store, dry_run=args.dry_run)
    if args.json:
        say_json({"blobs": blobs, "bytes": byte_count})
    else:
        say(f"{'Would free' if args.dry_run else 'Freed'} {size(byte_count)} in {count(blobs, 'blob')}.")
