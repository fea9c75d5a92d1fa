"""Listing, showing, exporting, importing, renaming, deleting and pruning stored sessions."""

import io
import shlex
import sys
from argparse import Namespace

from wakeline.cli.launch_options import workspace_of
from wakeline.cli.output import say, say_json, warn
from wakeline.config.config import load_config
from wakeline.config.environment import expand_user
from wakeline.core import events as e
from wakeline.core.codec import plain
from wakeline.core.costs import usage_data
from wakeline.core.errors import UsageError
from wakeline.core.export_formats import FORMATS_BY_NAME
from wakeline.core.fold import replay
from wakeline.core.secrets import Secrets
from wakeline.core.text import count, one_line, revealed, size
from wakeline.core.values import Json
from wakeline.host.display import reports
from wakeline.host.display.liveness import Liveness
from wakeline.host.storage import catalogue
from wakeline.ledger.index import Summary
from wakeline.ledger.store import Store

_ABOUT_THE_TURN = ("response", "model", "fallbacks", "files_changed", "pending", "error")


def manage_sessions(args: Namespace) -> None:
    store = Store.at(args.state_file)
    try:
        match args.verb:
            case "list":
                _list(store, args)
            case "show":
                _show(store, args)
            case "export":
                _export(store, args)
            case "import":
                _import(store, args)
            case "rename":
                _rename(store, args)
            case "delete":
                _delete(store, args)
            case "prune":
                _prune(store, args)
    finally:
        warn(*dict.fromkeys(store.notices))


def _find(store: Store, args: Namespace) -> Summary:
    return store.find(args.session, workspace_of(args))


def read_records(store: Store, session_id: str) -> list[e.Record]:
    contents = store.read(session_id)
    # A record that its writer is in the middle of is no damage.
    if contents.damage and not (contents.damage.torn_end and store.in_use(session_id)):
        warn(contents.damage.text)
    return contents.records


def secrets_of_session(summary: Summary) -> Secrets:
    """Return the masker for stored records. Signed reasoning is stored unmasked, and new secrets may be known."""
    from wakeline.host.storage.stored_secrets import StoredSecrets

    return StoredSecrets(thorough=True).of(summary.workspace)


def _fields(store: Store, summary: Summary) -> Json:
    fields: Json = plain(summary)
    del fields["ledger_bytes"], fields["last_used"]
    fields["usage"] = usage_data(summary.usage)
    return fields | {"status": store.status_of(summary), "snapshots": [snapshot.name for snapshot in summary.snapshots]}


def _list(store: Store, args: Namespace) -> None:
    workspace = str(workspace_of(args))
    everywhere = store.sessions()
    sessions = [summary for summary in everywhere if args.all or summary.workspace == workspace]
    if args.json:
        say_json([_fields(store, summary) for summary in sessions])
        return
    for summary in sessions:
        title = one_line(summary.name or summary.title, 50)
        line = f"{summary.id}  {reports.local_time(summary.updated)}  {store.status_of(summary) or '':<11}  {title}"
        say(f"{line:<95}  {revealed(summary.workspace, inline=True)}" if args.all else line)
    if not sessions:
        hint = f" --all lists the {len(everywhere)} elsewhere." if everywhere else ""
        warn(f"No sessions in {workspace}.{hint}")


def _show(store: Store, args: Namespace) -> None:
    summary = _find(store, args)
    records = read_records(store, summary.id)
    state = replay(records)
    secrets = secrets_of_session(summary)
    if args.json:
        result = reports.turn_result(summary.id, state)
        about_turn = {name: value for name, value in result.items() if name in _ABOUT_THE_TURN}
        say_json(secrets.mask_all(_fields(store, summary) | about_turn))
    else:
        status = reports.status_lines(summary.id, state, live=store.in_use(summary.id))
        say(secrets.mask("\n".join([*status, "", reports.conversation(records)])))


def _export(store: Store, args: Namespace) -> None:
    from wakeline.host.handover.exports import export_session

    if args.json and args.format in ("html", "bundle"):
        raise UsageError(f"--json is a format of its own, so it cannot go with --format {args.format}.")
    export_format = "json" if args.json else FORMATS_BY_NAME[args.format or "markdown"]
    summary = _find(store, args)
    exported = export_session(
        export_format,
        session_id=summary.id,
        records=read_records(store, summary.id),
        blobs=store.blobs,
        secrets=secrets_of_session(summary),
        liveness=Liveness.of_process(is_alive=store.in_use(summary.id)),
    )
    if export_format in ("html", "bundle") and isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")  # They are read as that, whatever the locale here is.
    print(exported)


def _import(store: Store, args: Namespace) -> None:
    from wakeline.config.secrets.known_secrets import secrets_of
    from wakeline.config.workspace.workspace import Workspace
    from wakeline.host.handover.bundle import MOST_BYTES, BundleError, read_bundle
    from wakeline.host.handover.importing import import_bundle

    workspace = workspace_of(args)
    source = "standard input" if args.bundle == "-" else args.bundle
    try:
        bundle = read_bundle(_read_start(args.bundle, MOST_BYTES + 1))
        secrets = secrets_of(load_config(), Workspace(workspace), keep_key=True)
        secrets.refresh(thorough=True)
        summary = import_bundle(store, bundle, workspace, secrets)
    except BundleError as error:
        raise UsageError(f"Nothing was imported from {source}. {error}") from None
    if args.json:
        say_json({"session_id": summary.id})
        return
    title = one_line(summary.name or summary.title, 50)
    place = ["--state-file", args.state_file] if args.state_file else []
    say(f"Imported {summary.id}: {title} ({count(summary.turns, 'turn')}).")
    say(f"To carry it on: {shlex.join(['wakeline', '--resume', summary.id, *place])}")


def _read_start(name: str, most_bytes: int) -> bytes:
    """Read no more than that of a file, or of standard input if the name is a dash."""
    try:
        with open(0 if name == "-" else expand_user(name), "rb", closefd=name != "-") as file:
            return file.read(most_bytes)
    except OSError as error:
        raise UsageError(f"Cannot read {name}: {error.strerror}.") from None


def _rename(store: Store, args: Namespace) -> None:
    summary = _find(store, args)
    name = catalogue.checked_name(store, summary.id, args.name)
    catalogue.append_to_stored(store, summary.id, e.SessionRenamed(name))
    say(f"Renamed {summary.id} to {name}.")


def _delete(store: Store, args: Namespace) -> None:
    from wakeline.host.storage.deletion import delete_session

    summary = _find(store, args)
    delete_session(store, summary.id)
    say(f"Deleted {summary.id}.")


def _prune(store: Store, args: Namespace) -> None:
    from wakeline.ledger.unused_blobs import prune

    store.check()
    freed = prune(store, dry_run=args.dry_run)
    if args.json:
        say_json({"blobs": freed.blob_count, "bytes": freed.byte_count})
    else:
        verb = "Would free" if args.dry_run else "Freed"
        say(f"{verb} {size(freed.byte_count)} in {count(freed.blob_count, 'blob')}.")
